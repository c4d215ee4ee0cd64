"""Counts forecast through a population, their totals and scenarios, and years or panels that are left out."""

import shlex

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from analytics.burden.filters import SeriesFilters
from analytics.report.blocks import Figure, Table
from analytics.report.page import read_page
from analytics.report.plotting import render_svg
from analytics.report.suppression import SuppressionPolicy
from analytics.simulate.gbd import CAUSE
from models.burden import nordpred
from tests.manual import read_code_blocks

KEYS = ["sex", "age", "year"]


def read_run(study, summary, view="forecasts"):
    return study.sql(f"from {view} where run_id = '{summary.run_id}' order by all")


def read_true_population(study, year):
    return study.sql(
        "select value from marts.gbd_estimates "
        f"where measure = 'Population' and location = 'Registry' and year = {year} order by sex, age"
    )["value"]


def read_report_blocks(study, **filter_names):
    page = read_page(study.directory, "Title", SeriesFilters.from_names(**filter_names), SuppressionPolicy(10), False)
    return {block.title: block for block in reversed(page.sections[0].blocks) if isinstance(block, Figure | Table)}


def test_guide_projects_to_2050_and_report_shows_it(gbd_study, run_command):
    commands = map(shlex.split, read_code_blocks("docs/forecasts.md")[1:])
    output = "".join(run_command(*command, cwd=gbd_study.root).stdout for command in commands)
    assert "2022 to 2050" in output and "rates down 1% a year" in output
    [total] = gbd_study.sql(
        f"from forecast_totals where cause = '{CAUSE}' and sex = 'Both' and age = '40+' and year = 2050"
    ).to_dicts()

    blocks = read_report_blocks(gbd_study, cause=CAUSE)
    year, count, rate, higher, constant, lower = blocks["Projection by year"].rows[-1]
    assert (year, count.value, count.upper) == ("2050", pytest.approx(total["value"]), pytest.approx(total["upper"]))
    assert rate.lower < rate.value < rate.upper and lower.value < constant.value < higher.value
    assert blocks["Projected change, 2021 to 2050"].rows[0][2].value == pytest.approx(total["value"])
    figure = blocks["Projected counts and standardised rates"]
    assert figure.data.filter(series="observed", sex="Both").height == 2 * 32
    assert "GBD 2021 standard" in render_svg(figure)


def test_periods_are_projected_on_loaded_person_years(gbd_study):
    summary = gbd_study.train_forecast(location="Periods", measure="Incidence", metric="Number", horizon=10)
    forecasts = read_run(gbd_study, summary).sort("age", "year")
    assert forecasts["year"].unique().sort().to_list() == [2012, 2017]
    expected = gbd_study.sql(
        "select sum(value) as cases, sum(population) as population from intermediate.int_gbd_bands "
        f"where cause = '{CAUSE}' and metric = 'Number' and sex = 'Male' and year between 2010 and 2019 "
        "group by age, year // 5 order by age, year // 5"
    )
    np.testing.assert_allclose(forecasts["population"], expected["population"])
    assert ((forecasts["lower"] < expected["cases"]) & (expected["cases"] < forecasts["upper"])).mean() > 0.9
    assert read_run(gbd_study, summary, "forecast_scenarios").height == 4 * 2


def test_counts_are_rates_times_projected_population(gbd_study):
    summary = gbd_study.train_forecast(location="Implied")
    assert "projected along its birth cohorts" in summary.notes[0]
    counts, rates = (read_run(gbd_study, summary).filter(metric=metric).sort(KEYS) for metric in ("Number", "Rate"))
    for column in ("value", "lower", "upper"):
        np.testing.assert_allclose(counts[column], rates[column] * counts["population"] / 1e5, rtol=1e-6)
    followed = counts.filter(year=2021).with_columns(expected=read_true_population(gbd_study, 2021)).filter(age="80-84")
    np.testing.assert_allclose(followed["population"], followed["expected"], rtol=0.02)

    totals = read_run(gbd_study, summary, "forecast_totals").filter(sex="Both")
    both_counts, both_rates = (totals.filter(age="80-84", metric=metric).sort("year") for metric in ("Number", "Rate"))
    population = counts.filter(age="80-84").group_by("year").agg(pl.sum("population")).sort("year")["population"]
    np.testing.assert_allclose(both_counts["value"], both_rates["value"] * population / 1e5, rtol=1e-6)
    from_counts = read_run(gbd_study, summary, "forecast_standardised_rates").filter(sex="Both")
    assert from_counts.height == 4 * 5
    assert_frame_equal(
        *(
            rows.drop_nulls("standard").sort("standard", "year").select("value", "lower", "upper")
            for rows in (from_counts, totals)
        )
    )

    assert summary.table["metric"].unique().sort().to_list() == ["Number", "Rate"]
    assert {"mae", "mae_number"} <= set(read_run(gbd_study, summary, "metrics")["metric"])


def test_future_population_from_another_source_is_used(gbd_study):
    summary = gbd_study.train_forecast(location="Official", measure="Incidence", metric="Number", horizon=7)
    assert "loaded population after 2016, projected along its birth cohorts for" in summary.notes[0]
    forecasts = read_run(gbd_study, summary).sort(KEYS)
    np.testing.assert_allclose(forecasts.filter(year=2021)["population"], read_true_population(gbd_study, 2021))
    assert forecasts["population"].null_count() == 0


def test_registry_counts_have_joint_intervals_scenarios_and_decomposition(gbd_study):
    summary = gbd_study.train_forecast(location="Registry")
    assert summary.notes[0].endswith("the loaded population after 2016.")
    bands = read_run(gbd_study, summary).filter(year=2021).sort(KEYS)
    totals = read_run(gbd_study, summary, "forecast_totals").filter(year=2021)
    total = totals.filter(sex="Both", age="75+").row(0, named=True)
    assert total["value"] == pytest.approx(bands["value"].sum())
    assert 0.5 < (total["upper"] - total["lower"]) / (bands["upper"] - bands["lower"]).sum() < 0.9
    standardised = read_run(gbd_study, summary, "forecast_standardised_rates").filter(standard="WHO", year=2021)
    assert standardised.filter(pl.col("lower") < pl.col("value"), pl.col("value") < pl.col("upper")).height == 3

    # Segi's weights are 2:1:1 for 75-79, 80-84 and 85+. The last group pools its cases and its future population.
    groups = bands.filter(sex="Male").group_by(pl.col("age_start").clip(upper_bound=85), maintain_order=True)
    group_rates = groups.agg(1e5 * pl.sum("value") / pl.sum("population"))[:, 1]
    segi_rates = read_run(gbd_study, summary, "forecast_standardised_rates").filter(standard="Segi", sex="Male")
    assert segi_rates.filter(year=2021)["value"].item() == pytest.approx(np.average(group_rates, weights=[2, 1, 1]))

    origin_counts = gbd_study.sql(
        "select value from marts.gbd_estimates "
        "where location = 'Registry' and measure = 'Incidence' and year = 2016 order by sex, age"
    )["value"]
    constant = (origin_counts / read_true_population(gbd_study, 2016) * read_true_population(gbd_study, 2021)).sum()
    scenarios = read_run(gbd_study, summary, "forecast_scenarios").filter(sex="Both", year=2021)
    assert dict(scenarios.select("scenario", "value").rows()) == pytest.approx(
        {
            "forecast": total["value"],
            "constant rates": constant,
            "rates up 1% a year": constant * 1.01**5,
            "rates down 1% a year": constant * 0.99**5,
        }
    )
    assert scenarios.filter(scenario="forecast")["upper"].item() == pytest.approx(total["upper"])
    parts = read_run(gbd_study, summary, "forecast_decomposition").filter(sex="Both", to_year=2021).row(0, named=True)
    assert parts["growth"] + parts["ageing"] + parts["rates"] == pytest.approx(total["value"] - origin_counts.sum())
    male_scenarios = read_run(gbd_study, summary, "forecast_scenarios").filter(sex="Male", year=2021)
    male_counts = dict(male_scenarios.select("scenario", "value").rows())
    [rate_effect] = read_run(gbd_study, summary, "forecast_decomposition").filter(sex="Male", to_year=2021)["rates"]
    assert rate_effect == pytest.approx(male_counts["forecast"] - male_counts["constant rates"], rel=0.15)


def test_compare_stores_nordpred_forecasts(gbd_study):
    summary = gbd_study.train_forecast(location="Registry", measure="Incidence", through=2014, compare=True)
    assert any("The paper's models are compared only" in note for note in summary.notes)
    baselines = read_run(gbd_study, summary, "forecast_baselines")
    assert set(baselines["model"]) == {"ensemble", "last-value", "nordpred"}
    counts, population = (
        gbd_study.sql(
            "select value from marts.gbd_estimates where location = 'Registry' "
            f"and measure = '{measure}' and sex = 'Male' and year <= 2016 order by age, year"
        )["value"]
        .to_numpy()
        .reshape(5, -1)
        for measure in ("Incidence", "Population")
    )
    rates = nordpred.forecast_yearly_rates(counts[:, :-2], population[:, :-2], (75, 80, 85, 90, 95), 2)
    actual = baselines.filter(model="nordpred", sex="Male").sort(KEYS)["value"]
    np.testing.assert_allclose(actual, (rates * population[:, -2:]).ravel() / 1e5)
    plotted = read_report_blocks(gbd_study, location="Registry")["Forecasts beside the baselines"]
    assert "nordpred" in render_svg(plotted)
    assert plotted.data["value"].sum() == pytest.approx(baselines["value"].sum())


def test_outbreaks_do_not_change_other_panels(gbd_study):
    columns = [*KEYS, "value", "lower", "upper"]
    expected = read_run(gbd_study, gbd_study.train_forecast(location="Outbreaks", cause="Lung")).select(columns)
    summary = gbd_study.train_forecast(location="Outbreaks", cause=["Lung", "New disease", "Epidemic"])
    assert "New disease" in summary.notes[0] and "above zero in fewer than 5 years" in summary.notes[0]
    assert_frame_equal(read_run(gbd_study, summary).filter(cause="Lung").select(columns), expected)


def test_excluded_years_do_not_change_forecast(gbd_study):
    expected, actual = (
        read_run(gbd_study, gbd_study.train_forecast(location="Outbreaks", cause=cause, exclude_year=[2008, 2016]))
        for cause in ("Lung", "Miscoded")
    )
    assert actual.select(pl.min("year"), pl.max("origin"), pl.any("is_validation"), last=pl.max("year")).row(0) == (
        2016,
        2015,
        False,
        2021,
    )
    assert_frame_equal(actual.select(*KEYS, "value", "upper"), expected.select(*KEYS, "value", "upper"))
