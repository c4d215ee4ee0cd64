"""Estimates, standardised rates, EAPCs and decompositions of small series, and the grain of every GBD mart."""

from itertools import permutations

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
import yaml

from tests.dbt.burden.inputs.series import EXPECTED_AGE_GROUPS, POPULATIONS, RATES, SEGI_WEIGHTS, TREND_VALUES
from warehouse.dbt_package import PACKAGE_DIRECTORY

MARTS_DIRECTORY = PACKAGE_DIRECTORY / "models" / "marts" / "gbd"


@pytest.fixture(scope="module")
def query_mart(gbd_study):
    return lambda columns, table, where="true": gbd_study.sql(
        f"select {columns} from marts.{table} where {where} order by all"
    ).rows()


def test_every_mart_has_its_stated_grain_and_columns(gbd_study, chosen_study):
    schemas = [yaml.safe_load(path.read_text()) for path in MARTS_DIRECTORY.glob("gbd_*.yml")]
    models = {model["name"]: model for schema in schemas for model in schema["models"]}
    assert models.keys() == {path.stem for path in MARTS_DIRECTORY.glob("gbd_*.sql")}
    for name, model in models.items():
        assert model["description"].startswith("One row per")
        for study in (gbd_study, chosen_study):
            rows = study.sql(f"from marts.{name}")
            assert {column["name"] for column in model["columns"] if column["description"]} == set(rows.columns)
            assert rows.select(model["config"]["meta"]["grain"]).n_unique() == rows.height > 0, name


def test_dbt_unit_tests_pass(run_dbt_unit_tests):
    run_dbt_unit_tests("gbd")


def test_age_labels_are_normalized_with_bounds(query_mart):
    actual = {label: values for label, *values in query_mart("cause, age, age_start, age_end", "gbd_estimates")}
    for label, expected in EXPECTED_AGE_GROUPS.items():
        assert actual[label] == pytest.approx(expected, abs=1e-6)


def test_bands_never_overlap(query_mart):
    bands = query_mart("age_start, age", "gbd_estimates", "cause = 'overlap' and is_band")
    assert [age for _, age in bands] == ["<5", "5-9", "10-14", "15-49", "70+"]


def test_standardisation_uses_available_age_bands(query_mart):
    actual = {
        cause: values
        for cause, *values in query_mart("cause, ages, value", "gbd_standardised_rates", "standard = 'Segi'")
    }
    truncated_weights = {start: weight for start, weight in SEGI_WEIGHTS.items() if start >= 40}
    assert actual["all bands"] == [
        "All ages",
        pytest.approx(np.average(list(SEGI_WEIGHTS), weights=list(SEGI_WEIGHTS.values()))),
    ]
    assert actual["truncated"] == [
        "40+",
        pytest.approx(np.average(list(truncated_weights), weights=list(truncated_weights.values()))),
    ]
    assert actual["with gap"] == ["15-24, 60+", pytest.approx(3)]
    assert actual["not in children"] == ["All ages", pytest.approx(88)]
    assert actual["in children"][0] == "1+"


def test_standardised_counts_match_standardised_rates(query_mart):
    implied, counted = (
        query_mart("value", "gbd_standardised_rates", f"cause = '{cause}'") for cause in ("implied", "counted")
    )
    assert len(implied) == 8
    np.testing.assert_allclose(counted, implied)


def test_eapc_matches_statsmodels_ols(query_mart):
    for years, values in TREND_VALUES.items():
        fit = sm.OLS(np.log(values), sm.add_constant(np.arange(years))).fit()
        [actual] = query_mart("eapc, lower, upper", "gbd_eapc", f"cause = 'trend {years}'")
        assert actual == pytest.approx(100 * np.expm1([fit.params[1], *fit.conf_int()[1]]), rel=1e-4)


def test_decomposition_matches_mean_over_factor_permutations(query_mart):
    def compute_count(changed):
        size, share, rate = (int(factor in changed) for factor in range(3))
        return POPULATIONS[size].sum() * POPULATIONS[share] / POPULATIONS[share].sum() @ RATES[rate] / 1e5

    orders = list(permutations(range(3)))
    components = [
        np.mean(
            [
                compute_count(order[: order.index(factor) + 1]) - compute_count(order[: order.index(factor)])
                for order in orders
            ]
        )
        for factor in range(3)
    ]
    np.testing.assert_allclose(
        query_mart("growth, ageing, rates, change", "gbd_decomposition", "cause in ('implied', 'counted')"),
        [[*components, sum(components)]] * 2,
    )


def test_same_name_locations_are_separated_by_id_or_rejected(query_mart):
    assert query_mart("location_id, value", "gbd_estimates", "cause in ('named twice', 'no ids')") == [
        ("35", 35),
        ("533", 533),
    ]
    assert len(query_mart("reason", "rejected_rows", "reason like '%download it with ids'")) == 2


def test_overlapping_files_merge_unless_values_conflict(query_mart):
    actual = query_mart("cause, location, year", "gbd_estimates", "cause in ('repeat', 'conflict')")
    assert actual == [("conflict", "China", 2000), ("repeat", "China", 2000), ("repeat", "China", 2001)]
    reasons = query_mart("split_part(reason, ' ', 1)", "rejected_rows", "file = 'second_file.csv'")
    assert reasons == [("conflicts",), ("conflicts",), ("repeats",)]


def test_decomposition_uses_whole_population_where_children_have_no_cases(query_mart):
    [actual] = query_mart("ages, growth, ageing, rates", "gbd_decomposition", "cause = 'no cases in children'")
    assert actual == pytest.approx(("All ages", 0, 600, 0), abs=1e-9)


def test_decomposition_starts_at_first_year_with_population(query_mart):
    [actual] = query_mart("from_year, to_year, growth, ageing, rates", "gbd_decomposition", "cause = 'late population'")
    assert actual == pytest.approx((1990, 2000, 40, 0, 0), abs=1e-9)


def test_population_of_zero_count_is_estimated_from_adjacent_years(query_mart):
    populations = query_mart("year, population", "gbd_burden", "cause = 'zero years'")
    np.testing.assert_allclose(populations, [(2000 + index, 1e4 * (1 + 1.1**index)) for index in range(4)])
    assert query_mart("from_year, to_year", "gbd_decomposition", "cause = 'zero years'")[0] == (2000, 2001)


def test_bands_cover_all_ages_where_complete_set_is_loaded(query_mart):
    assert query_mart("sum(value)", "gbd_estimates", "cause = 'complete set' and is_band") == [(500,)]


def test_default_standard_is_that_of_round(query_mart):
    expected = np.average([100, 900], weights=[0.61707008, 0.255008068])
    assert query_mart("standard, rate", "gbd_burden", "cause = 'old round'") == [("GBD 2019", pytest.approx(expected))]


def test_broad_bands_give_no_standardised_rate(query_mart):
    assert query_mart("value", "gbd_standardised_rates", "cause = 'broad bands'") == []


@pytest.mark.parametrize(
    ("cause", "statistic", "expected_detail", "expected_reason"),
    [
        ("broad bands", "Standardised rate", "2000 to 2003", "The age band 70+ is too broad"),
        ("complete set", "Standardised rate", "2000", "The age band 70+ is too broad"),
        ("trend 3", "Standardised rate", "1990 to 1992", "two or more age bands"),
        ("no whole population", "Decomposition", "2 years from 2000 to 2020", "the population of every age"),
        ("late population", "Decomposition", "1980", "Load the population"),
        ("percent only", "Table 1", None, "the metric Number or Rate"),
        ("exposure", "Decomposition", "2 years from 1990 to 2000", "rates per 100,000 people"),
        ("exposure", "Count", "2 years from 1990 to 2000", "not a rate per 100,000 people"),
        ("zero years", "EAPC", "Rate, 40-44", "not above zero"),
        ("rates only", "Both sexes", None, "need their populations"),
        ("rates only", "Count", "2000", "the metric Number"),
        ("rates only", "Percentage change", None, "two or more years"),
        ("zero years", "Male to female", "2000 to 2003", "Male and Female"),
        ("zero years", "Deaths to incidence", "2000 to 2003", "needs Incidence"),
        ("zero years", "Inequality", "2000 to 2003", "not one of GBD's countries"),
        ("trend 3", "Correlation with SDI", "1990 to 1992", "No SDI is loaded"),
    ],
)
def test_omitted_statistic_is_listed_with_reason(omissions, cause, statistic, expected_detail, expected_reason):
    rows = omissions.filter(cause=cause, statistic=statistic, sex="Male").select("detail", "reason").rows()
    assert expected_reason in dict(rows)[expected_detail]


@pytest.mark.parametrize(
    ("statistic", "present_rows"),
    [
        ("Standardised rate", "marts.gbd_summary where rate_type = 'Age-standardized'"),
        ("Count", "marts.gbd_summary where to_count is not null"),
        ("Percentage change", "marts.gbd_summary where coalesce(count_change, rate_change) is not null"),
        ("EAPC", "marts.gbd_eapc"),
        ("Decomposition", "marts.gbd_decomposition"),
    ],
)
def test_every_series_has_statistic_or_omission(gbd_study, omissions, statistic, present_rows):
    columns = ["round", "measure", "cause", "risk", "location", "location_id", "sex"]
    loaded, present = (
        set(gbd_study.sql(f"select distinct {', '.join(columns)} from {rows}").rows())
        for rows in ("marts.gbd_estimates where measure <> 'Population'", present_rows)
    )
    omitted = set(omissions.filter(pl.col("statistic").is_in([statistic, "Table 1"])).select(columns).rows())
    assert loaded - present - omitted == set()
