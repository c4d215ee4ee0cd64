"""The life events of simulated people: enrolment, the onset of conditions, the outcome and death."""

from datetime import date

import numpy as np
import polars as pl

from analytics.simulate.claims_scenario import MEAN_BLOOD_PRESSURE, Scenario

START_DATE = date(2000, 1, 1)
DURATION_DAYS = 5479  # through 2014
DAYS_PER_YEAR = 365.25
DISEASE_AGE_SLOPE = 0.07  # the increase in the log hazard per year of age
DEATH_AGE_SLOPE = 0.09
MIN_RATE = 1e-300  # replaces a rate of 0, which cannot be inverted
EFFECT_DELAY_DAYS = 90
COVERAGE_GAP_PROBABILITY = 0.05
EARLIER_DISEASE_PREVALENCE = 0.03
SMOKING_PREVALENCES = {"never": 0.5, "former": 0.3, "current": 0.2}
MISSING_SMOKING_PROBABILITY = 0.05
LONG_TERM_DRUG_PREVALENCE = 0.15
BLOOD_PRESSURE_STANDARD_DEVIATION = 17
REFILL_INTERVAL_RANGE_DAYS = (45, 900)  # between the claims of a condition whose effect depends on their number


class Population:
    """A batch of people. Each `*_day` array is in days from `START_DATE`.

    `rng` draws the life events and the diagnoses, and `detail_rng` all else, so that the first two do not depend
    on what is simulated about smoking, drugs, procedures and measurements.
    """

    def __init__(self, scenario: Scenario, seed: int, first_id: int, count: int) -> None:
        self.scenario = scenario
        self.rng = rng = np.random.default_rng([seed, first_id])
        self.detail_rng = np.random.default_rng([seed, first_id, 1])
        self.count = count
        id_numbers = pl.int_range(first_id, first_id + count).cast(pl.String).str.zfill(8)
        self.person_ids = pl.select(pl.format("SIM{}", id_numbers)).to_series()
        self.is_male = rng.random(count) < 0.49
        self.birth_day = -np.round(rng.triangular(30, 45, 85, count) * DAYS_PER_YEAR)
        self.entry_day = np.where(rng.random(count) < 0.65, 0, rng.integers(DURATION_DAYS - 400, size=count))
        onset_rates = [condition.onset_rate for condition in scenario.conditions]
        onset_delays = np.ceil(rng.exponential(DAYS_PER_YEAR, (count, len(onset_rates))) / onset_rates)
        self.onset_days = self.entry_day[:, None] + onset_delays
        earlier_disease_prevalence = EARLIER_DISEASE_PREVALENCE if scenario.earlier_disease_code else 0
        self.has_earlier_disease = self.detail_rng.random(count) < earlier_disease_prevalence

        outcome_thresholds = rng.exponential(size=count)
        trait_ratios = self._assign_traits(outcome_thresholds) * self._assign_care_use()
        log_min_days, log_max_days = np.log(REFILL_INTERVAL_RANGE_DAYS)
        self.refill_intervals = {
            index: np.exp(self.detail_rng.uniform(log_min_days, log_max_days, count)).round()
            for index, condition in enumerate(scenario.conditions)
            if condition.min_event_count
        }
        rate_at_65 = np.where(self.is_male, scenario.male_rate_at_65, scenario.female_rate_at_65).clip(MIN_RATE)
        self.outcome_day = self._compute_event_day(
            outcome_thresholds,
            rate_at_65 * trait_ratios * np.where(self.has_earlier_disease, scenario.earlier_disease_hazard_ratio, 1),
            DISEASE_AGE_SLOPE,
            *self._list_hazard_changes(),
        )
        other_cancer_rate = np.full(count, 0.003 if scenario.other_cancer_codes else MIN_RATE)
        self.other_cancer_day = self._compute_event_day(
            rng.exponential(size=count), other_cancer_rate, DISEASE_AGE_SLOPE
        )
        death_rate = 0.012 * np.where(self.is_male, 1.25, 0.8)
        natural_death_day = self._compute_event_day(rng.exponential(size=count), death_rate, DEATH_AGE_SLOPE)
        survival_days = np.ceil(rng.exponential(scenario.survival_years * DAYS_PER_YEAR, count))
        self.death_day = np.minimum(natural_death_day, self.outcome_day + survival_days)
        dropout_day = self.entry_day + np.ceil(rng.exponential(50 * DAYS_PER_YEAR, count))
        self.censoring_day = np.minimum(dropout_day, DURATION_DAYS - 1)
        self.exit_day = np.minimum(self.censoring_day, self.death_day)
        # No claim is recorded during a gap in coverage, so people with earlier disease have none that could hide it.
        self.gap_start_day = self.entry_day + np.ceil(rng.random(count) * DURATION_DAYS)
        self.gap_end_day = self.gap_start_day + rng.integers(5, 200, count)
        self.has_gap = (rng.random(count) < COVERAGE_GAP_PROBABILITY) & (self.gap_end_day < self.exit_day)
        self.has_gap &= ~self.has_earlier_disease
        self.cases = np.flatnonzero(self.outcome_day <= self.exit_day)
        self.other_cancer_cases = np.flatnonzero(self.other_cancer_day <= self.exit_day)

    def _assign_traits(self, outcome_thresholds: np.ndarray) -> np.ndarray:
        """Give each person a smoking status, a blood pressure and a long-term drug, and return their hazard multiplier.

        In the world `strong` the multiplier is 1, so that the traits change nobody's date of the outcome. There, each
        draw of the traits gets an exponential time with their hazard ratio, and goes to the person whose threshold
        has the same rank. The conditions' hazard ratios then hold for the population averaged over the traits.
        """
        rng = self.detail_rng
        scenario = self.scenario
        smoking_indices = rng.choice(len(SMOKING_PREVALENCES), self.count, p=list(SMOKING_PREVALENCES.values()))
        takes_drug = rng.random(self.count) < LONG_TERM_DRUG_PREVALENCE
        pressure_deviations = rng.normal(0, BLOOD_PRESSURE_STANDARD_DEVIATION, self.count)
        hazard_ratios = (
            np.array([scenario.smoking_hazard_ratios[level] for level in SMOKING_PREVALENCES])[smoking_indices]
            * scenario.drug_hazard_ratio**takes_drug
            * scenario.blood_pressure_hazard_ratio**pressure_deviations
        )
        is_ranked = scenario.world in ("strong", "none")
        draws = np.arange(self.count)
        if is_ranked:
            draws[outcome_thresholds.argsort()] = (rng.exponential(size=self.count) / hazard_ratios).argsort()
        is_missing = rng.random(self.count) < MISSING_SMOKING_PROBABILITY
        self.smoking = pl.Series([*SMOKING_PREVALENCES, None]).gather(np.where(is_missing, -1, smoking_indices[draws]))
        self.takes_long_term_drug = takes_drug[draws]
        self.blood_pressure = MEAN_BLOOD_PRESSURE + pressure_deviations[draws]
        return np.ones(self.count) if is_ranked else hazard_ratios

    def _assign_care_use(self) -> np.ndarray:
        """Give each person a level of care and the drugs that depend on it, and return their joint hazard ratio."""
        levels = self.scenario.care_levels
        self.care_use: pl.Series | None = None
        self.visit_factors = np.ones(self.count)
        self.takes_confounded_drug: dict[str, np.ndarray] = {}
        if not levels:
            return np.ones(self.count)
        indices = self.detail_rng.choice(len(levels), self.count, p=[level.prevalence for level in levels])
        people = pl.DataFrame(levels)[indices]
        self.care_use = people["name"]
        self.visit_factors = people["visit_factor"].to_numpy()
        hazard_ratios = people["hazard_ratio"].to_numpy()
        for drug, hazard_ratio in self.scenario.confounded_drug_hazard_ratios.items():
            takes_drug = self.detail_rng.random(self.count) < people["prescription_probability"].to_numpy()
            self.takes_confounded_drug[drug] = takes_drug
            hazard_ratios = hazard_ratios * hazard_ratio**takes_drug
        return hazard_ratios

    def _list_hazard_changes(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the days on which each person's hazard changes, one column per change, and each column's log ratio."""
        changes = []
        for index, condition in enumerate(self.scenario.conditions):
            start_days = self.onset_days[:, index]
            if condition.min_event_count:
                start_days = start_days + (condition.min_event_count - 1) * self.refill_intervals[index]
            changes.append((start_days + EFFECT_DELAY_DAYS, condition.hazard_ratio))
            if condition.duration_years:
                changes.append((start_days + condition.duration_years * DAYS_PER_YEAR, 1 / condition.hazard_ratio))
        for pair, hazard_ratio in self.scenario.interaction_hazard_ratios.items():
            changes.append((self.onset_days[:, pair].max(axis=1) + EFFECT_DELAY_DAYS, hazard_ratio))
        days, hazard_ratios = zip(*changes, strict=True)
        return np.column_stack(days), np.log(hazard_ratios)

    def _compute_event_day(
        self,
        thresholds: np.ndarray,
        rate_at_65: np.ndarray,
        age_slope: float,
        change_days: np.ndarray | None = None,
        log_ratios: np.ndarray | None = None,
    ) -> np.ndarray:
        """Return the day on which each person's Gompertz cumulative hazard reaches their value of `thresholds`.

        The hazard is multiplied by a further ratio at each of `change_days`.
        """
        segment_starts = self.entry_day[:, None].astype(float)
        ratios = np.ones((self.count, 1))
        if change_days is not None and log_ratios is not None:
            # Changes after the end of the data affect no recorded outcome, so most of them can be left out.
            order = change_days.argsort(axis=1)[:, : (change_days < 2 * DURATION_DAYS).sum(axis=1).max()]
            sorted_days = np.take_along_axis(change_days, order, 1).clip(max=2 * DURATION_DAYS)
            segment_starts = np.hstack([segment_starts, sorted_days])
            ratios = np.hstack([ratios, np.exp(log_ratios[order].cumsum(axis=1))])
        day_at_65 = self.birth_day + 65 * DAYS_PER_YEAR
        # The cumulative hazard is linear in this transformation of time.
        scaled_times = np.exp(age_slope * (segment_starts - day_at_65[:, None]) / DAYS_PER_YEAR)
        segment_hazards = np.diff(scaled_times) * ratios[:, :-1]
        cumulative_hazards = np.hstack([np.zeros((self.count, 1)), segment_hazards.cumsum(axis=1)])
        target_hazard = thresholds * age_slope / rate_at_65
        segment = np.arange(self.count), (cumulative_hazards <= target_hazard[:, None]).sum(axis=1) - 1
        scaled_event_time = scaled_times[segment] + (target_hazard - cumulative_hazards[segment]) / ratios[segment]
        return np.ceil(day_at_65 + np.log(scaled_event_time) / age_slope * DAYS_PER_YEAR)
