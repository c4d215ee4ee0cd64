"""Registries' tables, from file to mart."""

import numpy as np
import polars as pl
import pytest

from tests.dbt.burden.inputs.registries import EXPECTED_AGES, FILES, RATES, SEGI_RATE, SEGI_WEIGHTS


@pytest.fixture(scope="module")
def estimates(gbd_study):
    return gbd_study.sql("from marts.gbd_estimates order by measure, metric, year, age_start, age")


@pytest.fixture(scope="module")
def segi_rates(gbd_study):
    return gbd_study.sql("from marts.gbd_standardised_rates where standard = 'Segi' order by year")


@pytest.mark.parametrize(
    "location",
    [
        *("Long", "Wide", "Sexes across", "Grouped digits", "Periods", "Registry 999", "Codes", "Per person", "SEER"),
        *("Finer population", "Finer counts", "Pooled", "Summed sexes", "Not modelled"),
    ],
)
def test_every_form_of_one_table_gives_same_standardised_rate(segi_rates, location):
    actual = segi_rates.filter(location=location)
    assert set(actual.select("ages", "standard_share").rows()) == {("All ages", 1)}
    np.testing.assert_allclose(actual["value"], SEGI_RATE)


def test_age_spellings_are_normalized(estimates):
    actual = {label: estimates.filter(location=f"Label {label}")["age"].item() for label in EXPECTED_AGES}
    assert actual == EXPECTED_AGES


@pytest.mark.parametrize(
    ("location", "expected"),
    [("Under one", ["<1", "1-4", "5+"]), ("Under two", ["<2", "2-4", "5+"]), ("Half open", ["<5", "5-9", "10-14"])],
)
def test_upper_age_is_exclusive_where_next_group_starts_at_it(estimates, location, expected):
    assert estimates.filter(location=location)["age"].to_list() == expected


def test_gbd_ids_determine_labels_in_another_language(estimates):
    assert estimates.filter(location="Welt").select("measure", "metric", "sex", "age").rows() == [
        ("Deaths", "Number", "Both", "All ages"),
        ("Deaths", "Rate", "Female", "40-44"),
    ]


def test_summary_exposure_value_has_its_own_unit(estimates):
    assert estimates.filter(location="Exposed")["unit"].item() == "on a scale of 0 to 100"
    assert set(estimates.filter(location="Long")["unit"]) == {"number", "per 100,000"}


def test_rates_follow_from_counts_and_populations_and_have_lineage(gbd_study, estimates):
    rates = estimates.filter(location="Long", metric="Rate")
    np.testing.assert_allclose(rates["value"], RATES)
    assert set(rates.select("sex", "derivation").rows()) == {("Male", "count / population")}
    assert set(estimates["panel_id"]) <= set(gbd_study.sql("from intermediate.int_gbd_inputs")["name"])


def test_count_column_name_gives_measure_cause_and_sex(segi_rates):
    actual = segi_rates.filter(location="Sexes across").select("measure", "cause", "sex").row(0)
    assert actual == ("Deaths", "Lung cancer", "Male")


def test_period_has_middle_year_and_total_count(estimates):
    counts = estimates.filter(location="Periods", measure="Incidence", metric="Number", age="85+")
    assert counts.select("year", "period_years", "value").rows() == [(2000, 5, 250), (2005, 5, 250)]


def test_omitted_zero_rows_are_restored(segi_rates):
    actual = segi_rates.filter(location="No zero rows")
    assert actual["ages"].to_list() == ["All ages"] * 3
    np.testing.assert_allclose(actual["value"], [*[RATES[7:] @ SEGI_WEIGHTS[7:]] * 2, SEGI_RATE])


def test_absent_rows_are_not_zero_without_evidence(estimates):
    assert set(estimates.filter(derivation="omitted zero")["location"]) == {"No zero rows"}


def test_suppressed_cells_give_one_series_over_common_ages(segi_rates):
    actual = segi_rates.filter(location="Suppressed")
    assert actual["ages"].to_list() == ["35+"] * 3
    np.testing.assert_allclose(actual["value"], np.average(RATES[7:], weights=SEGI_WEIGHTS[7:]))


@pytest.mark.parametrize(
    ("location", "expected"),
    [
        ("Not downloaded", "30+"),
        ("Table total", "30+"),
        ("Rates not modelled", "All ages"),
        ("Rates not downloaded", "50+"),
    ],
)
def test_missing_ages_are_zero_only_where_total_shows_it(segi_rates, location, expected):
    assert segi_rates.filter(location=location)["ages"].item() == expected


def test_globocan_codes_and_file_name_give_labels(estimates):
    actual = estimates.filter(location="Globoland, Republic of").select("measure", "sex", "age", "year", "value")
    assert actual.rows() == [("Deaths", "Male", "Age-standardized", 2022, 12.5)]


def test_wonder_notes_give_labels_and_race_separates_series(estimates):
    actual = estimates.filter(pl.col("location").str.starts_with("Wonderland"), measure="Deaths")
    assert actual.select("location", "cause", "age", "metric", "value").rows() == [
        ("Wonderland (99) (White)", "C34 (Lung)", "All ages", "Number", 30),
        ("Wonderland (99) (White)", "C34 (Lung)", "All ages", "Rate", pytest.approx(100 / 3)),
    ]


def test_who_export_keeps_deaths_of_unknown_age(estimates):
    rows = estimates.filter(location="Wholand", cause="Lung cancer")
    assert dict(rows.filter(metric="Number").select("age", "value").rows()) == {
        "All ages": 1000,
        "85+": 990,
        "Unknown": 10,
    }
    assert rows.filter(age="Age-standardized")["value"].item() == 55.5


def test_hmd_rates_are_per_100_000_and_need_no_oldest_age(segi_rates):
    actual = segi_rates.filter(location="Mortland").sort("sex").select("sex", "ages", "value").rows()
    assert actual == [(sex, "All ages", pytest.approx(150)) for sex in ("Both", "Female", "Male")]


def test_rows_set_aside_by_design_are_listed(gbd_study):
    actual = gbd_study.sql("select distinct file, scope, reason from marts.rejected_rows").filter(
        pl.col("file").is_in(list(FILES))
    )
    assert set(actual["scope"]) == {"surplus row"}
    assert set(actual.select("file", "reason").rows()) == {
        ("own.csv", "a suppressed or missing value"),
        ("Mx_5x1.txt", "a suppressed or missing value"),
        ("wonder.txt", "a suppressed or missing value"),
        ("wonder.txt", "a total of other rows of the file"),
        ("seer.txt", "a total of other rows of the file"),
        ("wpp.csv", "an alternative scenario or a subgroup of the population"),
    }
