"""What the burden marts computed, for templates/burden_table_methods.html."""

from dataclasses import dataclass

from analytics.burden.filters import SeriesFilters
from analytics.report.context import ReportContext
from analytics.report.topics import select_indicators


@dataclass(frozen=True, kw_only=True)
class TableMethods:
    """The columns of burden_methods.sql."""

    from_year: int
    to_year: int
    ages: list[str]
    standards: list[str]  # those on which Epimart standardised a reported rate
    has_loaded_standardised_rates: bool
    has_crude_rates: bool
    has_intervals: bool
    has_sum_of_sexes: bool
    has_eapc: bool
    has_decomposition: bool
    has_correlations: bool
    has_inequality: bool
    ratios: list[str]


def read_table_methods(context: ReportContext, filters: SeriesFilters) -> TableMethods | None:
    """Describe only the measures and causes that the report has tables for."""
    if not context.has_current_marts("gbd") or not (indicators := select_indicators(context, filters)):
        return None
    keys = [[indicator["round"], indicator["measure"], indicator["cause"]] for indicator in indicators]
    row = context.query_dataframe("burden_methods.sql", keys=keys).row(0, named=True)
    return TableMethods(**row) if row["from_year"] else None
