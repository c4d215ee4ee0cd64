"""Assigning each new image to a group of copies, among the new images and those that the study already has."""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from warehouse.loaders.images.copies.search import SIGNATURE_TYPE, find_copy_groups
from warehouse.study_directory import StudyDirectory

FETCH_BATCH_SIZE = 1024
STORED_SIGNATURES_QUERY = (
    "select digest, copy_group, signature from raw.images "
    "where signature is not null and file_id not in (select file_id from raw.files where origin = ?)"
)


def assign_copy_groups(
    study: StudyDirectory,
    origin: str,
    new_signatures: Iterable[tuple[str, bytes]],
    signature_path: Path,
    advance_progress: Callable[[int], object],
) -> dict[str, str]:
    """Return the copy group of each digest in `new_signatures`: that of a stored copy, or else the lowest digest.

    The images that were loaded from `origin` are about to be replaced, and are ignored. The signatures are gathered
    in the file `signature_path`, so that they need not fit in memory.
    """
    groups: dict[str, str] = {}  # by digest, in the order of the file
    with signature_path.open("wb") as file:

        def add_signature(digest: str, group: str, signature: bytes) -> None:
            if digest not in groups:
                groups[digest] = group
                file.write(signature)

        with study.connect() as connection:
            connection.execute(STORED_SIGNATURES_QUERY, [origin])
            while rows := connection.fetchmany(FETCH_BATCH_SIZE):
                for row in rows:
                    add_signature(*row)
        stored_count = len(groups)
        for digest, signature in new_signatures:
            add_signature(digest, digest, signature)
    if len(groups) > stored_count:
        digests = list(groups)
        signatures = np.asarray(np.memmap(signature_path, SIGNATURE_TYPE, "r"))
        for indices in find_copy_groups(signatures, stored_count, advance_progress):
            group = min((index >= stored_count, groups[digests[index]]) for index in indices)[1]
            groups |= {digests[index]: group for index in indices if index >= stored_count}
    return groups
