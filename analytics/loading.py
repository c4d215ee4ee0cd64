"""`analytics load` and `analytics unload`: run a loader with progress, and summarize its result."""

from collections.abc import Sequence
from pathlib import Path

from analytics.progress import track_progress
from analytics.summary import Summary, format_count
from warehouse.files.discovery import list_unread_files
from warehouse.loaders.claims import loader as claims_loader
from warehouse.loaders.file_registry import LoadResult, unload_files
from warehouse.loaders.gbd import loader as gbd_loader
from warehouse.loaders.omissions import MAX_UNREAD_NAMES_IN_NOTE, format_names
from warehouse.loaders.options import ClaimsLoadOptions, GbdLoadOptions, ImageLoadOptions
from warehouse.opening import synchronize_study
from warehouse.study_directory import StudyDirectory


def load_claims(study: StudyDirectory, paths: Sequence[str | Path], options: ClaimsLoadOptions) -> Summary:
    with track_progress("Loading claims"):
        return _finish_load(study, claims_loader.load_claims(study, paths, options), list_unread_files(paths))


def load_gbd(study: StudyDirectory, paths: Sequence[str | Path], options: GbdLoadOptions) -> Summary:
    with track_progress("Loading GBD estimates"):
        return _finish_load(study, gbd_loader.load_gbd(study, paths, options), list_unread_files(paths))


def load_images(study: StudyDirectory, path: str | Path, options: ImageLoadOptions) -> Summary:
    from warehouse.loaders.images import loader as image_loader  # imports SimpleITK, pydicom and SciPy, which are slow

    return _finish_load(study, image_loader.load_images(study, path, options, track_progress))


def unload_source(study: StudyDirectory, source: str, names: Sequence[str]) -> Summary:
    removed_names = unload_files(study, source, names)
    synchronize_study(study)
    headline = f"Unloaded {format_count(len(removed_names), 'file')}."
    return Summary(headline, notes=[f"Removed {', '.join(removed_names)}.", "Next: dbt build"])


def _finish_load(study: StudyDirectory, result: LoadResult, unread_names: Sequence[str] = ()) -> Summary:
    synchronize_study(study)  # updates `is_current` for programs that read the warehouse directly
    return _summarize_load(result, unread_names)


def _summarize_load(result: LoadResult, unread_names: Sequence[str]) -> Summary:
    notes = list(result.notes)
    if unread_names:
        notes.append(
            f"Did not read {format_count(len(unread_names), 'file')} (unknown suffix, hidden, or a broken link): "
            f"{format_names(unread_names, MAX_UNREAD_NAMES_IN_NOTE)}. To read one as text, pass its own path."
        )
    if result.replaced_origins:
        replaced_files = format_count(len(result.replaced_origins), "earlier file")
        notes.append(f"Replaced {replaced_files}: {', '.join(result.replaced_origins)}.")
    if result.unchanged_names:
        notes.append(
            f"Skipped {format_count(len(result.unchanged_names), 'file')} that the study already contains: "
            f"{format_names(result.unchanged_names)}. --replace reads a file again."
        )
    if not result.added_records:
        return Summary("Nothing new to load.", notes=notes)
    rows = format_count(sum(record.row_count for record in result.added_records), "row")
    return Summary(
        f"Loaded {rows} from {format_count(len(result.added_records), 'file')}.", notes=[*notes, "Next: dbt build"]
    )
