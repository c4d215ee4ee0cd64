"""Real downloads, against figures that GBD and published analyses give for them."""

import pytest

from analytics import Study

BREAST_CANCER_CONDITION = "cause = 'Breast cancer' and location = 'China' and sex = 'Female' and measure = 'Incidence'"


@pytest.fixture(scope="module")
def extracts_study(shared_data, copy_cached_directory, create_empty_study):
    def create_study(directory):
        study = create_empty_study()
        panels = [path for path in (shared_data / "gbd" / "panels").iterdir() if "all_locations" not in path.name]
        summary = study.load_gbd(shared_data / "gbd" / "exports", *panels)
        assert "from 18 files" in summary.headline
        assert "percent_change_2019.csv holds no yearly estimates" in summary.notes[0]
        study.build()
        study.root.rename(directory)

    return Study(copy_cached_directory("gbd-extracts", create_study))


def test_only_percent_change_rows_are_rejected(extracts_study):
    reasons = extracts_study.sql("select distinct reason from marts.rejected_rows")
    assert reasons.item() == "a change between two years, not a yearly estimate"


def test_standardised_rate_and_eapc_match_published_values(extracts_study):
    rate = extracts_study.sql(
        f"from marts.gbd_standardised_rates where {BREAST_CANCER_CONDITION} and year = 2019 and standard = 'GBD 2019'"
    )
    assert rate.select("ages", "value").row(0) == ("All ages", pytest.approx(35.61, rel=0.001))
    eapc = extracts_study.sql(
        f"from marts.gbd_eapc where {BREAST_CANCER_CONDITION} and age = 'Age-standardized' and metric = 'Rate'"
    )
    assert eapc.select("eapc", "lower", "upper").row(0) == pytest.approx((2.698, 2.602, 2.794), abs=5e-4)


def test_decomposition_uses_whole_population(extracts_study):
    row = extracts_study.sql(f"from marts.gbd_decomposition where {BREAST_CANCER_CONDITION} and to_year = 2019")
    assert row.select("ages", "growth", "ageing").row(0) == pytest.approx(("All ages", 39_015, 110_671), abs=0.5)


def test_decomposition_components_sum_to_total_change(extracts_study):
    max_relative_error = "max(abs(growth + ageing + rates - change) / (from_count + to_count))"
    assert extracts_study.sql(f"select {max_relative_error} from marts.gbd_decomposition").item() < 1e-12


@pytest.mark.parametrize(
    ("options", "max_mape"),
    [
        ({"round": 2017, "measure": "Deaths", "metric": "Number", "through": 2012}, 4.8),
        ({"cause": "Breast cancer", "measure": ["Incidence", "Deaths"], "metric": "Rate", "through": 2014}, 3.3),
        ({"location": "Nordic countries", "metric": "Rate", "through": 2010}, 9.3),
    ],
)
def test_held_out_mape_and_coverage_are_within_limits(extracts_study, options, max_mape):
    scores = extracts_study.train_forecast(**options, min_age=40).table.filter(split="test", model="ensemble")
    assert scores["mape"].item() < max_mape
    assert scores["coverage"].item() > 0.9
