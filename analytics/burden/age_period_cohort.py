"""Age-period-cohort analysis of every series that has counts and populations by age."""

from collections import Counter
from dataclasses import asdict
from pathlib import Path

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from analytics.burden.panels import describe_exclusions
from analytics.burden.trend_options import AgePeriodCohortOptions
from analytics.progress import track_progress
from analytics.runs import start_run
from analytics.summary import Summary, format_count
from models.burden.age_period_cohort import ZERO_COUNT_REPLACEMENT, AgePeriodCohortFit, fit_age_period_cohort
from models.burden.lexis_table import LexisTable, build_lexis_table
from models.errors import DataError
from warehouse.errors import UserError
from warehouse.results.trends import AgePeriodCohortEstimate, AgePeriodCohortTest
from warehouse.study_directory import StudyDirectory

BANDS_TABLE = "(from intermediate.int_gbd_bands where is_selected and measure <> 'Population')"
ARRAY_COLUMNS = ("age_starts", "age_ends", "first_years", "period_years", "counts", "person_years")
REQUIREMENT_MESSAGE = (
    "Age-period-cohort analysis needs counts and populations by age group. "
    "Load both the Number and the Rate of each age group, or its population, and run `dbt build`."
)
MAX_DESCRIBED_LAYOUTS = 5


def fit_age_period_cohort_models(study: StudyDirectory, options: AgePeriodCohortOptions) -> Summary:
    """Group each series into periods as wide as its age groups, and estimate its drifts, curves and rate ratios."""
    with start_run(study, "age-period-cohort", ["gbd"], options, scope=str(options.filters)) as run:
        series = _read_series(study, options)
        tables: dict[int, LexisTable] = {}
        fits: list[AgePeriodCohortFit] = []
        exclusion_reasons = series["exclusion_reason"].to_list()
        with (
            track_progress("Fitting age-period-cohort models", series.height) as advance_progress,
            threadpool_limits(1, "blas"),  # the matrices are so small that synchronizing threads costs more than a fit
        ):
            for index, arrays in enumerate(zip(*(series[column] for column in ARRAY_COLUMNS), strict=True)):
                advance_progress(1)
                if exclusion_reasons[index]:
                    continue
                try:
                    tables[index] = table = build_lexis_table(*(array.to_numpy() for array in arrays))
                except DataError as error:
                    exclusion_reasons[index] = str(error)
                else:
                    fits.append(fit_age_period_cohort(table.counts, table.person_years, table.ages, table.periods))
        series = series.with_columns(exclusion_reason=pl.Series(exclusion_reasons, dtype=pl.String))
        exclusions = describe_exclusions(series)
        if not fits:
            raise UserError(" ".join(["No series can be modelled.", *exclusions, REQUIREMENT_MESSAGE]))
        run.add_warnings(*exclusions)
        if sparse_count := sum(not table.counts.all() for table in tables.values()):
            run.add_warnings(
                f"In {format_count(sparse_count, 'series', 'series')}, cells with no case were given a count of "
                f"{ZERO_COUNT_REPLACEMENT}. Estimates for those ages and cohorts are unreliable."
            )
        included_series = series[list(tables)]
        run.add_inputs("gbd", included_series["panel_id"].unique())
        layouts = pl.DataFrame([_describe_layout(table) for table in tables.values()])
        run.metadata["groupings"] = groupings = _format_groupings(layouts)
        labels = included_series.select(AgePeriodCohortEstimate.newest_by).hstack(layouts)
        run.write(AgePeriodCohortEstimate, _build_estimate_rows(labels, fits))
        run.write(AgePeriodCohortTest, _build_test_rows(labels, fits))

    notes = [f"Used {grouping}." for grouping in groupings]
    notes += [*run.warnings, "See the views age_period_cohort and age_period_cohort_tests."]
    return Summary(f"Fitted {format_count(len(fits), 'series', 'series')}.", notes=notes, run_id=run.run_id)


def _read_series(study: StudyDirectory, options: AgePeriodCohortOptions) -> pl.DataFrame:
    """Return a row per series, with a list for each of `ARRAY_COLUMNS`. See age_period_cohort_series.sql."""
    if study.query_dataframe(f"select 1 from {BANDS_TABLE} limit 1").is_empty():
        raise UserError(f"No loaded series has age groups within the chosen years and ages. {REQUIREMENT_MESSAGE}")
    condition, parameters = options.filters.build_condition(study, BANDS_TABLE)
    query = Path(__file__).with_name("age_period_cohort_series.sql").read_text()
    return study.query_dataframe(f"with bands as (from {BANDS_TABLE} where {condition}) from ({query})", parameters)


def _describe_layout(table: LexisTable) -> dict[str, str | int]:
    return {
        "age": table.age_label,
        "from_year": table.first_year,
        "to_year": table.last_year,
        "width_years": table.width_years,
    }


def _format_groupings(layouts: pl.DataFrame) -> list[str]:
    """Return a phrase for each of the most common combinations of ages and years."""
    series_counts = Counter(layouts.rows()).most_common(MAX_DESCRIBED_LAYOUTS)
    phrases = [
        f"ages {ages} and the years {from_year} to {to_year} in {width_years}-year groups "
        f"({format_count(series_count, 'series', 'series')})"
        for (ages, from_year, to_year, width_years), series_count in series_counts
    ]
    if other_count := layouts.height - sum(series_count for _, series_count in series_counts):
        phrases.append(f"other ages or years ({format_count(other_count, 'series', 'series')})")
    return phrases


def _build_estimate_rows(labels: pl.DataFrame, fits: list[AgePeriodCohortFit]) -> pl.DataFrame:
    keys = [(index, quantity) for index, fit in enumerate(fits) for quantity in fit.estimates]
    arrays = [array for fit in fits for array in fit.estimates.values()]
    row_keys = pl.DataFrame(keys, ["index", "quantity"], orient="row")[np.arange(len(keys)).repeat([*map(len, arrays)])]
    estimates = pl.DataFrame(np.concatenate(arrays), ["midpoint", "value", "lower", "upper"], orient="row")
    return labels[row_keys["index"]].hstack(estimates).with_columns(row_keys["quantity"])


def _build_test_rows(labels: pl.DataFrame, fits: list[AgePeriodCohortFit]) -> pl.DataFrame:
    tests = pl.DataFrame(
        [
            {"index": index, "dispersion": fit.dispersion, **asdict(test)}
            for index, fit in enumerate(fits)
            for test in fit.tests
        ]
    )
    return labels[tests["index"]].hstack(tests)
