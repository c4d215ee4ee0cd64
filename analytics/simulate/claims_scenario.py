"""The parameters of simulated claims for one outcome: its codes, its rate, and the planted effects.

The effects are invented for testing methods. They are not estimates of real effects.
"""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import polars as pl

from warehouse.code_lists import has_overlap, merge_code_lists, validate_codes
from warehouse.dbt_package import PACKAGE_DIRECTORY
from warehouse.errors import UserError
from warehouse.outcomes import DEFAULT_OUTCOME, Outcome, read_outcome_catalog, resolve_outcome

type EventKind = Literal["diagnosis", "drug", "procedure"]


@dataclass(frozen=True)
class Condition:
    """A chronic condition, a long-term drug or a repeated procedure that multiplies the hazard of the outcome."""

    code: str
    onset_rate: float  # per year
    hazard_ratio: float
    treatment: str | None = None  # the ATC code of a drug that has no effect of its own
    kind: EventKind = "diagnosis"
    duration_years: int | None = None  # the effect ends this long after the onset
    min_event_count: int | None = None  # the effect starts at this claim, and not at the first

    @property
    def feature(self) -> str:
        return f"icd9:{self.code.partition('.')[0]}" if self.kind == "diagnosis" else f"{self.kind}:{self.code}"


@dataclass(frozen=True)
class CareLevel:
    """A value of the column `care_use` of persons.csv."""

    name: str
    prevalence: float
    visit_factor: float  # multiplies the rate of background diagnoses
    hazard_ratio: float
    prescription_probability: float  # of each confounded drug


RESPIRATORY_CONDITIONS = (
    Condition("496", 0.020, 3.0, "R03BB04"),
    Condition("491.21", 0.025, 2.0),
    Condition("305.1", 0.030, 2.5),
    Condition("515", 0.006, 3.0),
    Condition("011.90", 0.006, 2.5),
    Condition("492.8", 0.012, 2.2),
    Condition("443.9", 0.030, 1.6),
    Condition("272.4", 0.060, 0.6, "C10AA05"),
)
VASCULAR_CONDITIONS = (
    Condition("401.1", 0.040, 2.0, "C09AA05"),
    Condition("427.31", 0.010, 3.0, "B01AA03"),
    Condition("250.00", 0.020, 1.8, "A10BA02"),
    Condition("585.3", 0.010, 2.0),
    Condition("443.9", 0.020, 1.6),
)
RESPIRATORY_OUTCOME_CODES = {"icd9": ["162", "460-519"]}
SMOKING_HAZARD_RATIOS = {"never": 1.0, "former": 1.4, "current": 2.2}
LONG_TERM_DRUG = "M01AE01"
LONG_TERM_DRUG_HAZARD_RATIO = 1.7
BLOOD_PRESSURE_HAZARD_RATIO = 1.02  # per mmHg
MEAN_BLOOD_PRESSURE = 130
EARLIER_DISEASE_HAZARD_RATIO = 5.0

CANCER_RATE_AT_65 = 0.00095  # per year, with none of the planted conditions
NON_CANCER_RATE_AT_65 = 0.003
CANCER_SURVIVAL_YEARS = 2  # the mean time from the outcome to death from it
NON_CANCER_SURVIVAL_YEARS = 15
FEMALE_OUTCOME_CODES = {"icd9": ["174", "179-184"]}
MALE_OUTCOME_CODES = {"icd9": ["185-187"]}

# The code that is written for a list that contains it. Another list is written as its first code.
TYPICAL_CODES = ("V10.90", "162.9", "174.9", "434.91", "410.91", "412", "428.0", "250.00", "496")
LUNG_SITES = ("C340", "C341", "C342", "C343", "C349")
OTHER_CANCER_CODES = {"C189": "153.9", "C220": "155.0", "C679": "188.9", "C169": "151.9"}  # by registry site
RESPIRATORY_WORK_UP_CODES = ("786.2", "793.19", "518.89", "511.9", "486")
GENERAL_WORK_UP_CODES = ("780.4", "784.0", "783.21")
BRONCHOSCOPY_CODE = "31628"
EMERGENCY_VISIT_CODE = "99285"
BACKGROUND_CODE_COUNT = 900
COMMON_CATEGORIES = ("401", "465", "250", "724", "V70", "780", "715", "530", "786", "466", "599", "414", "486", "518")
# Neoplasms, pregnancy, perinatal conditions and transport accidents are never background codes.
EXCLUDED_CATEGORY_RANGES = (("140", "239"), ("630", "679"), ("760", "779"), ("E000", "E849"), ("V10", "V10"))


@dataclass(frozen=True, kw_only=True)
class Scenario:
    outcome_title: str
    outcome_code: str
    outcome_sites: tuple[str, ...]  # empty if the outcome is not in the registry
    male_rate_at_65: float
    female_rate_at_65: float
    survival_years: float
    conditions: tuple[Condition, ...]
    earlier_disease_code: str | None  # None if nobody has had the disease before enrolment
    earlier_disease_hazard_ratio: float
    smoking_hazard_ratios: dict[str, float]
    drug_hazard_ratio: float
    blood_pressure_hazard_ratio: float
    work_up_codes: tuple[str, ...]
    work_up_procedure: str
    other_cancer_codes: dict[str, str]  # by registry site
    background_codes: tuple[str, ...]  # most frequent first
    world: str = "strong"
    # For two indices of `conditions`, the further hazard ratio of having both.
    interaction_hazard_ratios: dict[tuple[int, int], float] = field(default_factory=dict)
    care_levels: tuple[CareLevel, ...] = ()
    confounded_drug_hazard_ratios: dict[str, float] = field(default_factory=dict)  # by ATC code

    def remove_effects(self) -> Scenario:
        return replace(
            self,
            conditions=tuple(replace(condition, hazard_ratio=1.0) for condition in self.conditions),
            earlier_disease_hazard_ratio=1.0,
            smoking_hazard_ratios=dict.fromkeys(self.smoking_hazard_ratios, 1.0),
            drug_hazard_ratio=1.0,
            blood_pressure_hazard_ratio=1.0,
            interaction_hazard_ratios={},
            care_levels=tuple(replace(level, hazard_ratio=1.0) for level in self.care_levels),
            confounded_drug_hazard_ratios=dict.fromkeys(self.confounded_drug_hazard_ratios, 1.0),
        )

    def describe_truth(self) -> dict[str, Any]:
        """Return the planted effects as truth.json has them. A hazard ratio of 1 is omitted."""
        terms = self._list_true_terms()
        feature_ratios = {term["features"][0]: term["hazard_ratio"] for term in terms if len(term["features"]) == 1}
        category_ratios = {
            name.removeprefix("icd9:"): ratio for name, ratio in feature_ratios.items() if name.startswith("icd9:")
        }
        earlier_disease = {"code": self.earlier_disease_code, "hazard_ratio": self.earlier_disease_hazard_ratio}
        return {
            "world": self.world,
            "outcome": self.outcome_title,
            "outcome_code": self.outcome_code,
            "hazard_ratios": category_ratios,
            "feature_hazard_ratios": feature_ratios,
            "true_model": terms,
            "earlier_disease": earlier_disease if self.earlier_disease_code else None,
            "treatments": {each.treatment: each.code for each in self.conditions if each.treatment},
            "work_up_codes": [code[:3] for code in self.work_up_codes],
            "work_up_procedure": self.work_up_procedure,
        }

    def _list_true_terms(self) -> list[dict[str, Any]]:
        """Return the factors of the hazard. Each applies to a person who has all its features, within its limits."""
        trait_ratios = {
            **{f"covariate:smoking={level}": ratio for level, ratio in self.smoking_hazard_ratios.items()},
            **{f"covariate:care_use={level.name}": level.hazard_ratio for level in self.care_levels},
            # Each of these drugs is the only one of its class.
            f"drug:{LONG_TERM_DRUG[:3]}": self.drug_hazard_ratio,
            **{f"drug:{drug[:3]}": ratio for drug, ratio in self.confounded_drug_hazard_ratios.items()},
        }
        terms: list[dict[str, Any]] = [
            *(
                {
                    "features": [condition.feature],
                    "hazard_ratio": condition.hazard_ratio,
                    "max_years_before": condition.duration_years,
                    "min_event_count": condition.min_event_count,
                }
                for condition in self.conditions
            ),
            *(
                {"features": [self.conditions[index].feature for index in pair], "hazard_ratio": ratio}
                for pair, ratio in self.interaction_hazard_ratios.items()
            ),
            *({"features": [feature], "hazard_ratio": ratio} for feature, ratio in trait_ratios.items()),
            {
                "features": ["measurement:systolic_bp"],
                "hazard_ratio": self.blood_pressure_hazard_ratio,
                "reference_value": MEAN_BLOOD_PRESSURE,
            },
        ]
        return [
            {key: value for key, value in term.items() if value is not None}
            for term in terms
            if term["hazard_ratio"] != 1
        ]


def build_scenario(outcome_name: str) -> Scenario:
    """Build the scenario of a named outcome, or of a comma-separated list of ICD-9 or ICD-10 codes.

    Lung cancer has no planted earlier disease beside the other cancers, and no effect of a drug or a measurement.
    """
    outcome = _parse_outcome(outcome_name)
    is_default = outcome.name == DEFAULT_OUTCOME
    is_respiratory = has_overlap(outcome.codes, RESPIRATORY_OUTCOME_CODES)
    outcome_code = _choose_code(outcome.codes["icd9"])
    non_feature_codes = merge_code_lists([outcome.codes, outcome.earlier_disease_codes, outcome.excluded_codes])

    def is_feature(code: str) -> bool:
        return not has_overlap({"icd9": [code]}, non_feature_codes)

    all_conditions = RESPIRATORY_CONDITIONS if is_respiratory else VASCULAR_CONDITIONS
    conditions = tuple(condition for condition in all_conditions if is_feature(condition.code))
    earlier_ranges = merge_code_lists([outcome.earlier_disease_codes, outcome.prior_cancer_codes]).get("icd9", [])
    earlier_ranges = [each for each in earlier_ranges if not has_overlap({"icd9": [each]}, outcome.codes)]
    # A disease that has no code for its history shows as claims of the outcome itself, soon after enrolment.
    earlier_disease_code = _choose_code(earlier_ranges) if earlier_ranges else outcome_code
    rate_at_65 = CANCER_RATE_AT_65 if outcome.is_cancer else NON_CANCER_RATE_AT_65
    written_codes = {"icd9": [outcome_code]}
    return Scenario(
        outcome_title=outcome.title,
        outcome_code=outcome_code,
        outcome_sites=LUNG_SITES if is_default else tuple(map(_choose_site, outcome.sites[:1])),
        male_rate_at_65=0 if has_overlap(written_codes, FEMALE_OUTCOME_CODES) else rate_at_65 * 1.3,
        female_rate_at_65=0 if has_overlap(written_codes, MALE_OUTCOME_CODES) else rate_at_65 * 0.75,
        survival_years=CANCER_SURVIVAL_YEARS if outcome.is_cancer else NON_CANCER_SURVIVAL_YEARS,
        conditions=conditions,
        earlier_disease_code=None if is_default else earlier_disease_code,
        earlier_disease_hazard_ratio=EARLIER_DISEASE_HAZARD_RATIO,
        smoking_hazard_ratios=SMOKING_HAZARD_RATIOS,
        drug_hazard_ratio=1.0 if is_default else LONG_TERM_DRUG_HAZARD_RATIO,
        blood_pressure_hazard_ratio=1.0 if is_respiratory else BLOOD_PRESSURE_HAZARD_RATIO,
        work_up_codes=tuple(filter(is_feature, RESPIRATORY_WORK_UP_CODES if is_respiratory else GENERAL_WORK_UP_CODES)),
        work_up_procedure=BRONCHOSCOPY_CODE if is_respiratory else EMERGENCY_VISIT_CODE,
        other_cancer_codes={
            site: code for site, code in OTHER_CANCER_CODES.items() if not has_overlap({"icd9": [code]}, outcome.codes)
        },
        background_codes=tuple(filter(is_feature, _list_background_codes(conditions))),
    )


def _parse_outcome(text: str) -> Outcome:
    names = read_outcome_catalog()["outcomes"]
    if text in names:
        return resolve_outcome(text)
    system = "icd9" if text[:1].isdigit() else "icd10"
    try:
        outcome = resolve_outcome(codes={system: validate_codes([code.strip() for code in text.split(",")], system)})
    except ValueError:
        raise UserError(
            f"--outcome {text} is neither a named outcome nor ICD codes, such as 433-434,436 or I63. The named "
            f"outcomes are {', '.join(names)}."
        ) from None
    if "icd9" not in outcome.codes:
        raise UserError(f"--outcome {text} has no ICD-9 counterpart, and the claims are in ICD-9. Give ICD-9 codes.")
    return outcome


def _choose_code(ranges: list[str]) -> str:
    """Return one ICD-9 code that is in `ranges`."""
    first_code = ranges[0].split("-")[0].strip()
    fallback_code = f"{first_code}.9" if len(first_code) == len("162") and "-" not in ranges[0] else first_code
    return next((code for code in TYPICAL_CODES if has_overlap({"icd9": [code]}, {"icd9": ranges})), fallback_code)


def _choose_site(site_range: str) -> str:
    return site_range.split("-")[0].replace(".", "").ljust(len("C349"), "9")


def _list_background_codes(conditions: tuple[Condition, ...]) -> list[str]:
    """Return codes outside the categories of `conditions`, most frequent first. They are the same for every seed."""
    categories = pl.read_csv(PACKAGE_DIRECTORY / "seeds" / "claims" / "icd9_categories.csv", infer_schema=False)["icd9"]
    planted_categories = {condition.code[:3] for condition in conditions}
    common_categories = [category for category in COMMON_CATEGORIES if category not in planted_categories]
    rare_categories = [
        category
        for category in categories
        if category not in (*common_categories, *planted_categories)
        and not any(first <= category <= last for first, last in EXCLUDED_CATEGORY_RANGES)
    ]
    ranked_categories = [*common_categories, *np.random.default_rng(0).permutation(rare_categories)]
    return [f"{category}.9" for category in ranked_categories[:BACKGROUND_CODE_COUNT]]
