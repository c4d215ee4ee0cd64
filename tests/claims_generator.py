"""Seeded random claims near the boundaries of the cohort's rules, and functions to write and compare them."""

import csv
import random
from dataclasses import dataclass, field
from datetime import date, timedelta
from itertools import groupby

from warehouse.settings import PRESETS

HEADERS = {
    "persons": ["person_id", "sex", "birth_date", "enrolled_from", "enrolled_to", "death_date"],
    "diagnoses": ["person_id", "date", "code", "setting"],
    "registry": ["person_id", "date", "site"],
}
EXTENDED_HEADERS = HEADERS | {
    "persons": [*HEADERS["persons"], "observable", "Region", "smoking", "income"],
    "registry": [*HEADERS["registry"], "behaviour", "histology"],
    "prescriptions": ["person_id", "date", "drug"],
    "procedures": ["person_id", "date", "procedure"],
    "measurements": ["person_id", "date", "name", "value"],
}
CODES = ["486", "496", "250.00", "401.9", "011.90", "038.9", "V15.82", "E880.9", "786.2", "173.9", "231.2"]
CANCERS = ["162.0", "153.9", "V10.11", "V10.21"]
EXTENDED_CODES = ["J44.9", "305.1", "435.9", "250.40", "428.0", "571.5", "572.3"]
STROKES = ["434.91", "436", "I63.9"]
EARLIER_STROKES = ["438.20", "V12.54", "I69.30"]
STROKE_SETTINGS = {"outcome_icd9": "433-434,436", "min_age": 55, "max_age": 75}
# Designs for `generate_extended_claims`, whose names and values include characters that SQL and Jinja treat specially.
EXTENDED_SETTINGS = {
    "code_lists": {"lung's {{ list }}": {"icd9": ["496", "486"], "drug": "R03B"}, "biopsy": {"procedure": "31628"}},
    "cohorts": {
        "long_lag": {"lag_days": 730},
        "stroke": STROKE_SETTINGS,
        "stroke_long_lag": STROKE_SETTINGS | {"lag_days": 730},
        "Ann's \\ {{ cohort }}": {
            "outcome": "stroke",
            "confirmation_window_days": 30,
            "required_code_lists": "lung's {{ list }}",
            "excluded_code_lists": "biopsy",
            "match_on": "region",
            "covariates": ["smoking", "Income"],
            "history_settings": "inpatient",
            "controls_per_case": 2,
        },
        "other_seed": {"controls_per_case": 7, "lookback_years": 4, "seed": 5, "test_fraction": 0.3},
        "paper": PRESETS["paper"],
    },
}


@dataclass
class Claims:
    persons: list[tuple]
    diagnoses: list[tuple]
    registry: list[tuple]
    prescriptions: list[tuple] = field(default_factory=list)
    procedures: list[tuple] = field(default_factory=list)
    measurements: list[tuple] = field(default_factory=list)
    headers: dict = field(default_factory=HEADERS.copy)

    def get_tables(self):
        return {name: getattr(self, name) for name in self.headers if getattr(self, name)}

    def write(self, directory):
        for name, rows in self.get_tables().items():
            write_csv(directory / f"{name}.csv", self.headers[name], rows)
        return directory


def write_csv(path, header, rows, **dialect):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows([header, *rows])
    return path


def generate_claims(seed, person_count=900, registry=True, whole_years=False):
    """Days fall on a coarse grid, give or take one, so that ties and near misses are common."""
    rng = random.Random(seed)

    def draw_date():
        return date(1998, 1, 1) + timedelta(rng.randrange(0, 5400, 30) + rng.choice([-1, 0, 0, 1]))

    claims = Claims([], [], [])
    for person_index in range(person_count):
        person, sex = f"P{person_index:05}", rng.choice("MF")
        birth_date = date(rng.choice([1940] * 12 + [1950] * 4 + list(range(1920, 1926))), 7, 1)
        death_date, start = draw_date() if rng.random() < 0.15 else None, draw_date() - timedelta(2000)
        for _ in range(rng.choice([1, 1, 2, 3])):
            end = start + timedelta(rng.choice([200, 364, 365, 366, 1500, 5000]))
            if whole_years:
                start, end = date(start.year, 1, 1), date(end.year, 12, 31)
            claims.persons.append((person, sex, birth_date, start, end, death_date))
            start = end + timedelta(rng.choice([-100, 1, 2, 32, 33, 400]))
        index_date = draw_date()
        visits = [(draw_date(), rng.choice(CODES)) for _ in range(rng.randrange(6))]
        visits += [(index_date - timedelta(rng.choice([0, 1, 90, 91, 365, 366, 3652, 3653])), rng.choice(CODES))]
        if rng.random() < 0.1:
            visits.append((index_date - timedelta(rng.choice([-50, 0, 1, 90, 91, 900])), rng.choice(CANCERS)))
        if rng.random() < 0.3:
            visits += [(index_date, "162.9"), (index_date + timedelta(rng.choice([0, 29, 30, 200])), "162.3")]
            if registry:
                claims.registry.append((person, index_date + timedelta(rng.choice([0, 0, 90, 91])), "C341"))
        if registry and rng.random() < 0.05:
            claims.registry.append((person, index_date + timedelta(rng.choice([-1, 0, 1])), "C189"))
        claims.diagnoses += [(person, *visit, rng.choice(["inpatient"] + ["outpatient"] * 4)) for visit in visits]
    return claims


def generate_extended_claims(seed, person_count=900):
    """Add the other kinds of event, columns of persons, unobservable spells, tumour types, and strokes.

    A third of the people who have a stroke get a code of an earlier one, on either side of the index date.
    """
    base, rng = generate_claims(seed, person_count), random.Random(seed)
    claims = Claims([], base.diagnoses, [], headers=EXTENDED_HEADERS)

    def draw_date():
        return date(1998, 1, 1) + timedelta(rng.randrange(0, 5400, 30) + rng.choice([-1, 0, 0, 1]))

    for person, rows in groupby(base.persons, key=lambda row: row[0]):
        spells = list(rows)
        _, sex, birth_date, _, _, death_date = spells[0]
        if birth_date.year == 1940:
            birth_date = rng.choice([date(1940, 2, 29), date(1940, 7, 1), date(1940, 12, 31), date(1932, 2, 29)])
        attributes = rng.choice(["north", "south", None]), rng.choice(["never", "it's 'current'"]), rng.randrange(9) / 2
        periods = [(start, end, "true") for *_, start, end, _ in spells]
        for start in (draw_date() for _ in range(rng.choice([0] * 8 + [1, 3]))):
            periods.append((start, start + timedelta(rng.choice([0, 20, 400])), "false"))
        claims.persons += [
            (person, sex, birth_date, start, end, death_date, flag, *attributes) for start, end, flag in periods
        ]
        visits = [(draw_date(), rng.choice(EXTENDED_CODES)) for _ in range(rng.randrange(5))]
        if rng.random() < 0.45:
            day = draw_date()
            gaps = [0, *rng.sample([0, 29, 30, 365, 366, 2000], 2)]
            visits += [(day + timedelta(gap), rng.choice(STROKES)) for gap in gaps]
            if rng.random() < 1 / 3:
                visits.append((day - timedelta(rng.choice([-1, 0, 1, 400, 900])), rng.choice(EARLIER_STROKES)))
        claims.diagnoses += [(person, *visit, rng.choice(["inpatient"] + ["outpatient"] * 4)) for visit in visits]
        for _ in range(rng.randrange(4)):
            day = draw_date()
            claims.prescriptions.append((person, draw_date(), rng.choice(["R03BB04", "R03AC02", "00002323330"])))
            claims.procedures.append((person, draw_date(), rng.choice(["31628", "99213"])))
            claims.measurements += [
                (person, day, "bmi", rng.randrange(180, 400) / 10) for _ in range(rng.choice([1, 2]))
            ]
    morphologies = [(3, 8140)] * 6 + [(None, None), (2, 8140), (3, 9699)]
    claims.registry += [(*row, *rng.choice(morphologies)) for row in base.registry]
    claims.registry += [(row[0], draw_date(), "C443", 3, rng.choice([8090, 8720])) for row in base.persons[::25]]
    claims.registry.append((base.persons[0][0], date(2020, 5, 5), "C189", 3, 8140))  # a stray date
    return claims


def read_cohort_tables(study, schema="marts"):
    tables = ("cohort", "cohort_history", "cohort_attrition")
    return {name: study.sql(f"from {schema}.{name} order by all").rows() for name in tables}
