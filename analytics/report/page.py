"""Reading a study into a `Page`: the report's content, before any rendering."""

from collections.abc import Iterator
from dataclasses import dataclass

from analytics.burden.filters import SeriesFilters
from analytics.report.blocks import Figure, Section, Table
from analytics.report.burden import build_burden_section
from analytics.report.context import ReportContext
from analytics.report.imaging import build_imaging_section
from analytics.report.methods import Methods, read_methods
from analytics.report.risk import build_risk_section
from analytics.report.suppression import SuppressionPolicy
from warehouse.study_directory import StudyDirectory


@dataclass(frozen=True)
class Page:
    title: str
    sections: list[Section]
    methods: Methods
    policy: SuppressionPolicy
    includes_patient_images: bool

    @property
    def status_labels(self) -> set[str]:
        return {label for section in self.sections for label in section.status_labels}

    def enumerate_blocks(self) -> Iterator[tuple[int, Figure | Table]]:
        """Yield the figures and then the tables in page order, each type numbered from 1."""
        blocks = [block for section in self.sections for block in section.blocks] + self.methods.tables
        yield from enumerate((block for block in blocks if isinstance(block, Figure)), 1)
        yield from enumerate((block for block in blocks if isinstance(block, Table)), 1)


def read_page(
    study: StudyDirectory, title: str, filters: SeriesFilters, policy: SuppressionPolicy, include_patient_images: bool
) -> Page:
    """Query the report's content. Figures are drawn later, so the database connection is open only briefly."""
    with study.connect() as connection:
        context = ReportContext(study, connection, policy)
        optional_sections = [
            build_risk_section(context),
            build_burden_section(context, filters),
            build_imaging_section(context, include_patient_images),
        ]
        sections = [section for section in optional_sections if section]
        return Page(title, sections, read_methods(context, sections, filters), policy, include_patient_images)
