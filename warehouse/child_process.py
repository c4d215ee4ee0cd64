"""Running a child process that cannot outlive this one, even after SIGKILL.

The child's standard input is a pipe whose write end only the parent holds, so it reaches end of file when the parent
exits. The child calls `terminate_with_parent` to act on that.
"""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def open_parent_pipe() -> Iterator[int]:
    """Yield the file descriptor to pass as the child's `stdin`."""
    read_descriptor, write_descriptor = os.pipe()
    try:
        yield read_descriptor
    finally:
        os.close(read_descriptor)
        os.close(write_descriptor)


def terminate_with_parent() -> None:
    def wait_for_parent() -> None:
        os.read(0, 1)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=wait_for_parent, daemon=True).start()
