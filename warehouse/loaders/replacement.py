"""Deciding which loaded files a load supersedes. Where the paths do not decide it, the load is refused."""

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from pathlib import Path

from warehouse.errors import UserError

YEAR_PATTERN = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")
ZIP_MEMBER_OR_SHEET_PATTERN = re.compile(r"(?i)(?<=\.zip)/.*| \[[^][]*\]$")


@dataclass(frozen=True)
class FileIdentity:
    """The columns of raw.files that identify a file."""

    raw_table: str
    name: str
    origin: str
    content_digest: str

    @cached_property
    def dataset(self) -> str | None:
        """For images, the name is `DATASET/FILE` and the origin is `PATH as DATASET`."""
        return self.name.rpartition("/")[0] if self.raw_table == "images" else None

    @cached_property
    def container(self) -> str:
        """The origin of the whole file: the workbook for a sheet, and the archive for a zip member."""
        return self.origin if self.dataset else ZIP_MEMBER_OR_SHEET_PATTERN.sub("", self.origin)

    @cached_property
    def path(self) -> Path:
        return Path(self.container.removesuffix(f" as {self.dataset}"))

    @cached_property
    def is_missing(self) -> bool:
        return not os.path.exists(self.path)  # noqa: PTH110 (a path that cannot be accessed counts as missing)


@dataclass(frozen=True)
class FileComparison:
    """The files of a source that are already loaded, and the files that a load is given."""

    source: str
    loaded_files: Sequence[FileIdentity]
    given_files: Sequence[FileIdentity]
    directories: Collection[Path]  # those that the user passed

    @cached_property
    def new_files(self) -> list[FileIdentity]:
        """The given files whose content is not loaded."""
        digests = {file.content_digest for file in self.loaded_files}
        return [file for file in self.given_files if file.content_digest not in digests]

    @cached_property
    def other_files(self) -> list[FileIdentity]:
        """The loaded files whose content is not given."""
        digests = {file.content_digest for file in self.given_files}
        return [file for file in self.loaded_files if file.content_digest not in digests]

    @cached_property
    def changed_files(self) -> list[FileIdentity]:
        """The loaded files whose path is given with other content."""
        containers = {file.container for file in self.given_files}
        return [file for file in self.other_files if file.container in containers]

    @cached_property
    def removed_files(self) -> list[FileIdentity]:
        """The loaded files that were in a given directory, and are no longer."""
        return [
            file
            for file in self.other_files
            if any(map(file.path.is_relative_to, self.directories)) and file.is_missing
        ]

    def find_moved_files(self) -> list[tuple[FileIdentity, FileIdentity]]:
        """Return (loaded, given) pairs with the same content, where the loaded file's path no longer has it."""
        given_by_digest = {file.content_digest: file for file in reversed(self.given_files)}
        given_locations = {(file.origin, file.content_digest) for file in self.given_files}
        containers = {file.container for file in self.given_files}
        return [
            (file, given_by_digest[file.content_digest])
            for file in self.loaded_files
            if file.content_digest in given_by_digest
            and (file.origin, file.content_digest) not in given_locations
            and (file.container in containers or file.is_missing)
        ]

    def validate_no_superseded_files(self) -> None:
        """Raise `UserError` if a load without --replace could keep two versions of a file."""
        for file in self.changed_files:
            raise UserError(
                f"{file.name} has changed since it was loaded, or is now read with other options. Pass --replace to "
                f"replace the version loaded from {file.origin}, or rename the file to keep both."
            )
        new_tables = {file.raw_table for file in self.new_files}
        for file in self.removed_files:
            if file.raw_table in new_tables:
                raise UserError(
                    f"{file.origin} is loaded but is no longer in its directory, which has new files of the same kind. "
                    "Pass --replace to replace all that was loaded from the directory. To keep both, pass the new "
                    "files instead of the directory."
                )
        missing_files = [file for file in self.other_files if file.is_missing]
        for new_file in self.new_files:
            for file in missing_files:
                if file.name == new_file.name and not _is_other_year(file, new_file):
                    raise UserError(
                        f"{new_file.origin} may be a corrected version of {file.origin}, which is loaded and no "
                        "longer at that path. Pass --replace to replace it, or rename the new file to keep both."
                    )

    def find_superseded_files(self) -> list[FileIdentity]:
        """Return the `other_files` that --replace removes.

        These are the files of a given path or directory. Names are compared only if no given path is loaded,
        because --replace then has no other purpose.
        """
        superseded_files = [*self.changed_files, *self.removed_files]
        loaded_containers = {file.container for file in self.loaded_files}
        compares_names = not superseded_files and all(f.container not in loaded_containers for f in self.given_files)
        unmatched_files = []
        for new_file in self.new_files:
            if compares_names and (file := self._find_same_name(new_file)):
                superseded_files.append(file)
            elif new_file.container not in loaded_containers:
                unmatched_files.append(new_file)
        remaining_files = sorted(set(self.other_files) - set(superseded_files), key=lambda file: file.origin)
        for new_file in unmatched_files:
            for file in remaining_files:
                is_same_kind = (file.raw_table, file.dataset) == (new_file.raw_table, new_file.dataset)
                may_be_renamed = file.is_missing and not _is_other_year(file, new_file)
                if is_same_kind and (may_be_renamed or (file.dataset and not superseded_files)):
                    raise self._build_ambiguity_error(new_file, [file])
        return superseded_files

    def _find_same_name(self, new_file: FileIdentity) -> FileIdentity | None:
        """Return the loaded file of the same name whose path ends most like that of `new_file`."""
        if not (files := [file for file in self.other_files if file.name == new_file.name]):
            return None
        lengths = {
            file: _count_common_trailing_parts(file.path, new_file.path)
            for file in files
            if not _is_other_year(file, new_file)
        }
        best_files = [file for file, length in lengths.items() if length == max(lengths.values())]
        if len(best_files) != 1:
            raise self._build_ambiguity_error(new_file, best_files or files)
        return best_files[0]

    def _build_ambiguity_error(self, new_file: FileIdentity, files: Sequence[FileIdentity]) -> UserError:
        return UserError(
            f"--replace cannot tell whether {new_file.origin} replaces {' or '.join(file.origin for file in files)}. "
            f"If it does, remove the old file first with `analytics unload {self.source} PATH`. To keep both, load "
            "the new file without --replace."
        )


def _count_common_trailing_parts(path: Path, other_path: Path) -> int:
    pairs = zip(reversed(path.parts), reversed(other_path.parts), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


def _is_other_year(file: FileIdentity, other_file: FileIdentity) -> bool:
    """Return whether each path has a year that the other lacks, as 2019/claims.csv and 2020/claims.csv have."""
    years, other_years = (set(YEAR_PATTERN.findall(str(each.path))) for each in (file, other_file))
    return bool(years - other_years and other_years - years)
