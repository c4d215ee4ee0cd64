"""The `analytics report` workflow: validate the output paths, render the page and its exports, and write them."""

from pathlib import Path

from analytics.progress import track_progress
from analytics.report.blocks import OUT_OF_DATE
from analytics.report.exports import replace_exports, write_file
from analytics.report.options import ReportOptions
from analytics.report.page import read_page
from analytics.report.rendering import render_exports, render_html
from analytics.report.suppression import SuppressionPolicy
from analytics.run_history import require_stored_runs
from analytics.summary import Summary, format_count
from warehouse.errors import UserError
from warehouse.study_directory import StudyDirectory


def write_report(study: StudyDirectory, options: ReportOptions) -> Summary:
    """Write the results and methods as one HTML file, and the figures and tables to `options.export` if it is set."""
    output_path = _resolve_output_path(study, options.output or study.root / "report.html")
    export_directory = _resolve_export_directory(study, options.export) if options.export else None
    policy = SuppressionPolicy(limit=0) if options.small_counts else SuppressionPolicy()
    require_stored_runs(study)
    with track_progress("Drawing the report"):
        page = read_page(study, options.title or study.root.name, options.filters, policy, options.patient_images)
        exports = dict(render_exports(page)) if export_directory else {}
        html = render_html(page, exports)
    notes = []
    if export_directory:
        kept_names = replace_exports(export_directory, exports)
        notes.append(f"Exported {format_count(len(exports), 'file')} to {export_directory}.")
        if kept_names:
            notes.append(f"These files there are not from this report, and were kept: {', '.join(kept_names)}.")
    write_file(output_path, html.encode(errors="replace"))
    if not page.sections:
        notes.append("The study has no results yet. `analytics status` says what comes next.")
    if OUT_OF_DATE in page.status_labels:
        notes.append("Some results are out of date, and are marked so. `analytics status` lists them.")
    if options.small_counts or options.patient_images:
        notes.append("The report can identify people, so protect it like the source data.")
    return Summary(f"Wrote {output_path}", notes=notes)


def _resolve_output_path(study: StudyDirectory, output: str | Path) -> Path:
    """Return `output` as an absolute path. It must end in .html, a suffix that none of the study's data files has."""
    path = Path(output).expanduser().resolve()
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir() or study.is_protected_path(path):
        raise UserError(
            f"The report cannot be written to {path}. "
            "Set --output to a file that ends in .html and is outside the directories that Epimart manages."
        )
    return path


def _resolve_export_directory(study: StudyDirectory, export: str | Path) -> Path:
    """Return `export` as an absolute path. It must not be a file, or a directory that Epimart manages."""
    directory = Path(export).expanduser().resolve()
    if directory.is_file() or directory == study.root or study.is_protected_path(directory):
        raise UserError(
            f"{directory} is in use for other files. Set --export to a new directory, or to that of an earlier export."
        )
    return directory
