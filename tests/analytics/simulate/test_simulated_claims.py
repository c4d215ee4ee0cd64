import hashlib
import json

import numpy as np
import polars as pl
import pytest
from statsmodels.api import GLM, families

from analytics import Study, UserError
from analytics.simulate.claims_population import DAYS_PER_YEAR, Population
from analytics.simulate.claims_scenario import build_scenario
from analytics.simulate.claims_truth import compute_true_scores
from analytics.simulate.claims_worlds import build_world, scale_incidence
from tests.claims_generator import generate_claims
from warehouse.code_lists import has_overlap
from warehouse.outcomes import read_outcome_catalog, resolve_outcome


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def test_simulation_depends_on_seed_alone(tmp_path):
    for name, seed in (("a", 1), ("b", 2), ("b", 1), ("c", 2)):
        Study.simulate(tmp_path / name, persons=300, seed=seed)
    original, same_seed, other_seed = (read_files(tmp_path / name) for name in "abc")
    for file_name in original.keys() - {"SIMULATED.md"}:
        assert original[file_name] == same_seed[file_name] != other_seed[file_name]


def test_default_diagnoses_are_those_of_version_0_1(tmp_path):
    Study.simulate(tmp_path, persons=1000)
    # From `analytics simulate DIR --persons 1000` of Epimart 0.1.0.
    assert hashlib.md5((tmp_path / "diagnoses.csv").read_bytes()).hexdigest() == "024f9c5650039d0883adc54f9ab11558"


def test_outcome_rates_follow_truth():
    """An independent Poisson regression of the person-time until the outcome recovers the planted hazard ratios."""
    scenario = build_scenario("stroke")
    people = Population(scenario, seed=0, first_id=0, count=200_000)
    start_day = people.entry_day + 2000
    end_day = np.minimum.reduce([people.outcome_day, people.exit_day, start_day + 2 * DAYS_PER_YEAR])
    truth = scenario.describe_truth()
    columns = {
        "covariate:smoking=current": (people.smoking == "current").fill_null(False).to_numpy(),
        "covariate:smoking=former": (people.smoking == "former").fill_null(False).to_numpy(),
        "drug:M01": people.takes_long_term_drug,
        "measurement:systolic_bp": people.blood_pressure,
        "icd9:427": people.onset_days[:, 1] + 90 < start_day,
        "earlier_disease": people.has_earlier_disease,
    }
    covariates = [people.smoking.is_null(), people.is_male, (start_day - people.birth_day) / 1e4, np.ones(people.count)]
    mask = end_day > start_day
    x = np.column_stack([*columns.values(), *covariates]).astype(float)[mask]
    has_outcome = (end_day == people.outcome_day)[mask]
    fit = GLM(has_outcome, x, families.Poisson(), exposure=(end_day - start_day)[mask]).fit()
    hazard_ratios = truth["feature_hazard_ratios"] | {"earlier_disease": truth["earlier_disease"]["hazard_ratio"]}
    errors = fit.params[: len(columns)] - np.log([hazard_ratios[name] for name in columns])
    assert (np.abs(errors) < 3 * fit.bse[: len(columns)]).all()
    assert fit.bse[: len(columns)].max() < 0.1


@pytest.mark.parametrize("world", ["mixed", "interactions"])
def test_hazard_is_proportional_to_true_model_and_incidence_ratio(world):
    """A Poisson regression of the next year's outcomes on the true log hazard ratio has the slope 1."""
    scenario = build_world("lung_cancer", world)
    day = 4000
    samples = []
    for seed, ratio in enumerate((5, 10)):
        people = Population(scale_incidence(scenario, ratio), seed, first_id=0, count=20_000)
        entries = []
        for index, condition in enumerate(scenario.conditions):
            days_before = day - people.onset_days[:, index]
            rows = np.flatnonzero(days_before > 90)
            event_counts = (days_before - 90) // people.refill_intervals.get(index, np.inf) + 1
            columns = {"years_before": np.ceil(days_before[rows] / DAYS_PER_YEAR), "event_count": event_counts[rows]}
            entries.append(pl.DataFrame({"row": rows, "feature": condition.feature, "value": 1.0} | columns))
        scores = compute_true_scores(scenario.describe_truth(), pl.concat(entries), people.count)
        end_day = np.minimum(np.minimum(people.outcome_day, people.exit_day), day + DAYS_PER_YEAR)
        covariates = [people.is_male, people.birth_day / 1e4, np.ones(people.count)]
        sample = np.column_stack(
            [end_day == people.outcome_day, end_day - day, scores, np.full(people.count, seed), *covariates]
        )
        samples.append(sample[(end_day > day) & (people.entry_day < day)])
    data = np.vstack(samples)
    fit = GLM(data[:, 0], data[:, 2:], families.Poisson(), exposure=data[:, 1]).fit()
    assert fit.params[:2] == pytest.approx([1, np.log(2)], abs=0.2)


@pytest.mark.parametrize("name", read_outcome_catalog()["outcomes"])
def test_only_outcome_code_is_in_outcome_definition(name):
    scenario = build_scenario(name)
    other_codes = [
        *scenario.background_codes,
        *scenario.work_up_codes,
        *scenario.other_cancer_codes.values(),
        *(condition.code for condition in scenario.conditions),
    ]
    assert has_overlap({"icd9": [scenario.outcome_code]}, resolve_outcome(name).codes)
    assert not has_overlap({"icd9": other_codes}, resolve_outcome(name).codes)


def test_outcome_given_by_codes_has_its_sex_site_and_earlier_disease(tmp_path):
    Study.simulate(tmp_path, persons=3000, outcome="C61")
    persons, registry = (pl.read_csv(tmp_path / name) for name in ("persons.csv", "registry.csv"))
    assert set(registry.filter(site="C619").join(persons, on="person_id")["sex"]) == {"M"}
    assert json.loads((tmp_path / "truth.json").read_text())["earlier_disease"]["code"] == "V10.90"


@pytest.mark.parametrize("file_name", ["diagnoses.csv", "measurements.csv", "truth.json", "SIMULATED.md"])
def test_file_changed_since_simulation_is_not_overwritten(tmp_path, file_name):
    Study.simulate(tmp_path, persons=10)
    (tmp_path / file_name).write_text("The user's own")
    expected = read_files(tmp_path)
    with pytest.raises(UserError, match="would be overwritten"):
        Study.simulate(tmp_path, persons=20)
    assert read_files(tmp_path) == expected


def test_real_claims_and_invalid_options_are_refused(tmp_path):
    with pytest.raises(UserError, match="not simulated"):
        Study.simulate(generate_claims(0, 5).write(tmp_path / "real"))
    with pytest.raises(UserError, match="20,000,000"):
        Study.simulate(tmp_path / "new", persons=20_000_001)
    with pytest.raises(UserError, match="named outcomes are lung_cancer"):
        Study.simulate(tmp_path / "new", outcome="strokes")
    with pytest.raises(UserError, match="--incidence-ratio must be above 0"):
        Study.simulate(tmp_path / "new", incidence_ratio=0)
    assert not (tmp_path / "new").exists() and not (tmp_path / "real" / "SIMULATED.md").exists()
