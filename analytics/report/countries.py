"""Subsections that compare locations on one indicator: Table 1 and maps, SDI, and inequality."""

from functools import partial

import polars as pl

from analytics.report import burden_tables, country_figures, world_map
from analytics.report.blocks import Block, Cell, Figure, Number, Subsection, Table
from analytics.report.context import ReportContext
from analytics.report.topics import INDICATOR_CONDITION, SEX_NAMES, Row, format_measure, format_rate_basis, format_round

MIN_MAPPED_COUNTRIES = 5
MAX_NAMES_IN_CAPTION = 8
MAP_HEIGHT_INCHES = 6.0
HIERARCHY_SQL = (
    "select location, iso3, longitude, latitude from reference.location_hierarchy where level = 'Country' order by 1"
)


def build_indicator_subsections(context: ReportContext, indicator: Row, heading: str) -> list[Subsection]:
    """Return the subsections of one measure of one cause. The marts must be current."""
    series = indicator | {"sex": burden_tables.choose_sex(context, indicator)}
    summary = _read_mart(context, "gbd_summary", series).sort("location")
    blocks_by_title = {
        "Summary by location": burden_tables.build_summary_blocks(context, indicator),
        "World maps": _build_map_blocks(context, series, summary),
        "Socio-demographic index": [
            *_build_sdi_figures(context, series, summary),
            *burden_tables.build_sdi_blocks(context, indicator),
        ],
        "Inequality between countries": [
            *_build_inequality_figures(context, series, summary),
            *burden_tables.build_inequality_blocks(context, indicator),
        ],
        "Ratios": burden_tables.build_ratio_blocks(context, indicator),
        "Statistics left out": burden_tables.build_omission_blocks(context, indicator),
    }
    return [
        context.create_subsection(f"{heading}. {title}", blocks, source="gbd")
        for title, blocks in blocks_by_title.items()
        if blocks
    ]


def format_rate_label(row: Row) -> str:
    """Return the axis label of the rate in a row of marts.gbd_summary or marts.gbd_burden."""
    return f"{row['rate_type']} rate {row['unit']}"


def describe_basis(row: Row) -> str:
    """Return the indicator, ages and standard population of a row of those marts."""
    return f"{format_measure(row)}{format_round(row)}. {format_rate_basis(row)}"


def _read_mart(context: ReportContext, table: str, series: Row) -> pl.DataFrame:
    return context.query_dataframe(f"from marts.{table} where {INDICATOR_CONDITION} and sex = $sex", **series)


def _select_comparable_countries(summary: pl.DataFrame) -> pl.DataFrame:
    """Return the countries whose last rate has the most common year, ages and standard."""
    basis = pl.struct("to_year", "ages", "rate_type", "standard")
    countries = summary.filter(pl.col("level") == "Country", pl.col("to_rate").is_not_null())
    return countries.filter(basis == basis.mode().sort().last()) if countries.height else countries


def _select_basis(rows: pl.DataFrame, basis: Row) -> pl.DataFrame:
    return rows.filter(pl.col(column).eq_missing(basis[column]) for column in ("ages", "rate_type", "standard"))


def _build_map_blocks(context: ReportContext, series: Row, summary: pl.DataFrame) -> list[Block]:
    countries = _select_comparable_countries(summary)
    if countries.height < MIN_MAPPED_COUNTRIES:
        return []
    basis = countries.row(0, named=True)
    first_year = min(countries["from_year"].mode())
    hierarchy = context.query_dataframe(HIERARCHY_SQL)
    maps = [
        (
            f"Rate by country, {basis['to_year']}",
            f"{format_rate_label(basis)}, {basis['to_year']}",
            countries.select("location", "iso3", value="to_rate", lower="to_rate_lower", upper="to_rate_upper"),
            world_map.choose_sequential_classes,
        ),
        (
            f"EAPC by country, {first_year} to {basis['to_year']}",
            f"EAPC, {first_year} to {basis['to_year']}, %",
            countries.filter(from_year=first_year).select(
                "location", "iso3", value="eapc", lower="eapc_lower", upper="eapc_upper"
            ),
            world_map.choose_diverging_classes,
        ),
    ]
    blocks: list[Block] = []
    omission_rows: list[list[Cell]] = []
    for title, legend_title, estimates, choose_classes in maps:
        estimates = estimates.drop_nulls("value").unique("iso3", keep="first", maintain_order=True)
        if estimates.height < MIN_MAPPED_COUNTRIES:
            continue
        rows = hierarchy.join(estimates.select("iso3", "value"), "iso3", "left", maintain_order="left")
        omissions = list_unmapped_locations(summary, hierarchy, estimates)
        omission_rows += [[title, location, reason] for location, reason in omissions]
        classes = choose_classes(estimates["value"].to_numpy())
        caption = (
            f"{describe_basis(basis)}, {SEX_NAMES[series['sex']]}. {estimates.height} countries and territories are "
            f"shown; circles are small states. {_describe_omissions(omissions)}"
            "Outlines are from Natural Earth, and imply no position on any boundary."
        )
        draw_content = partial(world_map.draw_world_map, countries=rows, classes=classes, legend_title=legend_title)
        blocks.append(
            Figure(title, draw_content, caption, is_wide=True, height_inches=MAP_HEIGHT_INCHES, data=estimates)
        )
    if omission_rows:
        columns = ["Map", "Location", "Reason"]
        blocks.append(
            Table("Locations not on the maps", columns, omission_rows, label_column_count=3, is_collapsed=True)
        )
    return blocks


def list_unmapped_locations(
    summary: pl.DataFrame, hierarchy: pl.DataFrame, estimates: pl.DataFrame
) -> list[tuple[str, str]]:
    """Return the name of each country or unrecognised location that a map of `estimates` lacks, with the reason."""
    mapped_names = set(estimates["location"])
    loaded = summary.filter(pl.col("level").is_in(["Country", "Other"]))
    omissions = []
    for row in loaded.to_dicts():
        if row["level"] == "Other":
            omissions.append((row["location"], "Not recognised as one of GBD's countries"))
        elif row["location"] not in mapped_names:
            omissions.append((row["location"], "No estimate for these years and ages"))
    absent_countries = hierarchy.join(loaded, "iso3", "anti", maintain_order="left")
    return omissions + [(location, "Not loaded") for location in absent_countries["location"]]


def _describe_omissions(omissions: list[tuple[str, str]]) -> str:
    if len(omissions) > MAX_NAMES_IN_CAPTION:
        return f"The table of locations not on the maps lists {len(omissions)} others. "
    return f"Not shown: {'; '.join(location for location, _ in omissions)}. " if omissions else ""


def _build_sdi_figures(context: ReportContext, series: Row, summary: pl.DataFrame) -> list[Block]:
    countries = _select_comparable_countries(summary).drop_nulls("sdi")
    if countries.height < MIN_MAPPED_COUNTRIES:
        return []
    basis = countries.row(0, named=True)
    points = countries.select("location", "super_region", "sdi", "eapc", rate="to_rate")
    expected_rates = _select_basis(_read_mart(context, "gbd_expected_rates", series), basis).sort("sdi")
    correlations = _select_basis(_read_mart(context, "gbd_sdi_correlations", series), basis)
    titles = {"rate": f"Rate, {basis['to_year']}", "eapc": f"EAPC, {basis['from_year']} to {basis['to_year']}"}
    if points["eapc"].is_null().all():
        del titles["eapc"]
    for row in correlations.filter(year=basis["sdi_year"]).to_dicts():
        if (column := row["quantity"].lower()) in titles and row["rho"] is not None:
            titles[column] += f": ρ = {Number.from_row(row, 'rho')}"
    caption = (
        f"{describe_basis(basis)}, {SEX_NAMES[series['sex']]}. Each of {points.height} points is a country, at its SDI "
        f"in {basis['sdi_year']}. The curve is the expected rate at each SDI, fitted to all years. "
        "ρ is Spearman's rank correlation, with its 95% interval."
    )
    draw_content = partial(
        country_figures.draw_sdi_scatter_plots,
        countries=points,
        expected_rates=expected_rates,
        rate_label=format_rate_label(basis),
        captions=titles,
    )
    data = pl.concat([points, expected_rates.select("sdi", "expected_rate")], how="diagonal_relaxed")
    return [Figure("Rate and EAPC against SDI", draw_content, caption, is_wide=True, height_inches=4.4, data=data)]


def _build_inequality_figures(context: ReportContext, series: Row, summary: pl.DataFrame) -> list[Block]:
    indices = _read_mart(context, "gbd_inequality", series).drop_nulls(["slope_index", "concentration_index"])
    if indices.is_empty():
        return []
    basis = indices.sort("country_count", "year").row(-1, named=True) | {"unit": summary["unit"].drop_nulls()[0]}
    indices = _select_basis(indices, basis).sort("year")
    end_years = indices.filter(pl.col("year").is_in([indices["year"][0], indices["year"][-1]]))
    countries = end_years.select("year", "countries").explode("countries").unnest("countries")
    indices = indices.select("year", "intercept", "^slope_index.*$", "^concentration_index.*$")
    description = f"{describe_basis(basis)}, {SEX_NAMES[series['sex']]}."
    caption = (
        f"{description} A: each circle is a country, with an area in proportion to its population. B: a curve above "
        "the diagonal means that the burden is concentrated where SDI is low. The legends give each index with its "
        "95% interval."
    )
    draw_content = partial(
        country_figures.draw_inequality_plots, indices=indices, countries=countries, rate_label=format_rate_label(basis)
    )
    data = countries.join(indices, "year", maintain_order="left")
    figures: list[Block] = [
        Figure("Slope index and concentration curve", draw_content, caption, is_wide=True, height_inches=4, data=data)
    ]
    if indices.height > end_years.height:
        draw_content = partial(country_figures.draw_inequality_by_year, indices=indices, unit=basis["unit"])
        caption = f"{description} Bands are 95% intervals. Below zero, the burden is higher where SDI is low."
        figures.append(
            Figure("Inequality by year", draw_content, caption, is_wide=True, height_inches=2.8, data=indices)
        )
    return figures
