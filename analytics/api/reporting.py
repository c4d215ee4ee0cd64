"""The methods of `Study` that write the report."""

from collections.abc import Sequence
from pathlib import Path

from analytics.api.base import StudyBase
from analytics.burden.filters import SeriesFilters
from analytics.report.options import ReportOptions
from analytics.summary import Summary


class ReportingMethods(StudyBase):
    def report(
        self,
        output: str | Path | None = None,
        *,
        export: str | Path | None = None,
        title: str | None = None,
        location: str | int | Sequence[str | int] | None = None,
        cause: str | Sequence[str] | None = None,
        small_counts: bool = False,
        patient_images: bool = False,
    ) -> Summary:
        """Write the study's results and methods as one web page that opens offline.

        Parameters
        ----------
        output
            The HTML file to write. By default, report.html in the study.
        export
            A directory for the figures as SVG, PDF and PNG with their data, and the tables as CSV, Word and Excel.
        title
            The heading of the page. By default, the name of the study directory.
        location
            One or more locations whose burden is charted, by name or GBD id.
        cause
            One or more causes whose burden is charted.
        small_counts
            Show counts of 1 to 10 people, which are suppressed by default.
        patient_images
            Show patients' images, which are omitted by default.

        Returns
        -------
        Summary
            The path of the page.

        Examples
        --------
        >>> study.report(export="figures")
        """
        from analytics.report.writing import write_report

        options = ReportOptions(
            output=output,
            export=export,
            title=title,
            filters=SeriesFilters.from_names(location=location, cause=cause),
            small_counts=small_counts,
            patient_images=patient_images,
        )
        return write_report(self.directory, options)
