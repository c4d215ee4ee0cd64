"""The people at risk on given dates and their follow-up, read through two table functions of the marts."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np

from analytics.risk.members import Members, read_members
from models.risk.absolute_risk import FollowUp, Population
from models.risk.risk_model import RiskModel
from warehouse.build_state import BuildState
from warehouse.designs import Design
from warehouse.errors import UserError
from warehouse.study_directory import StudyDirectory

MAX_LANDMARKS = 10
MIN_LANDMARK_INTERVAL_DAYS = 183
PERSONS_PER_LANDMARK = 25_000  # in addition to all who have the outcome
DATA_END_TOLERANCE_DAYS = 31
MAX_HORIZON_SHORTFALL = 0.05  # the fraction of a horizon that a validation period may lack
MIN_PERIOD_INTERVAL_DAYS = 31  # periods are labelled by the month in which they start
DAYS_PER_YEAR = 365.25
ALL_SPLITS = ("train", "validation", "test")


@dataclass(frozen=True)
class ValidationPeriod:
    start_date: date
    years: float  # the horizon, less any days by which it runs past the follow-up


def validate_prediction_date(study: StudyDirectory, design: Design, as_of: date) -> list[str]:
    """Reject a date before the claims or long after them, when histories would appear empty. Return any warnings."""
    query = "select claims_from, claims_to, case_source, registry_to from marts.cohort_designs where cohort = ?"
    claims_from, claims_to, case_source, registry_to = study.query_dataframe(query, [design.name]).row(0)
    if claims_from is None:  # starting the run reports this
        return []
    tolerance = timedelta(design.lag_days + DATA_END_TOLERANCE_DAYS)
    remedy = f"Give an --as-of date from {claims_from + timedelta(design.washout_days)} to {claims_to}."
    if as_of < claims_from:
        raise UserError(f"The claims start on {claims_from}, so nobody has a history on {as_of}. {remedy}")
    if as_of > claims_to + tolerance:
        raise UserError(f"The data end too long before {as_of}. {remedy}")
    if case_source == "registry" and as_of > registry_to + tolerance:
        return [f"The registry ends on {registry_to}, so some of these people may have had the outcome since."]
    return []


def read_population_at_date(
    study: StudyDirectory,
    cohort_name: str,
    as_of: date,
    features: list[str],
    splits: Sequence[str] = ALL_SPLITS,
    allow_empty: bool = False,
) -> Members:
    """Read everyone in `splits` who is eligible on `as_of` and has had no outcome, with their `features`."""
    members = _read_people_at_risk(study, cohort_name, [as_of], 1.0, splits, features)
    if members.rows.is_empty() and not allow_empty:
        first_date, last_date, _ = _read_follow_up_period(study, cohort_name)
        raise UserError(f"Nobody is eligible on {as_of}. Give an --as-of date from {first_date} to {last_date}.")
    return members


def read_landmark_sample(study: StudyDirectory, cohort_name: str, features: list[str]) -> Members:
    """Read a weighted sample of the people outside the test split, on dates spaced evenly over the follow-up."""
    first_date, last_date, person_count = _read_follow_up_period(study, cohort_name)
    span_days = max(0, (last_date - first_date).days)
    landmark_count = int(np.clip(span_days // MIN_LANDMARK_INTERVAL_DAYS, 1, MAX_LANDMARKS))
    landmarks = [first_date + timedelta(span_days * index // landmark_count) for index in range(landmark_count)]
    sampling_fraction = min(1.0, PERSONS_PER_LANDMARK / person_count)
    return _read_people_at_risk(study, cohort_name, landmarks, sampling_fraction, ["train", "validation"], features)


def choose_validation_period(
    study: StudyDirectory, design: Design, as_of: date, years: float, fit_through: date | None
) -> ValidationPeriod | str:
    """Return the period of `years` that starts nearest to `as_of` and lies within the follow-up, or why none does."""
    first_date, last_date, _ = _read_follow_up_period(study, design.name)
    horizon, tolerance = _convert_horizon(years)
    latest_start = last_date - horizon
    start_date = first_date if design.cases_from and as_of < design.cases_from - timedelta(1) else as_of
    if start_date > latest_start + tolerance:
        if fit_through and latest_start + tolerance < fit_through:
            return f"The follow-up ends on {last_date}, which is less than the horizon after {fit_through}."
        start_date = max(first_date, latest_start, fit_through or date.min)
    if start_date > latest_start + tolerance:
        return f"The follow-up runs from {first_date} to {last_date}, which is shorter than the horizon."
    return _truncate_period(start_date, years, last_date)


def choose_comparison_periods(
    study: StudyDirectory, design: Design, period: ValidationPeriod, years: float, fit_through: date | None
) -> list[ValidationPeriod]:
    """Return the earliest and the latest period of `years` in the follow-up, unless they overlap `period`."""
    first_date, last_date, _ = _read_follow_up_period(study, design.name)
    horizon, tolerance = _convert_horizon(years)
    interval = max(horizon, timedelta(MIN_PERIOD_INTERVAL_DAYS))
    earliest_start = max(first_date, fit_through or date.min)
    latest_start = max(last_date - horizon, period.start_date + interval)
    start_dates = [earliest_start] if earliest_start + interval <= period.start_date else []
    start_dates += [latest_start] if latest_start + horizon <= last_date + tolerance else []
    return [_truncate_period(start_date, years, last_date) for start_date in start_dates]


def build_survival_arrays(members: Members, model: RiskModel) -> tuple[Population, FollowUp]:
    predictors = members.build_model_predictors(model.metadata)
    rows = members.rows
    age = (rows["index_date"] - rows["birth_date"]).dt.total_days().to_numpy() / DAYS_PER_YEAR
    has_outcome, has_died = ((rows["ending"] == ending).to_numpy() for ending in ("outcome", "death"))
    return (
        Population(age, predictors.is_male, predictors.observed_years, model.predict_log_relative_risk(predictors)),
        FollowUp(rows["years_followed"].to_numpy(), has_outcome, has_died),
    )


def has_local_claims(study: StudyDirectory) -> bool:
    with study.connect() as connection:
        return not BuildState(connection, study.read_settings()).spark_source


def require_local_claims(study: StudyDirectory) -> None:
    if not has_local_claims(study):
        raise UserError(
            "Absolute risk needs the claims of people outside the cohort, and this study's are on Spark. "
            "Load those of a random sample of people into a second study with the same settings, take the model "
            "there with `analytics model export` and `analytics model import`, and predict there."
        )


def _convert_horizon(years: float) -> tuple[timedelta, timedelta]:
    """Return the horizon in whole days, and the number of them that a validation period may lack."""
    horizon_days = round(years * DAYS_PER_YEAR)
    return timedelta(horizon_days), timedelta(min(DATA_END_TOLERANCE_DAYS, int(horizon_days * MAX_HORIZON_SHORTFALL)))


def _truncate_period(start_date: date, years: float, last_date: date) -> ValidationPeriod:
    return ValidationPeriod(start_date, min(years, (last_date - start_date).days / DAYS_PER_YEAR))


def _read_follow_up_period(study: StudyDirectory, cohort_name: str) -> tuple[date, date, int]:
    query = "select first_day, last_day, persons from marts.follow_up_period where cohort = ?"
    periods = study.query_dataframe(query, [cohort_name])
    if periods.is_empty() or not all(periods.row(0)):
        raise UserError("Nobody outside the test split is ever eligible, so there is no follow-up to take rates from.")
    return periods.row(0)


def _read_people_at_risk(
    study: StudyDirectory,
    cohort_name: str,
    dates: list[date],
    sampling_fraction: float,
    splits: Sequence[str],
    features: list[str],
) -> Members:
    variables = {"cohort_name": cohort_name, "dates": dates, "fraction": sampling_fraction, "splits": list(splits)}
    arguments = ", ".join(f"getvariable('{name}')" for name in variables)
    return read_members(
        study,
        f"from marts.people_at_risk({arguments})",
        f"from marts.features_at_risk({arguments}, getvariable('features')::varchar[])",
        variables | {"features": features},
    )
