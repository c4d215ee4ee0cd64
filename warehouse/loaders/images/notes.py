"""The notes that a load prints about its images."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from warehouse.loaders.images.pixels import ImageRecord
from warehouse.loaders.images.rows import SPLIT_PATTERNS, clean_cell
from warehouse.loaders.options import ImageLoadOptions


def describe_rejections(records: Sequence[ImageRecord]) -> list[str]:
    paths_by_reason = defaultdict(list)
    for record in records:
        if record["problem"]:
            paths_by_reason[record["problem"]].append(record["path"] or record["series_uid"] or "")
    return [
        f"{len(paths):,} unusable, such as {paths[0].strip()!r}: {reason}." for reason, paths in paths_by_reason.items()
    ]


def describe_images(records: Sequence[ImageRecord], options: ImageLoadOptions) -> list[str]:
    """Describe the copies and the given split among `records`, which have their `copy_group`."""
    records = [record for record in records if not record["problem"]]
    notes = []
    if options.window and (count := sum(record["window_source"] is None for record in records)):
        notes.append(f"--window does not apply to the {count:,} image(s) that have 8 bits already.")
    if copy_groups := {record["copy_group"] for record in records if record["copy_group"] != record["digest"]}:
        image_count = sum(record["copy_group"] in copy_groups for record in records)
        notes.append(
            f"{image_count:,} image(s) are in {len(copy_groups):,} group(s) of flipped, rotated or recompressed "
            "copies. Each group is split as one patient is."
        )
    return notes + _describe_given_split(records)


def _describe_given_split(records: Sequence[ImageRecord]) -> list[str]:
    records = [record for record in records if record["split"]]
    if not records:
        return []
    counts = Counter(record["split"] for record in records)
    listed_counts = ", ".join(f"{counts[split]:,} {split}" for split in SPLIT_PATTERNS if split in counts)
    notes = [f"The data set's own split is used: {listed_counts}."]
    if "train" in counts and (absent_splits := [split for split in SPLIT_PATTERNS if split not in counts]):
        notes.append(f"Images for {' and '.join(absent_splits)} are drawn from those for training.")
    keys_by_noun = {
        "patient(s)": [clean_cell(record["patient_id"]) or record["header_patient_id"] for record in records],
        "lesion(s)": [clean_cell(record["lesion_id"]) for record in records],
        "group(s) of copies": [record["copy_group"] for record in records],
    }
    for noun, keys in keys_by_noun.items():
        pairs = {(key, record["split"]) for key, record in zip(keys, records, strict=True) if key}
        if divided_count := sum(count > 1 for count in Counter(key for key, _ in pairs).values()):
            notes.append(
                f"That split divides {divided_count:,} {noun}, so metrics on it may be optimistic. "
                "To keep each together, load with --ignore-split --replace."
            )
    return notes
