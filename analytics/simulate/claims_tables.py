"""The tables of the `simple` layout, generated from a simulated population."""

from collections.abc import Iterator, Sequence
from datetime import date

import numpy as np
import polars as pl

from analytics.simulate.claims_population import DAYS_PER_YEAR, DURATION_DAYS, START_DATE, Population
from analytics.simulate.claims_scenario import LONG_TERM_DRUG, EventKind

VISITS_PER_YEAR = 4.95
REPEAT_CLAIMS_PER_YEAR = 0.5  # of a chronic condition
WORK_UP_PROBABILITY = 0.5  # of each work-up code, in a person who is about to have the outcome
WORK_UP_DAYS = 75
CLAIM_SERIES = ((0, 0.7), (35, 0.2), (70, 0.2))  # the days after a diagnosis, each with its probability of admission
RULE_OUT_PROBABILITY = 0.003  # of one outpatient claim of the outcome in a person who does not have it
FIRST_RECORD_DAYS = 60  # earlier disease and a long-term drug are first recorded within this time from enrolment
TREATED_FRACTION = 0.6
PRESCRIPTIONS_PER_YEAR = 0.6  # of each treatment, and of the long-term drug
BACKGROUND_DRUGS = ("J01CA04", "N02BE01", "A02BC01", "J01FA10", "N06AB06", "R06AE07", "H03AA01", "D07AC01")
BACKGROUND_PROCEDURES = ("36415", "80053", "93000", "71020", "45378", "20610")
BACKGROUND_EVENTS_PER_YEAR = 0.15  # of drugs, and of procedures
MEASURED_FRACTION = 0.85
CHECK_UPS_PER_YEAR = 0.25
BLOOD_PRESSURE_ERROR = 3  # the standard deviation of a reading around the person's value

# The indices of people, the days, and any further columns. A scalar column applies to every event of the group.
type EventGroup = tuple[np.ndarray | int, ...]


def build_persons(people: Population) -> pl.DataFrame:
    rows = np.sort(np.concatenate([np.arange(people.count), np.flatnonzero(people.has_gap)]))
    is_after_gap = np.diff(rows, prepend=-1) == 0
    is_before_gap = people.has_gap[rows] & ~is_after_gap
    recorded_death_day = np.where(people.death_day <= people.censoring_day, people.death_day, np.nan)
    start_days = np.where(is_after_gap, people.gap_end_day[rows], people.entry_day[rows])
    end_days = np.where(is_before_gap, people.gap_start_day[rows], people.exit_day[rows])
    return pl.DataFrame(
        {
            "person_id": people.person_ids.gather(rows),
            "sex": np.where(people.is_male[rows], "M", "F"),
            "birth_date": _convert_to_dates(people.birth_day[rows]),
            "enrolled_from": _convert_to_dates(start_days),
            "enrolled_to": _convert_to_dates(end_days),
            "death_date": _convert_to_dates(recorded_death_day[rows]),
            "smoking": people.smoking.gather(rows),
        }
        | ({} if people.care_use is None else {"care_use": people.care_use.gather(rows)})
    )


def build_registry(people: Population) -> pl.DataFrame:
    """List the other cancers, and the outcome if it has a site."""
    tumours = [
        (people.cases, people.outcome_day, people.scenario.outcome_sites),
        (people.other_cancer_cases, people.other_cancer_day, tuple(people.scenario.other_cancer_codes)),
    ]
    tables = [pl.DataFrame(schema={"person_id": pl.String, "date": pl.Date, "site": pl.String})]
    for rows, days, sites in tumours:
        if sites:
            columns = people.person_ids.gather(rows), _convert_to_dates(days[rows]), pl.Series(sites)[rows % len(sites)]
            tables.append(pl.DataFrame(dict(zip(tables[0].columns, columns, strict=True))))
    return pl.concat(tables)


def generate_diagnoses(people: Population) -> pl.DataFrame:
    rng = people.rng
    scenario = people.scenario
    background_count = len(scenario.background_codes)
    codes = [*scenario.background_codes, *(condition.code for condition in scenario.conditions)]
    groups: list[EventGroup] = []

    def add_codes(*new_codes: str) -> int:
        """Append `new_codes`, and return the index of the first."""
        codes.extend(new_codes)
        return len(codes) - len(new_codes)

    def add_claims(
        rows: np.ndarray, days: np.ndarray, code_indices: np.ndarray | int, inpatient_probability: float = 0.04
    ) -> None:
        groups.append((rows, days, code_indices, rng.random(len(rows)) < inpatient_probability))

    # Background claims: visit rates vary between people, and code frequencies follow a Zipf distribution.
    rows, days = _draw_visits(people, rng, rng.gamma(4, VISITS_PER_YEAR / 4, people.count) * people.visit_factors)
    frequencies = 1 / np.arange(1, background_count + 1) ** 1.1
    repeat_counts = np.round(frequencies / frequencies.sum() * 200_000).astype(int)
    add_claims(rows, days, rng.choice(np.repeat(np.arange(background_count), repeat_counts), len(rows)))

    # Planted conditions: one claim at onset, and repeat claims from then on.
    for events in _draw_condition_events(people, rng, "diagnosis", background_count):
        add_claims(*events)

    # Work-up claims before the outcome, and a series of claims from each diagnosis of it or of another cancer.
    for code in scenario.work_up_codes:
        add_claims(*_draw_work_up(people, rng), add_codes(code))
    outcome_index = add_codes(scenario.outcome_code)
    cancer_cases = people.other_cancer_cases
    cancer_codes = scenario.other_cancer_codes.values()
    cancer_indices = add_codes(*cancer_codes) + cancer_cases % max(len(cancer_codes), 1)
    for delay, inpatient_probability in CLAIM_SERIES:
        add_claims(people.cases, people.outcome_day[people.cases] + delay, outcome_index, inpatient_probability)
        add_claims(cancer_cases, people.other_cancer_day[cancer_cases] + delay, cancer_indices, inpatient_probability)
    rows = np.flatnonzero((rng.random(people.count) < RULE_OUT_PROBABILITY) & (people.outcome_day > people.exit_day))
    add_claims(rows, people.entry_day[rows] + rng.integers(DURATION_DAYS, size=len(rows)), outcome_index, 0)

    if scenario.earlier_disease_code:
        earlier_disease_index = add_codes(scenario.earlier_disease_code)
        rows = np.flatnonzero(people.has_earlier_disease)
        first_days = people.entry_day[rows] + rng.integers(FIRST_RECORD_DAYS, size=len(rows))
        for delay, _ in CLAIM_SERIES:
            add_claims(rows, first_days + delay, earlier_disease_index, 0)
        repeats, days = _draw_repeats(rng, first_days, people.exit_day[rows], REPEAT_CLAIMS_PER_YEAR)
        add_claims(rows[repeats], days, earlier_disease_index, 0)

    table, (code_indices, is_inpatient) = _collect_covered_events(people, groups)
    settings = pl.Series(["outpatient", "inpatient"])
    return table.with_columns(code=pl.Series(codes)[code_indices], setting=settings[is_inpatient.astype(int)])


def generate_prescriptions(people: Population) -> pl.DataFrame:
    rng = people.detail_rng
    drugs = list(BACKGROUND_DRUGS)
    rows, days = _draw_visits(people, rng, BACKGROUND_EVENTS_PER_YEAR)
    groups: list[EventGroup] = [(rows, days, rng.integers(len(drugs), size=len(rows)))]
    first_days = people.entry_day + rng.integers(FIRST_RECORD_DAYS, size=people.count)
    courses = [(LONG_TERM_DRUG, people.takes_long_term_drug, first_days)]
    courses += [(drug, takes_drug, first_days) for drug, takes_drug in people.takes_confounded_drug.items()]
    for condition, onset_days in zip(people.scenario.conditions, people.onset_days.T, strict=True):
        if condition.treatment:
            courses.append((condition.treatment, rng.random(people.count) < TREATED_FRACTION, onset_days))
    for drug, is_treated, start_days in courses:
        rows = np.flatnonzero(is_treated & (start_days <= people.exit_day))
        repeats, days = _draw_repeats(rng, start_days[rows], people.exit_day[rows], PRESCRIPTIONS_PER_YEAR)
        groups += [(rows, start_days[rows], len(drugs)), (rows[repeats], days, len(drugs))]
        drugs.append(drug)
    groups += _draw_condition_events(people, rng, "drug", len(drugs))
    drugs += [condition.code for condition in people.scenario.conditions]
    table, (drug_indices,) = _collect_covered_events(people, groups)
    return table.with_columns(drug=pl.Series(drugs)[drug_indices])


def generate_procedures(people: Population) -> pl.DataFrame:
    rng = people.detail_rng
    rows, days = _draw_visits(people, rng, BACKGROUND_EVENTS_PER_YEAR)
    groups: list[EventGroup] = [
        (rows, days, rng.integers(len(BACKGROUND_PROCEDURES), size=len(rows))),
        (*_draw_work_up(people, rng), len(BACKGROUND_PROCEDURES)),
        *_draw_condition_events(people, rng, "procedure", len(BACKGROUND_PROCEDURES) + 1),
    ]
    table, (code_indices,) = _collect_covered_events(people, groups)
    condition_codes = [condition.code for condition in people.scenario.conditions]
    procedures = pl.Series([*BACKGROUND_PROCEDURES, people.scenario.work_up_procedure, *condition_codes])
    return table.with_columns(procedure=procedures[code_indices])


def generate_measurements(people: Population) -> pl.DataFrame:
    """Record the blood pressure and the BMI at each check-up. The BMI has no effect."""
    rng = people.detail_rng
    rows, days = _draw_visits(people, rng, CHECK_UPS_PER_YEAR * (rng.random(people.count) < MEASURED_FRACTION))
    blood_pressures = rng.normal(people.blood_pressure[rows], BLOOD_PRESSURE_ERROR).round()
    body_mass_indices = rng.normal(rng.lognormal(np.log(26), 0.16, people.count)[rows], 0.5).round(1)
    groups: list[EventGroup] = [(rows, days, 0, blood_pressures), (rows, days, 1, body_mass_indices)]
    table, (name_indices, values) = _collect_covered_events(people, groups)
    return table.with_columns(name=pl.Series(["systolic_bp", "bmi"])[name_indices], value=values)


def _draw_condition_events(
    people: Population, rng: np.random.Generator, kind: EventKind, first_code_index: int
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield the person indices, days and code indices of the onsets of the conditions of `kind`, then of their repeats.

    Repeats are a Poisson process, except that they are regular for a condition whose effect depends on their number.
    """
    has_kind = np.array([condition.kind == kind for condition in people.scenario.conditions])
    rows, conditions = np.nonzero((people.onset_days <= people.exit_day[:, None]) & has_kind)
    onset_days = people.onset_days[rows, conditions]
    yield rows, onset_days, first_code_index + conditions
    is_regular = np.isin(conditions, list(people.refill_intervals))
    end_days = np.where(is_regular, onset_days, people.exit_day[rows])
    repeats, days = _draw_repeats(rng, onset_days, end_days, REPEAT_CLAIMS_PER_YEAR)
    yield rows[repeats], days, first_code_index + conditions[repeats]
    for index, intervals in people.refill_intervals.items():
        rows = np.flatnonzero((people.onset_days[:, index] <= people.exit_day) & has_kind[index])
        repeat_numbers = np.arange(1, DURATION_DAYS // intervals.min() + 1)
        all_days = people.onset_days[rows, index, None] + intervals[rows, None] * repeat_numbers
        positions = np.nonzero(all_days <= people.exit_day[rows, None])
        yield rows[positions[0]], all_days[positions], np.full(len(positions[0]), first_code_index + index)


def _draw_visits(
    people: Population, rng: np.random.Generator, yearly_rates: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the person index and the day of each event of a Poisson process over enrolment."""
    enrolled_days = people.exit_day - people.entry_day + 1
    rows = np.repeat(np.arange(people.count), rng.poisson(enrolled_days / DAYS_PER_YEAR * yearly_rates))
    return rows, people.entry_day[rows] + np.floor(rng.random(len(rows)) * enrolled_days[rows])


def _draw_repeats(
    rng: np.random.Generator, start_days: np.ndarray, end_days: np.ndarray, yearly_rate: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the interval index and the day of each event of a Poisson process over the given intervals."""
    durations = (end_days - start_days).clip(0)
    repeats = np.repeat(np.arange(len(durations)), rng.poisson(yearly_rate * durations / DAYS_PER_YEAR))
    return repeats, start_days[repeats] + np.ceil(rng.random(len(repeats)) * durations[repeats])


def _draw_work_up(people: Population, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    rows = people.cases[rng.random(len(people.cases)) < WORK_UP_PROBABILITY]
    return rows, people.outcome_day[rows] - rng.integers(1, WORK_UP_DAYS, len(rows))


def _collect_covered_events(people: Population, groups: Sequence[EventGroup]) -> tuple[pl.DataFrame, list[np.ndarray]]:
    """Return the person_id and date of the events during coverage, sorted by both, and their further columns."""
    rows, days, *columns = map(np.concatenate, zip(*(np.broadcast_arrays(*group) for group in groups), strict=True))
    is_in_gap = people.has_gap[rows] & (days > people.gap_start_day[rows]) & (days < people.gap_end_day[rows])
    covered = np.flatnonzero((days >= people.entry_day[rows]) & (days <= people.exit_day[rows]) & ~is_in_gap)
    order = covered[np.argsort(rows[covered] * DURATION_DAYS + days[covered].astype(int), kind="stable")]
    table = pl.DataFrame({"person_id": people.person_ids.gather(rows[order]), "date": _convert_to_dates(days[order])})
    return table, [column[order] for column in columns]


def _convert_to_dates(days: np.ndarray) -> pl.Series:
    """Convert days from `START_DATE` to dates. NaN becomes null."""
    epoch_days = days.astype(float) + (START_DATE - date(1970, 1, 1)).days
    return pl.Series(epoch_days, nan_to_null=True).cast(pl.Int32).cast(pl.Date)
