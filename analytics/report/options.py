"""The options of the report. `analytics.Study.report` declares their defaults and describes them."""

from dataclasses import dataclass
from pathlib import Path

from analytics.burden.filters import SeriesFilters
from analytics.options import Options


@dataclass(frozen=True, kw_only=True)
class ReportOptions(Options):
    output: str | Path | None
    export: str | Path | None
    title: str | None
    filters: SeriesFilters
    small_counts: bool
    patient_images: bool
