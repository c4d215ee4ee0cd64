"""Writing the files of `--export`. A manifest in the directory lists them, so that no other file is ever replaced."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from warehouse.atomic_write import write_atomically
from warehouse.errors import UserError

MANIFEST_NAME = ".epimart-export"  # a line per file: its SHA-256 and its name
EXPORT_NAME_PATTERN = re.compile(r"(figure|table)-\d{2,}-[a-z0-9-]*\.(svg|pdf|png|csv)|tables\.(docx|xlsx)")


def replace_exports(directory: Path, exports: Mapping[str, bytes]) -> list[str]:
    """Write `exports`, and delete the earlier ones, which may show values that this report suppresses.

    Return the names of the files that are named like exports, but were edited since or written by someone else.
    They are kept. If one has a name in `exports`, raise `UserError` before anything is changed.
    """
    manifest_path = directory / MANIFEST_NAME
    new_entries = {_format_entry(name, content) for name, content in exports.items()}
    old_entries = set(manifest_path.read_text(errors="replace").splitlines()) if manifest_path.is_file() else set()
    known_entries = old_entries | new_entries
    earlier_exports, other_names = [], []
    for path in sorted(path for path in directory.glob("*") if EXPORT_NAME_PATTERN.fullmatch(path.name.lower())):
        if path.is_file() and not path.is_symlink() and _format_entry(path.name, path.read_bytes()) in known_entries:
            earlier_exports.append(path)
        else:
            other_names.append(path.name)
    if conflicts := [name for name in other_names if name.lower() in exports]:
        raise UserError(
            f"{directory / conflicts[0]} would be overwritten, but it was edited or is not listed in {MANIFEST_NAME}. "
            "Move it, or set --export to a new directory."
        )
    _write_manifest(manifest_path, known_entries)  # an interrupted export then leaves no unlisted file
    for path in earlier_exports:
        path.unlink()
    for name, content in exports.items():
        write_file(directory / name, content)
    _write_manifest(manifest_path, new_entries)
    return other_names


def write_file(path: Path, content: bytes) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)


def _format_entry(name: str, content: bytes) -> str:
    return f"{hashlib.sha256(content).hexdigest()}  {name}"


def _write_manifest(path: Path, entries: Iterable[str]) -> None:
    write_file(path, "".join(f"{entry}\n" for entry in sorted(entries)).encode())
