"""Expanding the paths that a user passes into files, including those in directories and archives."""

import bz2
import hashlib
import lzma
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from compression import zstd
from dataclasses import dataclass, replace
from pathlib import Path, PurePath, PurePosixPath
from tempfile import mkdtemp
from typing import Any
from urllib.parse import unquote

import xxhash

from warehouse.errors import UserError
from warehouse.files import limits

TEXT_SUFFIXES = (".csv", ".tsv", ".psv", ".tab", ".txt", ".dat")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
SAS_STATA_SUFFIXES = (".sas7bdat", ".xpt", ".dta")
DATA_SUFFIXES = (*TEXT_SUFFIXES, *WORKBOOK_SUFFIXES, *SAS_STATA_SUFFIXES, ".parquet", ".zip")
PARQUET_SUFFIX_ALIASES = (".pq", ".parq")
# These formats are decompressed to a temporary file. DuckDB reads gzip directly.
DECOMPRESSORS: dict[str, Callable[..., Any]] = {".bz2": bz2.open, ".xz": lzma.open, ".zst": zstd.open}
DECOMPRESSION_BLOCK_BYTES = 2**20
SIMULATED_MARKER_FILE = "SIMULATED.md"  # the simulators write this file into their output directory
# Files that a simulator, an operating system or Spark writes beside data, and that hold none.
METADATA_NAMES = {SIMULATED_MARKER_FILE, "truth.json", ".DS_Store", "Thumbs.db", "desktop.ini", "_SUCCESS"}
NULL_PARTITION_VALUE = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class SourceFile:
    name: str  # the display name, for messages and tables
    origin: str  # the path of the user's original
    path: Path  # the readable path, which is temporary for a zip member or a converted file
    is_explicit: bool  # passed by the user, as opposed to discovered in a directory or a zip archive
    is_simulated: bool
    directory: Path | None = None  # the directory that the user passed, if the file was discovered in one
    is_zip_member: bool = False
    is_converted: bool = False  # a CSV file written from typed cells, so its quotes and numbers are reliable

    @property
    def suffix(self) -> str:
        return get_format_suffix(self.path.name)

    @property
    def is_gzipped(self) -> bool:
        return self.path.suffix.lower() == ".gz"

    @property
    def partitions(self) -> dict[str, str | None]:
        """The columns that a partitioned data set stores in directory names, such as `setting=inpatient`."""
        pairs = (map(unquote, part.split("=", 1)) for part in _get_partition_directories(PurePath(self.origin)))
        return {column: None if value in ("", NULL_PARTITION_VALUE) else value for column, value in pairs}

    def compute_digest(self) -> str:
        return compute_file_digest(self.path)


def compute_file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, xxhash.xxh3_128).hexdigest()  # seven times faster than SHA-256


def get_format_suffix(file_name: str) -> str:
    """Return the lower-case suffix of `file_name`, ignoring a final suffix of compression."""
    path = PurePath(file_name.lower())
    suffix = PurePath(path.stem).suffix if path.suffix in (".gz", *DECOMPRESSORS) else path.suffix
    return ".parquet" if suffix in PARQUET_SUFFIX_ALIASES else suffix


def find_files(paths: Iterable[str | Path], temporary_directory: Path) -> list[SourceFile]:
    """Return every file under `paths` that may contain a table. `list_unread_files` returns the others.

    The members of each zip archive are extracted into one flat subdirectory of `temporary_directory`.
    """
    files_by_origin: dict[str, SourceFile] = {}
    for argument in paths:
        root = Path(argument).expanduser().resolve()
        if not root.exists():
            raise UserError(f"There is no file or directory {argument}.")
        listed_paths = list_paths(root)
        _validate_no_table_log(listed_paths)
        if not (file_paths := [path for path in listed_paths if _is_data_file(path, root)]):
            raise UserError(
                f"{argument} contains no data files ({', '.join(DATA_SUFFIXES)}). "
                "To read a file with another suffix as text, pass its own path."
            )
        for path in file_paths:
            file = SourceFile(
                name="/".join([*_get_partition_directories(path), path.name]),  # partitions often share a file name
                origin=str(path),
                path=path,
                is_explicit=path == root,
                is_simulated=path.with_name(SIMULATED_MARKER_FILE).exists(),
                directory=None if path == root else root,
            )
            for member in _extract_members(file, temporary_directory) if path.suffix.lower() == ".zip" else [file]:
                if member.origin not in files_by_origin:
                    files_by_origin[member.origin] = _decompress(member, temporary_directory)
    return list(files_by_origin.values())


def list_unread_files(paths: Iterable[str | Path]) -> list[str]:
    """Return the names of the files and zip members under `paths` that `find_files` omits, except metadata."""
    roots = [Path(argument).expanduser().resolve() for argument in paths]
    unread_paths: list[PurePath] = []
    for root in roots:
        for path in list_paths(root):
            relative_path = path.relative_to(root.parent)
            if not _is_data_file(path, root):
                unread_paths += [] if path in roots else [relative_path]
            elif path.suffix.lower() == ".zip":
                with zipfile.ZipFile(path) as archive:
                    names = [PurePosixPath(member.filename) for member in archive.infolist() if not member.is_dir()]
                unread_paths += [relative_path / name for name in names if not _is_data_path(name)]
    return list(dict.fromkeys(path.as_posix() for path in unread_paths if not _is_metadata(path)))


def validate_compression_ratio(file_name: str, uncompressed_bytes: int, compressed_bytes: int) -> None:
    if uncompressed_bytes > max(limits.MAX_UNCHECKED_BYTES, limits.MAX_COMPRESSION_RATIO * compressed_bytes):
        raise UserError(
            f"{file_name} exceeds the maximum compression ratio of {limits.MAX_COMPRESSION_RATIO}. "
            "If it is valid data, decompress it and load the result."
        )


def is_hidden(path: PurePath) -> bool:
    """Return whether `path` is a hidden file, the metadata of an operating system or Office, or unfinished output."""
    return any(part.startswith((".", "~$", "__MACOSX", "_temporary")) for part in path.parts)


def _validate_no_table_log(paths: Iterable[PurePath]) -> None:
    """A table with a transaction log keeps the files of its earlier versions, with the rows that it has deleted."""
    for path in paths:
        if path.parent.name == "_delta_log" or path.match("metadata/*.metadata.json"):
            raise UserError(
                f"{path.parent.parent} is a Delta or Iceberg table, whose files can hold deleted and outdated rows. "
                "Export the table as plain Parquet, and load that."
            )


def _is_metadata(path: PurePath) -> bool:
    return path.name in METADATA_NAMES or path.name.startswith(("._", "~$")) or path.suffix == ".crc"


def _is_data_path(path: PurePath) -> bool:
    return not is_hidden(path) and (get_format_suffix(path.name) in DATA_SUFFIXES or path.suffix.lower() == ".gz")


def _is_data_file(path: Path, root: Path) -> bool:
    return path == root or (_is_data_path(path.relative_to(root)) and path.is_file())


def _get_partition_directories(path: PurePath) -> list[str]:
    return [part for part in path.parent.parts if "=" in part[1:]]


def list_paths(root: Path) -> list[Path]:
    """Return the paths under `root`, following symbolic links. A hidden directory is listed without its content."""
    if not root.is_dir():
        return [root]
    paths = []
    visited_directories = set()
    for directory, subdirectory_names, file_names in root.walk(on_error=_raise_listing_error, follow_symlinks=True):
        hidden_names = [name for name in subdirectory_names if name.startswith(".")]
        if directory.resolve() in visited_directories:  # a link to a directory that is already listed
            subdirectory_names.clear()
            continue
        visited_directories.add(directory.resolve())
        subdirectory_names[:] = sorted(set(subdirectory_names) - set(hidden_names))
        paths += [directory / name for name in (*file_names, *hidden_names)]
    return sorted(paths)


def _raise_listing_error(error: OSError) -> None:
    raise UserError(f"{error.filename} cannot be listed ({error.strerror}). Check its permissions.")


def _decompress(file: SourceFile, temporary_directory: Path) -> SourceFile:
    """Return `file` decompressed into `temporary_directory`, or unchanged if its suffix is not in DECOMPRESSORS."""
    if not (open_file := DECOMPRESSORS.get(file.path.suffix.lower())):
        return file
    path = Path(mkdtemp(dir=temporary_directory)) / file.path.stem
    compressed_bytes = file.path.stat().st_size
    with open_file(file.path) as source, path.open("wb") as target:
        while True:
            try:
                block = source.read(DECOMPRESSION_BLOCK_BYTES)
            except (OSError, EOFError, lzma.LZMAError, zstd.ZstdError) as error:
                raise UserError(f"{file.name} cannot be decompressed ({error}). Copy or download it again.") from None
            if not target.write(block):
                return replace(file, path=path)
            validate_compression_ratio(file.name, target.tell(), compressed_bytes)


def _extract_members(file: SourceFile, temporary_directory: Path) -> Iterator[SourceFile]:
    output_directory = Path(mkdtemp(dir=temporary_directory))
    try:
        with zipfile.ZipFile(file.path) as archive:
            members = [
                member
                for member in archive.infolist()
                if _is_data_path(PurePosixPath(member.filename)) and not member.is_dir()
            ]
            if len({member.filename for member in members}) < len(members):
                raise UserError(f"{file.name} has two members of the same name. Extract the ones to load.")
            validate_compression_ratio(file.name, sum(member.file_size for member in members), file.path.stat().st_size)
            is_simulated = file.is_simulated or any(name.endswith(SIMULATED_MARKER_FILE) for name in archive.namelist())
            for index, member in enumerate(members):
                path = output_directory / PurePosixPath(member.filename.replace("\\", "/")).name
                if path.suffix.lower() == ".zip":
                    raise UserError(f"{file.name} contains another zip archive, {path.name}. Extract it first.")
                if path.exists():
                    path = path.with_name(f"{index}-{path.name}")
                with archive.open(member) as source, path.open("wb") as target:
                    shutil.copyfileobj(source, target)
                yield replace(
                    file,
                    name=f"{file.name}/{member.filename}",
                    origin=f"{file.origin}/{member.filename}",
                    path=path,
                    is_explicit=False,
                    is_simulated=is_simulated,
                    is_zip_member=True,
                )
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, NotImplementedError) as error:
        raise UserError(f"{file.name} cannot be extracted ({error}). Copy or download it again.") from None
