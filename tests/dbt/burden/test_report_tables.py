"""The report's tables of a burden paper, against the marts that they are made from."""

import pytest

from analytics.report import burden_tables
from analytics.report.blocks import Number
from analytics.report.context import ReportContext
from analytics.report.suppression import SuppressionPolicy
from tests.analytics.report.html_page import assert_numbers_match
from tests.dbt.burden.inputs.countries import CAUSE, COUNTRIES

INDICATOR = {"round": "2021", "measure": "Deaths", "cause": CAUSE, "risk": None}
CONDITION = f"cause = '{CAUSE}' and measure = 'Deaths' and risk is null"


@pytest.fixture
def context(gbd_study):
    with gbd_study.directory.connect() as connection:
        yield ReportContext(gbd_study.directory, connection, SuppressionPolicy())


def read_rows(table):
    return [dict(zip(table.columns, row, strict=True)) for row in table.rows]


def test_table_1_groups_aggregates_apart_from_countries(context):
    regions, countries = burden_tables.build_summary_blocks(context, INDICATOR)
    assert [row[0] for row in regions.rows] == ["Global", "Both sexes", "Men", "Women", "GBD regions", "East Asia"]
    assert regions.heading_rows == {0, 4}
    ranks = {row["Group"]: row["Rank by rate"] for row in read_rows(countries)}
    assert sorted(filter(None, ranks.values())) == list(range(1, len(COUNTRIES) + 1))
    assert ranks["Georgia (id 35)"] and ranks["Georgia (id 533)"] is None

    men = read_rows(regions)[2]
    assert men["Rate"] == "All ages, standardised by the source"
    summary = context.query_dataframe(f"from marts.gbd_summary where {CONDITION} and level = 'Global' and sex = 'Male'")
    for title, column in {
        "Count, 2000": "from_count",
        "Count, 2007": "to_count",
        "Rate, 2000": "from_rate",
        "Rate, 2007": "to_rate",
        "EAPC, %": "eapc",
    }.items():
        assert_numbers_match(str(men[title]), summary.select(column, f"{column}_lower", f"{column}_upper").row(0))
    assert_numbers_match(str(men["Change in rate, %"]), summary["rate_change"])


def test_table_1_names_standard_and_ages(context):
    (table,) = burden_tables.build_summary_blocks(context, INDICATOR | {"round": "2019", "cause": "old round"})
    assert table.caption.startswith("Ages 85-94, standardised to the GBD 2019 standard.")


def test_ratio_tables_give_risk_shares_in_percent(context):
    tables = {table.title: table for table in burden_tables.build_ratio_blocks(context, INDICATOR)}
    assert list(tables) == list(burden_tables.RATIO_TITLES.values())
    row = read_rows(tables["Share attributable to each risk, %"])[0]
    share = context.query_dataframe(
        "select value from marts.gbd_ratios where risk = 'Smoking' and ratio = 'Risk share' and location = 'Global' "
        "and sex = 'Both' and basis = 'Number' and year = 2007"
    ).item()
    assert (row["Location"], row["Risk"], row["Sex"]) == ("Global", "Smoking", "Both sexes")
    assert row["Count"] == Number.with_significant_digits(100 * share)


def test_omission_table_gives_reason(context):
    (table,) = burden_tables.build_omission_blocks(context, INDICATOR | {"round": "unknown", "cause": "broad bands"})
    reasons = {row["Statistic"]: row["Reason"] for row in read_rows(table)}
    assert reasons["Standardised rate"].startswith("The age band 70+ is too broad")
