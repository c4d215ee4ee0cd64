"""The simulated worlds, which differ in how claims predict the outcome. Their effects are the same for every seed."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from analytics.simulate.claims_scenario import (
    BLOOD_PRESSURE_HAZARD_RATIO,
    LONG_TERM_DRUG_HAZARD_RATIO,
    SMOKING_HAZARD_RATIOS,
    CareLevel,
    Condition,
    EventKind,
    Scenario,
    build_scenario,
)

WEAK_DIAGNOSIS_COUNT = 200
FIRST_WEAK_CODE_RANK = 20  # the most frequent background codes stay without an effect
MEDIAN_WEAK_ONSET_RATE = 0.007  # per year
WEAK_ONSET_RATE_LOG_DEVIATION = 0.7
WEAK_LOG_RATIO_MEAN = 0.15
WEAK_LOG_RATIO_DEVIATION = 0.25
WEAK_RATE_FACTOR = 0.35  # offsets most of the risk that the weak effects add
DRUG_CLASSES = ("A03", "B03", "C03", "C07", "C08", "G04", "H02", "L04", "M04", "N03")
DRUGS_PER_CLASS = 4
WITHIN_CLASS_DEVIATION = 0.08  # of the log hazard ratios of one class's drugs
WEAK_PROCEDURES = tuple(str(code) for code in range(90_100, 90_130))
# The onset rate of each condition of the world `interactions`.
COMMON_ONSET_RATE = 0.05
CARE_LEVELS = (
    CareLevel("low", prevalence=0.3, visit_factor=0.5, hazard_ratio=0.5, prescription_probability=0.06),
    CareLevel("medium", prevalence=0.45, visit_factor=1.0, hazard_ratio=1.0, prescription_probability=0.18),
    CareLevel("high", prevalence=0.25, visit_factor=2.0, hazard_ratio=2.2, prescription_probability=0.45),
)
CONFOUNDED_DRUG_HAZARD_RATIOS = {"N05CF01": 1.6, "A11CC05": 1.0}


def build_world(outcome_name: str, world: str) -> Scenario:
    return replace(WORLD_FUNCTIONS[world](build_scenario(outcome_name)), world=world)


def scale_incidence(scenario: Scenario, ratio: float) -> Scenario:
    return replace(
        scenario, male_rate_at_65=scenario.male_rate_at_65 * ratio, female_rate_at_65=scenario.female_rate_at_65 * ratio
    )


def _build_weak_world(scenario: Scenario) -> Scenario:
    """Plant many weak diagnoses, and nothing else."""
    rng = np.random.default_rng(0)
    codes = _list_spare_codes(scenario)[:WEAK_DIAGNOSIS_COUNT]
    log_ratios = rng.normal(WEAK_LOG_RATIO_MEAN, WEAK_LOG_RATIO_DEVIATION, len(codes))
    return _replace_conditions(scenario, _draw_conditions(rng, "diagnosis", codes, log_ratios), WEAK_RATE_FACTOR)


def _build_mixed_world(scenario: Scenario) -> Scenario:
    """Add to the weak diagnoses drugs that share their class's effect, procedures, smoking and the blood pressure."""
    rng = np.random.default_rng(1)
    scenario = _build_weak_world(scenario)
    drugs = [f"{name}AA0{number}" for name, number in product(DRUG_CLASSES, range(1, DRUGS_PER_CLASS + 1))]
    class_log_ratios = rng.normal(0, WEAK_LOG_RATIO_DEVIATION, len(DRUG_CLASSES)).repeat(DRUGS_PER_CLASS)
    procedure_log_ratios = rng.normal(0, WEAK_LOG_RATIO_DEVIATION, len(WEAK_PROCEDURES))
    return replace(
        scenario,
        conditions=(
            *scenario.conditions,
            *_draw_conditions(rng, "drug", drugs, rng.normal(class_log_ratios, WITHIN_CLASS_DEVIATION)),
            *_draw_conditions(rng, "procedure", WEAK_PROCEDURES, procedure_log_ratios),
        ),
        smoking_hazard_ratios=SMOKING_HAZARD_RATIOS,
        drug_hazard_ratio=LONG_TERM_DRUG_HAZARD_RATIO,
        blood_pressure_hazard_ratio=BLOOD_PRESSURE_HAZARD_RATIO,
    )


def _build_interaction_world(scenario: Scenario) -> Scenario:
    """Plant diagnoses that act in pairs, that act for a limited time, and that act once they have many claims."""
    codes = _list_spare_codes(scenario)
    effects: list[dict] = [
        *[{"hazard_ratio": 1.0}] * 4,
        *[{"hazard_ratio": 2.0}] * 2,
        *[{"hazard_ratio": 3.0, "duration_years": 3}] * 2,
        *[{"hazard_ratio": 3.0, "min_event_count": 8}] * 2,
    ]
    conditions = [Condition(codes[index], COMMON_ONSET_RATE, **effect) for index, effect in enumerate(effects)]
    return replace(
        _replace_conditions(scenario, conditions, rate_factor=0.8),
        interaction_hazard_ratios={(0, 1): 4.0, (2, 3): 3.0, (4, 5): 0.25},
    )


def _build_confounded_world(scenario: Scenario) -> Scenario:
    """Make the use of care raise the hazard, the rate of every background code and the probability of two drugs."""
    return replace(scenario, care_levels=CARE_LEVELS, confounded_drug_hazard_ratios=CONFOUNDED_DRUG_HAZARD_RATIOS)


def _list_spare_codes(scenario: Scenario) -> list[str]:
    """Return the background codes that can become conditions, which the work-up codes' categories cannot."""
    work_up_categories = {code[:3] for code in scenario.work_up_codes}
    return [code for code in scenario.background_codes[FIRST_WEAK_CODE_RANK:] if code[:3] not in work_up_categories]


def _draw_conditions(
    rng: np.random.Generator, kind: EventKind, codes: Sequence[str], log_ratios: np.ndarray
) -> list[Condition]:
    onset_rates = rng.lognormal(np.log(MEDIAN_WEAK_ONSET_RATE), WEAK_ONSET_RATE_LOG_DEVIATION, len(codes))
    return [
        Condition(code, float(rate), round(float(np.exp(log_ratio)), 2), kind=kind)
        for code, rate, log_ratio in zip(codes, onset_rates, log_ratios, strict=True)
    ]


def _replace_conditions(scenario: Scenario, conditions: Sequence[Condition], rate_factor: float) -> Scenario:
    """Remove every effect, plant `conditions`, and multiply the baseline rates by `rate_factor`."""
    planted_codes = {condition.code for condition in conditions}
    return replace(
        scale_incidence(scenario.remove_effects(), rate_factor),
        conditions=tuple(conditions),
        background_codes=tuple(code for code in scenario.background_codes if code not in planted_codes),
    )


WORLD_FUNCTIONS: dict[str, Callable[[Scenario], Scenario]] = {
    "strong": lambda scenario: scenario,
    "weak": _build_weak_world,
    "mixed": _build_mixed_world,
    "interactions": _build_interaction_world,
    "confounding": _build_confounded_world,
    "none": Scenario.remove_effects,
}
