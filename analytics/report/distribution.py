"""The subsection that describes one burden topic: its count and rate by year, and the pyramid by age and sex."""

from functools import partial

import polars as pl

from analytics.report import trend_figures
from analytics.report.blocks import Block, Figure, KeyResult, Number, Subsection
from analytics.report.burden_tables import choose_sex
from analytics.report.context import ReportContext
from analytics.report.countries import describe_basis, format_rate_label
from analytics.report.topics import INDICATOR_COLUMNS, SEX_NAMES, Row, format_measure, format_round, format_unit
from analytics.report.trends import TOPIC_CONDITION

MIN_PLOTTED_YEARS = 2
MIN_PYRAMID_AGES = 3
INTERVAL_SUFFIXES = ("", "_lower", "_upper")


def build_distribution_subsections(context: ReportContext, topic: Row, heading: str) -> list[Subsection]:
    """The marts must be current."""
    blocks = [*_build_yearly_figures(context, topic), *_build_pyramid_figures(context, topic)]
    return [context.create_subsection(f"{heading}. By year, age and sex", blocks, source="gbd")] if blocks else []


def build_rate_key_results(context: ReportContext, topic: Row, subsection: Subsection) -> list[KeyResult]:
    """Return the topic's last rate, if it has one, as the headline of a study with no forecast."""
    sex = choose_sex(context, {column: topic[column] for column in INDICATOR_COLUMNS})
    query = f"from marts.gbd_summary where {TOPIC_CONDITION} and sex = $sex and to_rate is not null"
    return [
        KeyResult(
            Number.with_significant_digits(row["to_rate"], row["to_rate_lower"], row["to_rate_upper"]),
            f"{describe_basis(row)}, {row['unit']}: {SEX_NAMES[sex]}, {row['location']}, {row['to_year']}",
            subsection,
        )
        for row in context.query_dataframe(query, **topic, sex=sex).to_dicts()
    ]


def _build_yearly_figures(context: ReportContext, topic: Row) -> list[Block]:
    burden = context.query_dataframe(f"from marts.gbd_burden where {TOPIC_CONDITION} order by sex, year", **topic)
    if burden["year"].n_unique() < MIN_PLOTTED_YEARS:
        return []
    basis = burden.sort(pl.col("rate").is_not_null(), "year", "sex").row(-1, named=True)
    # A sex can have other ages or another standard. A year with no rate has neither a `rate_type` nor a `standard`.
    has_basis = pl.all_horizontal(pl.col(name).eq_missing(basis[name]) for name in ("ages", "rate_type", "standard"))
    burden = burden.filter(has_basis.any().over("sex"))
    labels = {"count": topic["measure"], "rate": format_rate_label(basis)}
    labels = {column: label for column, label in labels.items() if burden[column].is_not_null().any()}
    if not labels:
        return []
    data = burden.select("sex", "year", *(column + suffix for column in labels for suffix in INTERVAL_SUFFIXES))
    caption = f"{describe_basis(basis)}."
    if any(data[f"{column}_lower"].is_not_null().any() for column in labels):
        caption += " Bands are 95% uncertainty intervals."
    draw_content = partial(trend_figures.draw_burden_by_year, burden=data, labels=labels)
    title = f"{' and '.join(labels).capitalize()} by year"
    return [Figure(title, draw_content, caption, is_wide=len(labels) > 1, data=data)]


def _build_pyramid_figures(context: ReportContext, topic: Row) -> list[Block]:
    bands = context.query_dataframe("pyramid.sql", **topic)
    if bands["age"].n_unique() < MIN_PYRAMID_AGES:
        return []
    labels = {"Number": topic["measure"], "Rate": f"Rate, {format_unit(topic | {'metric': 'Rate'})}"}
    labels = {metric: label for metric, label in labels.items() if metric in bands["metric"]}
    year, period_years = bands.select("year", "period_years").row(0)
    first_year = year - (period_years - 1) // 2
    years = f"{first_year} to {first_year + period_years - 1}" if period_years > 1 else year
    caption = f"{format_measure(topic)}{format_round(topic)}, {years}."
    if bands["lower"].is_not_null().any():
        caption += " Lines are 95% uncertainty intervals."
    data = bands.drop("period_years")
    draw_content = partial(trend_figures.draw_pyramids, bands=data, labels=labels)
    is_wide = len(labels) > 1
    return [Figure(f"By age and sex, {years}", draw_content, caption, is_wide=is_wide, height_inches=4.4, data=data)]
