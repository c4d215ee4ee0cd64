"""The tables of a burden paper, for one indicator: Table 1, SDI, inequality, ratios, and what could not be computed."""

from collections.abc import Sequence

import polars as pl

from analytics.report.blocks import Block, Cell, Number, Table
from analytics.report.context import ReportContext
from analytics.report.topics import (
    INDICATOR_COLUMNS,
    INDICATOR_CONDITION,
    MAX_MINOR_SEX_RATIO,
    SEX_LABELS,
    SEX_NAMES,
    Row,
    format_location,
    format_measure,
    format_rate_basis,
    format_round,
)
from warehouse.loaders.omissions import format_names

# Each level of the hierarchy of locations, in the order of Table 1, and the heading of its rows.
AGGREGATE_HEADINGS = {
    "SDI quintile": "SDI quintiles",
    "Super-region": "GBD super-regions",
    "Region": "GBD regions",
    "WHO region": "WHO regions",
}
LEVELS = ("Global", *AGGREGATE_HEADINGS, "Country", "Other")
SDI_QUINTILES = ("High SDI", "High-middle SDI", "Middle SDI", "Low-middle SDI", "Low SDI")
SEXES = ("Both", "Male", "Female")
RATE_TITLES = {"Age-standardized": "Standardised rate", "Crude": "Crude rate"}
RATIO_TITLES = {
    "Male to female": "Ratio of men to women",
    "Deaths to incidence": "Ratio of deaths to new cases",
    "Risk share": "Share attributable to each risk, %",
}
MAX_LOCATIONS_BY_SEX = 6
MAX_EXPANDED_ROWS = 40
MAX_NAMES_IN_CELL = 5
MIN_ROUNDED_COUNT = 100
MIN_PRINTED_P_VALUE = 0.001


def choose_sex(context: ReportContext, indicator: Row) -> str:
    """Return both sexes, unless one sex has nearly all of the burden, or has comparable rates for more locations."""
    sexes = context.query_dataframe(
        "select sex, count(*) filter (rate_type = 'Age-standardized') as standardised_count, "
        "count(*) as location_count, max(coalesce(to_rate, to_count)) as value "
        f"from marts.gbd_summary where {INDICATOR_CONDITION} group by sex",
        **indicator,
    )
    values = dict(sexes.select("sex", "value").rows())
    male_value, female_value = (values.get(sex) or 0 for sex in ("Male", "Female"))
    preferred_sex = "Both"
    if min(male_value, female_value) < MAX_MINOR_SEX_RATIO * max(male_value, female_value):
        preferred_sex = "Male" if male_value > female_value else "Female"
    preferences = ["standardised_count", "location_count", pl.col("sex") == preferred_sex, "value"]
    return sexes.sort(preferences)["sex"][-1] if sexes.height else preferred_sex


def build_summary_blocks(context: ReportContext, indicator: Row) -> list[Block]:
    """Return Table 1. With many locations, the countries have a table of their own."""
    summary = _sort_locations(_read_mart(context, "gbd_summary", indicator))
    if summary.is_empty():
        return []
    title = f"{format_measure(indicator)}{format_round(indicator)}"
    if summary["location_label"].n_unique() <= MAX_LOCATIONS_BY_SEX:
        groups = [(rows["location_label"][0], _label_by_sex(rows)) for rows in summary.partition_by("location_label")]
        return [_build_summary_table(f"{title}, by location and sex", groups)]

    sex = choose_sex(context, indicator)
    world = summary.filter(level="Global")
    locations = summary.filter(sex=sex).with_columns(label="location_label")
    groups = [("Global", _label_by_sex(world))]
    groups += [(heading, locations.filter(level=level)) for level, heading in AGGREGATE_HEADINGS.items()]
    sex_note = f"Rows that name no sex are for {SEX_NAMES[sex]}."
    blocks: list[Block] = []
    if any(rows.height for _, rows in groups):
        blocks.append(_build_summary_table(f"{title}, by sex and region", groups, sex_note))
    if world.is_empty() and summary["sex"].n_unique() > 1:  # no other row has the other sexes
        locations = summary.with_columns(label=pl.format("{}, {}", "location_label", pl.col("sex").replace(SEX_NAMES)))
    countries = locations.filter(level="Country").sort("region", maintain_order=True)
    groups = [(rows["region"][0], rows) for rows in countries.partition_by("region")]
    groups.append(("Other locations", locations.filter(level="Other")))
    if any(rows.height for _, rows in groups):
        kind = "country" if countries.height else "location"
        blocks.append(_build_summary_table(f"{title}, by {kind}", groups, sex_note))
    return blocks


def build_sdi_blocks(context: ReportContext, indicator: Row) -> list[Block]:
    correlations = _read_first_and_last_year(context, "gbd_sdi_correlations", indicator, "quantity")
    if correlations.is_empty():
        return []
    rows: list[list[Cell]] = [
        [
            f"Rate in {row['year']}" if row["quantity"] == "rate" else "EAPC",
            SEX_LABELS[row["sex"]],
            format_rate_basis(row),
            str(row["year"]),
            row["country_count"],
            Number.from_row(row, "rho"),
            f"<{MIN_PRINTED_P_VALUE}" if row["p_value"] < MIN_PRINTED_P_VALUE else Number(row["p_value"], digits=3),
        ]
        for row in correlations.sort("quantity", descending=True, maintain_order=True).to_dicts()
    ]
    columns = ["Quantity", "Sex", "Rate", "Year of SDI", "Countries", "Correlation (95% CI)", "p"]
    caption = "Spearman's rank correlation across countries and territories. No region is among them."
    return [Table("Correlation with SDI", columns, rows, caption, label_column_count=4, is_wide=True)]


def build_inequality_blocks(context: ReportContext, indicator: Row) -> list[Block]:
    inequality = _read_first_and_last_year(context, "gbd_inequality", indicator)
    if inequality.is_empty():
        return []
    rows: list[list[Cell]] = [
        [
            SEX_LABELS[row["sex"]],
            format_rate_basis(row),
            str(row["year"]),
            row["country_count"],
            Number.with_significant_digits(*_get_estimate(row, "slope_index")),
            Number(*_get_estimate(row, "concentration_index"), digits=3),
        ]
        for row in inequality.to_dicts()
    ]
    columns = ["Sex", "Rate", "Year", "Countries", "Slope index (95% CI)", "Concentration index (95% CI)"]
    caption = (
        "Countries are ranked by SDI and weighted by population. The slope index is the fitted rate at the top of "
        "that ranking minus the one at the bottom. Both are negative if countries of low SDI bear more of the burden."
    )
    return [Table("Inequality between countries", columns, rows, caption, label_column_count=3, is_wide=True)]


def build_ratio_blocks(context: ReportContext, indicator: Row) -> list[Block]:
    """Return a table for each ratio in its last year. An indicator with no risk has the shares of all risks."""
    ratios = _sort_locations(context.query_dataframe("burden_ratios.sql", **indicator))
    if ratios["location_label"].n_unique() > MAX_LOCATIONS_BY_SEX:
        is_shown = pl.col("sex") == choose_sex(context, indicator)
        ratios = ratios.filter(is_shown | (pl.col("level") == "Global") | (pl.col("ratio") == "Male to female"))
    return [_build_ratio_table(ratio, rows) for ratio in RATIO_TITLES if (rows := ratios.filter(ratio=ratio)).height]


def build_omission_blocks(context: ReportContext, indicator: Row) -> list[Block]:
    # The view reads every series, so all indicators share one copy of it.
    context.connection.execute("create temp table if not exists omissions as from marts.gbd_omissions")
    omissions = context.query_dataframe(f"from omissions where {INDICATOR_CONDITION} order by all", **indicator)
    if omissions.is_empty():
        return []
    rows: list[list[Cell]] = [
        [
            group["statistic"][0],
            f"{group['reason'][0]}.",
            *(_format_distinct(group[column]) for column in ("location", "sex", "detail")),
        ]
        for group in omissions.sort("statistic", "reason", maintain_order=True).partition_by("statistic", "reason")
    ]
    columns = ["Statistic", "Reason", "Locations", "Sexes", "Years or series"]
    caption = "marts.gbd_omissions has a row for each location and sex."
    title = "Statistics that these data cannot give"
    return [Table(title, columns, rows, caption, label_column_count=len(columns), is_collapsed=True)]


def _read_mart(context: ReportContext, mart: str, indicator: Row) -> pl.DataFrame:
    return context.query_dataframe(f"from marts.{mart} where {INDICATOR_CONDITION}", **indicator)


def _read_first_and_last_year(context: ReportContext, mart: str, indicator: Row, *columns: str) -> pl.DataFrame:
    series_columns = [*INDICATOR_COLUMNS, "ages", "rate_type", "standard", "sex", *columns]
    year = pl.col("year")
    is_endpoint = (year == year.min().over(series_columns)) | (year == year.max().over(series_columns))
    return _read_mart(context, mart, indicator).filter(is_endpoint).sort(*series_columns, "year")


def _sort_locations(rows: pl.DataFrame) -> pl.DataFrame:
    """Order `rows` by level, location and sex, and add the column `location_label`."""
    labels = pl.Series([format_location(row, rows) for row in rows.to_dicts()], dtype=pl.String)
    return rows.with_columns(location_label=labels).sort(
        pl.col("level").cast(pl.Enum(LEVELS)),
        pl.col("location").cast(pl.Enum(SDI_QUINTILES), strict=False),
        "location_label",
        pl.col("sex").cast(pl.Enum(SEXES)),
        maintain_order=True,
    )


def _label_by_sex(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(label=pl.col("sex").replace(SEX_LABELS))


def _build_summary_table(title: str, groups: Sequence[tuple[str, pl.DataFrame]], note: str = "") -> Table:
    """Build a table with a heading row for each group. Years and kinds of rate that vary get a column."""
    group_rows = [(heading, rows.to_dicts()) for heading, rows in groups if rows.height]
    all_rows = [row for _, rows in group_rows for row in rows]
    first_row = all_rows[0]
    describers = {"Years": lambda row: f"{row['from_year']} to {row['to_year']}", "Rate": format_rate_basis}
    varying = {name: describe for name, describe in describers.items() if len(set(map(describe, all_rows))) > 1}
    periods = {"from": "first year", "to": "last year"}
    if "Years" not in varying:
        periods = {prefix: str(first_row[f"{prefix}_year"]) for prefix in periods}
        if periods["from"] == periods["to"]:
            del periods["from"]
    cells_by_column: dict[str, list[Cell]] = {"": [row["label"] for row in all_rows]}
    cells_by_column |= {name: [describe(row) for row in all_rows] for name, describe in varying.items()}
    rate_title = "Rate" if "Rate" in varying else RATE_TITLES.get(first_row["rate_type"], "Rate")
    for prefix, period in periods.items():
        cells_by_column[f"Count, {period}"] = [_build_count(row, f"{prefix}_count") for row in all_rows]
        cells_by_column[f"{rate_title}, {period}"] = [_build_significant(row, f"{prefix}_rate") for row in all_rows]
    for quantity in ("count", "rate"):
        changes = [row[f"{quantity}_change"] for row in all_rows]
        cells_by_column[f"Change in {quantity}, %"] = [None if x is None else Number(x, digits=1) for x in changes]
    cells_by_column["EAPC, %"] = [
        None if row["eapc"] is None else Number(*_get_estimate(row, "eapc")) for row in all_rows
    ]
    if all(row["level"] in ("Country", "Other") for row in all_rows):
        cells_by_column["Rank by rate"] = [row["rate_rank"] for row in all_rows]
    cells_by_column = {name: cells for name, cells in cells_by_column.items() if any(cells)}

    value_rows = zip(*cells_by_column.values(), strict=True)
    table_rows: list[Sequence[Cell]] = []
    heading_rows = set()
    for heading, rows in group_rows:
        heading_rows.add(len(table_rows))
        table_rows.append([heading, *[None] * (len(cells_by_column) - 1)])
        table_rows += [list(next(value_rows)) for _ in rows]
    basis = "" if "Rate" in varying else f"{format_rate_basis(first_row)}. "
    caption = (
        f"{basis}Rates are {first_row['unit']}. Intervals are the source's 95% uncertainty intervals, which a derived "
        f"value lacks, and 95% confidence intervals for the estimated annual percentage change (EAPC). {note}"
    )
    return Table(
        title,
        ["Group", *list(cells_by_column)[1:]],
        table_rows,
        caption.strip(),
        label_column_count=1 + len(varying),
        heading_rows=heading_rows,
        is_collapsed=len(all_rows) > MAX_EXPANDED_ROWS and "Rank by rate" in cells_by_column,
        is_wide=True,
    )


def _build_ratio_table(ratio: str, ratios: pl.DataFrame) -> Table:
    labels = {"Location": "location_label", "Risk": "risk", "Sex": "sex", "Ages": "ages", "Year": "year"}
    if ratio != "Risk share":
        del labels["Risk"]
    if ratio == "Male to female":
        del labels["Sex"]
    if ratio == "Risk share":
        ratios = ratios.with_columns(pl.col("value", "lower", "upper") * 100)
    titles = {"Number": "Count", **RATE_TITLES}
    bases = [basis for basis in titles if basis in ratios["basis"]]
    rows: list[list[Cell]] = []
    for group in ratios.with_columns(pl.col("sex").replace(SEX_LABELS)).partition_by(*labels.values()):
        numbers = {
            row["basis"]: Number.with_significant_digits(row["value"], row["lower"], row["upper"])
            for row in group.to_dicts()
        }
        rows.append([*(str(group[column][0]) for column in labels.values()), *map(numbers.get, bases)])
    return Table(
        RATIO_TITLES[ratio],
        [*labels, *(titles[basis] for basis in bases)],
        rows,
        "Risks overlap, so their shares do not add up." if ratio == "Risk share" else "",
        label_column_count=len(labels),
        is_collapsed=len(rows) > MAX_EXPANDED_ROWS,
    )


def _get_estimate(row: Row, column: str) -> tuple[float, float | None, float | None]:
    return row[column], row[f"{column}_lower"], row[f"{column}_upper"]


def _build_significant(row: Row, column: str) -> Number | None:
    return None if row[column] is None else Number.with_significant_digits(*_get_estimate(row, column))


def _build_count(row: Row, column: str) -> Number | None:
    if row[column] is not None and (row[column] >= MIN_ROUNDED_COUNT or row[column].is_integer()):
        return Number(*_get_estimate(row, column), digits=0)
    return _build_significant(row, column)


def _format_distinct(values: pl.Series) -> str:
    names = values.drop_nulls().unique(maintain_order=True).to_list()
    return format_names(names, MAX_NAMES_IN_CELL) if names else ""
