"""Running `dbt` and `analytics` in forks of a process that has imported their libraries and compiled dbt's macros.

That start-up is half the cost of a small build. The guides' tests, and calls with options for `subprocess`, start
new interpreters instead.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

# One test is quicker without the server, whose start costs a whole build.
IS_ENABLED = "PYTEST_XDIST_WORKER" in os.environ and sys.platform == "linux"
PROGRAMS = ("analytics", "dbt")


def run_forked(arguments, directory):
    """Run the program `arguments[0]` in `directory`, and return what `subprocess.run` would with text captured."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.forked_commands_preload"])
    with tempfile.TemporaryDirectory() as output_directory:
        paths = [Path(output_directory, name) for name in ("stdout", "stderr")]
        process = context.Process(target=run_program, args=(arguments, directory, dict(os.environ), paths))
        process.start()
        try:
            process.join()
        finally:
            process.kill()
        return subprocess.CompletedProcess(arguments, process.exitcode, *(path.read_text() for path in paths))


def run_program(arguments, directory, environment, output_paths):
    from dbt.cli.main import cli

    from analytics.cli import main

    for descriptor, path in enumerate(output_paths, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(directory)
    sys.argv = list(arguments)
    {"analytics": main, "dbt": cli}[arguments[0]]()
