"""Conversion of relative risks to a person's probability of the outcome within a horizon.

People are sampled at several past dates (landmarks), with their relative risk on that date, and followed year by
year. A Poisson model of that person-time gives the outcome's rate by age and sex at a relative risk of one, and the
attenuation of the relative risk in each later year. A second model gives the rate of death. Together they give the
cumulative incidence.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from models.errors import DataError
from models.risk.regression import fit_poisson_regression

MIN_EVENT_COUNT = 11  # rates are published, so none may rest on a count that the report would suppress
MIN_FOLLOWED_COUNT = 50  # a horizon needs this many people with follow-up as long,
FOLLOWED_FRACTION_DENOMINATOR = 200  # and one in this many
HORIZON_TOLERANCE_YEARS = 1 / 12  # data often end up to a month before a whole number of years
AGE_KNOT_QUANTILES = (0.15, 0.5, 0.85)  # of the age at the outcome
TIME_KNOT_YEARS = 5  # later years have their own trends, so that they barely affect the risks at shorter horizons
OVERFITTING_Z_SCORE = 3
LOG_RATE_RANGE = (-60, 3)
MAX_EVENT_FREE_PERIODS = 200_000  # of a fit; beyond it they are sampled and weighted
PREDICTION_BATCH_SIZE = 20_000
# The standard deviation of the prior of each term's coefficient. The names are keys of hazards.json.
PRIOR_SCALES = {
    "intercept": 100,
    "sex": 2,
    "age": 2,
    "age_by_sex": 0.1,
    "age_above_knot_1": 0.3,
    "age_above_knot_2": 0.3,
    "age_above_knot_3": 0.3,
    "observed_years": 0.2,
    "log_observed_years": 0.1,
    "time": 0.3,
    "late_time": 0.3,
    "first_year": 0.1,
    "score": 1,
    "score_by_time": 0.3,
    "score_by_late_time": 0.3,
    "score_by_first_year": 0.2,
    "score_by_age": 0.05,
    "score_squared": 0.05,
}
BASELINE_TERM_COUNT = list(PRIOR_SCALES).index("time")  # the terms of sex, age and the years observed


@dataclass(frozen=True)
class Population:
    """The covariates of the people at risk on a date, with one row per person."""

    age: np.ndarray
    is_male: np.ndarray
    observed_years: np.ndarray
    log_relative_risk: np.ndarray

    def __getitem__(self, rows: np.ndarray | slice) -> Population:
        return Population(self.age[rows], self.is_male[rows], self.observed_years[rows], self.log_relative_risk[rows])


@dataclass(frozen=True)
class FollowUp:
    """The length of each person's follow-up, and the event that ended it. Neither event means censoring."""

    years: np.ndarray
    has_outcome: np.ndarray
    has_died: np.ndarray

    def __getitem__(self, rows: np.ndarray | slice) -> FollowUp:
        return FollowUp(self.years[rows], self.has_outcome[rows], self.has_died[rows])


@dataclass(frozen=True)
class HazardBasis:
    """The columns of the design matrix of both Poisson models."""

    age_knots: tuple[float, float, float]
    log_relative_risk_range: tuple[float, float]  # the quadratic term is not extrapolated beyond it
    observed_years_range: tuple[float, float]

    def build_matrix(self, population: Population, years_ahead: np.ndarray | float) -> np.ndarray:
        """Return one column per term of `PRIOR_SCALES`."""
        attained_age = population.age + years_ahead
        age = (attained_age - self.age_knots[1]) / 10
        sex = population.is_male - 0.5
        score = population.log_relative_risk
        observed_years = population.observed_years.clip(*self.observed_years_range)
        time_terms = [years_ahead / 5, np.maximum(years_ahead - TIME_KNOT_YEARS, 0) / 5, np.less(years_ahead, 1)]
        columns = [
            *(1.0, sex, age, age * sex),
            *(np.maximum(attained_age - knot, 0) / 10 for knot in self.age_knots),
            *(observed_years / 5, np.log(observed_years + 0.5)),
            *time_terms,
            score,
            *(score * term for term in time_terms),
            score * age.clip(-3, 3),
            score.clip(*self.log_relative_risk_range) ** 2,
        ]
        return np.array(np.broadcast_arrays(*columns), float).T

    def describe_terms(self) -> dict[str, str]:
        """Return the formula of each term that multiplies the baseline rates of `predict_baseline_rates`.

        In them, r is the log relative risk, y the years observed, t the years ahead and a the age then.
        """
        min_years, max_years = self.observed_years_range
        min_score, max_score = self.log_relative_risk_range
        observed_years = f"clip(y, {min_years:g}, {max_years:g})"
        late_time = f"max(t - {TIME_KNOT_YEARS}, 0) / 5"
        return {
            "observed_years": f"({observed_years} - {max_years:g}) / 5",
            "log_observed_years": f"ln(({observed_years} + 0.5) / {max_years + 0.5:g})",
            "time": "t / 5",
            "late_time": late_time,
            "first_year": "(t < 1)",
            "score": "r",
            "score_by_time": "r * t / 5",
            "score_by_late_time": f"r * {late_time}",
            "score_by_first_year": "r * (t < 1)",
            "score_by_age": f"r * clip((a - {self.age_knots[1]:.2f}) / 10, -3, 3)",
            "score_squared": f"clip(r, {min_score:g}, {max_score:g}) ^ 2",
        }


@dataclass(frozen=True)
class IncidenceAdjustment:
    """Multipliers of the outcome's rate that match it to an external incidence."""

    age_band_edges: np.ndarray
    multipliers: np.ndarray  # by year ahead, sex (female first) and band, with one more band at each end

    def assign_strata(self, population: Population, years_ahead: float) -> np.ndarray:
        """Return each person's index in the flattened multipliers of one year."""
        age_bands = np.digitize(population.age + years_ahead, self.age_band_edges)
        return population.is_male.astype(int) * self.multipliers.shape[2] + age_bands

    def get_multipliers(self, population: Population, years_ahead: float) -> np.ndarray:
        return self.multipliers[int(years_ahead)].ravel()[self.assign_strata(population, years_ahead)]


@dataclass(frozen=True)
class HazardModel:
    """The fitted rates of the outcome and of death, for any horizon up to `max_years`."""

    basis: HazardBasis
    coefficients: np.ndarray  # one row per term, with one column for the outcome and one for death
    max_years: float
    adjustment: IncidenceAdjustment | None = None

    def predict_hazards(self, population: Population, start: float, end: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the cumulative hazards of the outcome and of death in one of the periods of `list_periods`."""
        log_rates = self.basis.build_matrix(population, (start + end) / 2) @ self.coefficients
        outcome_hazard, death_hazard = (np.exp(log_rates.clip(*LOG_RATE_RANGE)) * (end - start)).T
        if self.adjustment:
            outcome_hazard = outcome_hazard * self.adjustment.get_multipliers(population, (start + end) / 2)
        return outcome_hazard, death_hazard

    def predict_risk(self, population: Population, years: float) -> np.ndarray:
        """Return each person's cumulative incidence of the outcome within `years`, with death as a competing event."""
        validate_horizon(years, self.max_years)
        risk = np.zeros(len(population.age))
        for first_row in range(0, len(risk), PREDICTION_BATCH_SIZE):
            batch = slice(first_row, first_row + PREDICTION_BATCH_SIZE)
            survival = 1.0
            for start, end in list_periods(years):
                outcome_hazard, death_hazard = self.predict_hazards(population[batch], start, end)
                total_hazard = outcome_hazard + death_hazard
                event_probability = -np.expm1(-total_hazard)
                risk[batch] += survival * event_probability * outcome_hazard / total_hazard
                survival = survival * (1 - event_probability)
        return risk

    def predict_baseline_rates(self, ages: np.ndarray, is_male: np.ndarray) -> np.ndarray:
        """Return the yearly rates of the outcome and of death where every term of `describe_terms` is 0."""
        observed_years = np.full(len(ages), self.basis.observed_years_range[1])
        x = self.basis.build_matrix(Population(ages, is_male, observed_years, np.zeros(len(ages))), 0)
        log_rates: np.ndarray = x[:, :BASELINE_TERM_COUNT] @ self.coefficients[:BASELINE_TERM_COUNT]
        return np.exp(log_rates)

    @property
    def has_deaths(self) -> bool:
        return bool(self.coefficients[0, 1] > LOG_RATE_RANGE[0])


@dataclass(frozen=True)
class HazardModels:
    """The rates that go with a model of relative risks, and those by age and sex alone that it is compared with."""

    full: HazardModel
    age_sex: HazardModel


def list_periods(years: float) -> list[tuple[float, float]]:
    """Return the start and end of each whole year of the horizon, and of any remainder."""
    return list(pairwise([*range(int(np.ceil(years))), years]))


def compute_max_horizon(follow_up_years: np.ndarray) -> float:
    """Return the longest horizon for which enough people were followed, rounded down to a tenth of a year."""
    if len(follow_up_years) < MIN_FOLLOWED_COUNT:
        return 0.0
    required_count = max(MIN_FOLLOWED_COUNT, len(follow_up_years) // FOLLOWED_FRACTION_DENOMINATOR)
    return float(np.floor((np.sort(follow_up_years)[-required_count] + HORIZON_TOLERANCE_YEARS) * 10) / 10)


def validate_horizon(years: float, max_years: float) -> None:
    if years > max_years:
        raise DataError(
            f"--years {years:g} exceeds the maximum horizon of {max_years:g} years that the follow-up behind the "
            f"baseline hazards supports. Set --years to {max_years:g} or less."
        )


def fit_hazard_models(
    population: Population,
    follow_up: FollowUp,
    weights: np.ndarray,
    person_ids: np.ndarray,
    training_mask: np.ndarray,
    years: float | None = None,
) -> HazardModels:
    """Fit the rates from one row per person and landmark, over `years` or by default over the maximum horizon.

    `training_mask` marks the people on whom the model of relative risks was trained.
    """
    if not (max_years := compute_max_horizon(follow_up.years)):
        raise DataError("Too few people outside the test split were followed to estimate rates. Load more data.")
    years = years or max_years
    validate_horizon(years, max_years)
    outcome_mask = follow_up.has_outcome & (follow_up.years <= years)
    if (outcome_count := len(np.unique(person_ids[outcome_mask]))) < MIN_EVENT_COUNT:
        raise DataError(
            f"Only {outcome_count} people outside the test split had the outcome within {years:g} years, and "
            f"{MIN_EVENT_COUNT} are needed to estimate its rate. Load more data."
        )
    has_deaths = len(np.unique(person_ids[follow_up.has_died & (follow_up.years <= years)])) >= MIN_EVENT_COUNT
    rows, midpoints, durations, event_mask, sampling_weights = _split_follow_up(follow_up, years)
    # An outcome that follows several landmarks counts once.
    period_weights = weights[rows] * sampling_weights * outcome_count / outcome_mask.sum()
    exposure = durations * period_weights
    outcome_events = period_weights * event_mask * follow_up.has_outcome[rows]
    death_events = period_weights * event_mask * follow_up.has_died[rows]
    lower_knot, middle_knot, upper_knot = np.quantile(
        (population.age + follow_up.years)[outcome_mask], AGE_KNOT_QUANTILES
    ).tolist()
    ridge = np.array([*PRIOR_SCALES.values()]) ** -2.0

    def fit_rates(people: Population, is_training_person: np.ndarray) -> HazardModel:
        score = people.log_relative_risk
        basis = HazardBasis(
            (lower_knot, middle_knot, upper_knot),
            (_round_outward(score)[0], round(float(np.quantile(score[outcome_mask], 0.95)), 4)),
            _round_outward(people.observed_years),
        )
        x = basis.build_matrix(people[rows], midpoints)
        coefficients = np.zeros((len(ridge), 2))
        coefficients[0, 1] = LOG_RATE_RANGE[0]
        if has_deaths:
            coefficients[:, 1] = fit_poisson_regression(x, death_events, exposure, ridge).coefficients
        # An overfitted model discriminates better among its training people than among the validation people. If the
        # difference is significant, the training people get their own intercept and slope, which predictions omit.
        if is_training_person.any() and not is_training_person.all():
            wide_x = np.hstack([x, np.column_stack([is_training_person, is_training_person * score])[rows]])
            fit = fit_poisson_regression(wide_x, outcome_events, exposure, np.r_[ridge, 1, 1])
            if fit.coefficients[-1] >= OVERFITTING_Z_SCORE * fit.standard_errors[-1]:
                coefficients[:, 0] = fit.coefficients[: len(ridge)]
                return HazardModel(basis, coefficients, years)
        coefficients[:, 0] = fit_poisson_regression(x, outcome_events, exposure, ridge).coefficients
        return HazardModel(basis, coefficients, years)

    zeros = np.zeros(len(person_ids))
    return HazardModels(
        fit_rates(population, training_mask),
        fit_rates(replace(population, log_relative_risk=zeros, observed_years=zeros), zeros),
    )


def _split_follow_up(follow_up: FollowUp, years: float) -> tuple[np.ndarray, ...]:
    """Split each row's follow-up into the periods of `years`, and sample those that end in no event.

    Return each period's row, midpoint and time at risk, whether it ends in an event, and its sampling weight.
    """
    starts, ends = np.array(list_periods(years)).T
    periods, rows = np.nonzero(follow_up.years > starts[:, None])
    exit_times = follow_up.years[rows]
    durations = np.minimum(exit_times, ends[periods]) - starts[periods]
    event_mask = (exit_times <= ends[periods]) & (follow_up.has_outcome | follow_up.has_died)[rows]
    step = int(np.ceil((~event_mask).sum() / MAX_EVENT_FREE_PERIODS)) or 1
    sample_mask = event_mask | (np.random.default_rng(0).integers(step, size=len(rows)) == 0)
    columns = (rows, (starts + ends)[periods] / 2, durations, event_mask, np.where(event_mask, 1, step))
    return tuple(column[sample_mask] for column in columns)


def _round_outward(values: np.ndarray) -> tuple[float, float]:
    """Return the range of `values` in tenths, so that a saved bound is no person's own value."""
    return float(np.floor(values.min() * 10) / 10), float(np.ceil(values.max() * 10) / 10)


def rescale_to_incidence(
    model: HazardModel, population: Population, years: float, age_band_edges: np.ndarray, incidence: np.ndarray
) -> HazardModel:
    """Rescale the outcome's rates so that, in each period, sex and age band, those at risk average `incidence`.

    `incidence` is per person-year, by period of `years`, sex (female first) and band. Where it is NaN the rates are
    unchanged.
    """
    target_rates = np.pad(incidence, ((0, 0), (0, 0), (1, 1)), constant_values=np.nan)
    adjustment = IncidenceAdjustment(age_band_edges, np.ones_like(target_rates))
    survival = np.ones(len(population.age))
    for period, (start, end) in enumerate(list_periods(years)):
        outcome_hazard, death_hazard = model.predict_hazards(population, start, end)
        strata = adjustment.assign_strata(population, (start + end) / 2)
        at_risk_counts = np.bincount(strata, survival, target_rates[period].size)
        expected_outcomes = np.bincount(strata, survival * outcome_hazard, target_rates[period].size)
        target_outcomes = target_rates[period].ravel() * (end - start) * at_risk_counts
        ratios = np.nan_to_num(target_outcomes / np.where(at_risk_counts > 0, expected_outcomes, np.nan), nan=1)
        adjustment.multipliers[period] = ratios.reshape(2, -1)
        survival *= np.exp(-outcome_hazard * ratios[strata] - death_hazard)
    return replace(model, adjustment=adjustment)
