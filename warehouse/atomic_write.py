"""Atomic file replacement: a reader sees the old content or the new, never a part."""

import os
import re
import shutil
import stat
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from warehouse.errors import UserError


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path beside `path`, and rename it to `path` if the block raises no exception.

    The file keeps the permissions of the one that it replaces. A new file follows the user's umask, even if the
    library that writes it does not.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        temporary_path.touch()  # reveals the default permissions without changing the process's umask
        mode = stat.S_IMODE((path if path.is_file() else temporary_path).stat().st_mode)
        temporary_path.unlink()
        yield temporary_path
        if temporary_path.is_file():
            with suppress(OSError):  # some network file systems have no permissions
                temporary_path.chmod(mode)
        temporary_path.replace(path)
    finally:
        if temporary_path.is_dir():
            shutil.rmtree(temporary_path)
        temporary_path.unlink(missing_ok=True)


def write_files_atomically(directory: Path, contents: Mapping[str, bytes]) -> None:
    """Write `contents`, by file name, to `directory`. If a write fails, no file and no new directory remains.

    An existing directory is not replaced, because it may be a mount point or have its own permissions.
    """
    with ExitStack() as stack:
        if not directory.exists():
            directory = stack.enter_context(write_atomically(directory))
        for file_name, content in contents.items():
            stack.enter_context(write_atomically(directory / file_name)).write_bytes(content)


def validate_empty_directory(directory: Path) -> None:
    """Raise `UserError` unless `directory` is absent, or contains only temporary files."""
    if directory.is_file() or not all(map(is_temporary_path, directory.glob("*"))):
        raise UserError(f"{directory} exists and is not an empty directory. Name a new or empty directory.")


def is_temporary_path(path: Path) -> bool:
    """Return whether `path` has the name of a temporary file of `write_atomically`, which a kill can leave behind."""
    return re.fullmatch(r"\..+\.\d+\.part", path.name) is not None
