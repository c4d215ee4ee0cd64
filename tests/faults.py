"""Running the `analytics` command in a process that has a full disk, or that is killed."""

import multiprocessing
import os
import resource
import signal
import subprocess
import sys
import threading

from tests import forked_commands


def run_with_fault(arguments, directory, inject_fault, *fault_arguments):
    """Call `inject_fault(*fault_arguments)` in a new process, and run the command there. `stdout` has both streams."""
    context = multiprocessing.get_context("forkserver")
    if forked_commands.IS_ENABLED:
        context.set_forkserver_preload(["tests.forked_commands_preload"])
    reader, writer = context.Pipe(duplex=False)  # a limit on file sizes does not apply to a pipe
    arguments = ["analytics", *map(str, arguments)]
    process = context.Process(
        target=_run_process, args=(arguments, directory, dict(os.environ), writer, inject_fault, fault_arguments)
    )
    process.start()
    writer.close()
    with reader, open(reader.fileno(), closefd=False) as stream:
        output = stream.read()
    process.join()
    return subprocess.CompletedProcess(arguments, process.exitcode, output)


def _run_process(arguments, directory, environment, writer, inject_fault, fault_arguments):
    inject_fault(*fault_arguments)
    forked_commands.run_program(arguments, directory, environment, [f"/dev/fd/{writer.fileno()}"] * 2)


def assert_full_disk_is_reported(arguments, directory, max_file_bytes):
    process = run_with_fault(arguments, directory, resource.setrlimit, resource.RLIMIT_FSIZE, (max_file_bytes,) * 2)
    assert process.returncode == 2, process.stdout
    assert "disk is full" in process.stdout
    assert "Traceback" not in process.stdout


def signal_group_after(delay_seconds, signal_number):
    os.setsid()
    timer = threading.Timer(delay_seconds, os.killpg, (os.getpid(), signal_number))
    timer.daemon = True
    timer.start()


def kill_before_rename():
    """Send SIGKILL before the first rename in the working directory, which is the step that publishes a file."""

    def handle_event(event, arguments):
        if event == "os.rename" and str(arguments[0]).startswith(os.getcwd()):  # noqa: PTH109
            signal.raise_signal(signal.SIGKILL)

    sys.addaudithook(handle_event)


def kill_before_unload_commits():
    from warehouse.loaders import file_registry

    delete_files = file_registry._delete_files

    def delete_and_kill(*arguments):
        delete_files(*arguments)
        signal.raise_signal(signal.SIGKILL)

    file_registry._delete_files = delete_and_kill
