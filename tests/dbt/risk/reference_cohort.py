"""A reference implementation of the cohort and its features in plain Python, to which the dbt marts are compared.

It classifies only the codes of `generate_extended_claims`, from lists of its own, and shares no code with Epimart.
"""

import calendar
import hashlib
import math
from collections import Counter, defaultdict
from datetime import date, timedelta
from fractions import Fraction
from functools import cache
from itertools import accumulate

ICD9_BY_ICD10 = {"J44.9": "496", "I63.9": "434.91", "I69.30": "438.9"}
LUNG_CANCER_CODES = {"162.3", "162.9"}
OTHER_CANCER_CODES = {"162.0", "153.9", "V10.11", "V10.21"}
PAPER_CANCER_CODES = {"162.0", "153.9", "173.9"}
STROKE_CODES = {"434.91", "436"}
EARLIER_STROKE_CODES = {"438.20", "438.9", "V12.54"}
# The condition and weight of each code that the Charlson index counts.
CHARLSON_CONDITIONS = {
    **dict.fromkeys(["162.0", "162.3", "162.9", "153.9"], ("cancer", 2)),
    **dict.fromkeys(["434.91", "435.9", "436", "438.20", "438.9"], ("cerebrovascular", 1)),
    "496": ("pulmonary", 1),
    "428.0": ("heart failure", 1),
    "250.00": ("diabetes", 1),
    "250.40": ("diabetes", 2),
    "571.5": ("liver", 1),
    "572.3": ("liver", 3),
}


def find_dense_period(days):
    """Return the period around the middle half of `days` whose count most exceeds a tenth of that half's rate."""
    counts = Counter(days)
    distinct_days = sorted(counts)
    counts_through = dict(zip(distinct_days, accumulate(map(counts.get, distinct_days)), strict=True))
    middle = [
        day
        for day in distinct_days
        if counts_through[day] >= len(days) / 4 and counts_through[day] - counts[day] <= len(days) * 3 / 4
    ]
    threshold = Fraction(len(days), 2 * ((middle[-1] - middle[0]).days + 1)) / 10

    def compute_excess(first, last):
        return counts_through[last] - counts_through[first] + counts[first] - threshold * (last - first).days

    return (
        max((day for day in distinct_days if day <= middle[0]), key=lambda day: compute_excess(day, middle[0])),
        max((day for day in distinct_days[::-1] if day >= middle[-1]), key=lambda day: compute_excess(middle[-1], day)),
    )


def list_icd_levels(code):
    category, _, subcode = code.partition(".")
    return [category, *(f"{category}.{subcode[:length]}" for length in range(1, len(subcode) + 1))]


class ReferenceCohort:
    def __init__(self, claims, settings):
        self.settings = settings
        self.is_cancer = not (settings.outcome or settings.outcome_icd9)
        self.is_paper = settings.prior_cancer_codes is not None
        self.last_day = settings.data_through or date.max
        self.people = {}
        self.events = defaultdict(list)  # (day, kind, code, care setting, value)
        self.tumours = defaultdict(list)
        self.spells = self._merge_spells(claims.persons)
        for person, sex, birth_date, _, _, death_date, _, region, smoking, income in claims.persons:
            self.people[person] = {"sex": sex, "birth_date": birth_date, "death_date": death_date or date.max}
            self.people[person] |= {"region": region, "smoking": smoking, "income": income}
        events = [(person, day, "diagnosis", code, setting, None) for person, day, code, setting in claims.diagnoses]
        events += [(person, day, "drug", code, None, None) for person, day, code in claims.prescriptions]
        events += [(person, day, "procedure", code, "outpatient", None) for person, day, code in claims.procedures]
        events += [(person, day, "measurement", name, None, value) for person, day, name, value in claims.measurements]
        for person, *event in events:
            if event[0] <= self.last_day:
                self.events[person].append(event)
        for person, day, site, behaviour, histology in claims.registry:
            is_basal_cell_cancer = (site, histology) == ("C443", 8090)
            if self.is_cancer and day <= self.last_day and behaviour != 2 and not is_basal_cell_cancer:
                self.tumours[person].append((day, site == "C341" and histology != 9699))
        self.claims_period = find_dense_period([row[1] for row in claims.diagnoses if row[1] <= self.last_day])
        first, last = find_dense_period([row[1] for row in claims.registry if row[1] <= self.last_day])
        month_end = last.replace(day=calendar.monthrange(last.year, last.month)[1])
        self.registry_period = first.replace(day=1), min(month_end, self.last_day)
        self.find_disease_free_end = cache(self.find_disease_free_end)
        self.outcomes = {person: self.find_outcome_date(person) for person in self.people}
        self.strata = {
            person: (row["sex"], row["birth_date"].year, self.assign_split(person), *map(row.get, settings.match_on))
            for person, row in self.people.items()
        }

    def _merge_spells(self, rows):
        spells = defaultdict(list)
        sorted_rows = sorted((row[0], row[3], row[4], row[6]) for row in rows if row[3] <= self.last_day)
        for person, start, end, _ in filter(lambda row: row[3] == "true", sorted_rows):
            if spells[person] and (start - spells[person][-1][1]).days - 1 <= self.settings.enrolment_gap_days:
                spells[person][-1][1] = max(spells[person][-1][1], end)
            else:
                spells[person].append([start, end])
        for person, start, end, _ in filter(lambda row: row[3] == "false", sorted_rows):
            parts = [(first, min(last, start - timedelta(1))) for first, last in spells[person]]
            parts += [(max(first, end + timedelta(1)), last) for first, last in spells[person]]
            spells[person] = [(first, last) for first, last in parts if first <= last]
        return spells

    def assign_split(self, person):
        share = int(hashlib.md5(f"{self.settings.seed}:split:{person}".encode()).hexdigest()[:13], 16) / 2**52
        if share < self.settings.test_fraction:
            return "test"
        return "validation" if share < self.settings.test_fraction + self.settings.validation_fraction else "train"

    def find_claims(self, person, codes):
        return [
            (day, setting)
            for day, kind, code, setting, _ in self.events[person]
            if kind == "diagnosis" and ICD9_BY_ICD10.get(code, code) in codes
        ]

    def find_confirmed_date(self, person):
        claims = self.find_claims(person, LUNG_CANCER_CODES if self.is_cancer else STROKE_CODES)
        confirmed_days = [
            day
            for day, _ in claims
            for later_day, setting in claims
            if (0 if setting == "inpatient" else 30) <= (later_day - day).days <= self.settings.confirmation_window_days
        ]
        return min(confirmed_days, default=None)

    def find_outcome_date(self, person):
        if self.is_cancer:
            return min((day for day, is_outcome in self.tumours[person] if is_outcome), default=None)
        return self.find_confirmed_date(person)

    def find_disease_free_end(self, person):
        """Return the last day on which `person` has no earlier disease, or `date.max`."""
        days = [day for day, _ in self.tumours[person]]
        if not self.is_cancer:
            days += [day for day, _ in self.find_claims(person, EARLIER_STROKE_CODES)]
        elif self.is_paper:
            days += [day for day, _ in self.find_claims(person, PAPER_CANCER_CODES)]
        else:
            claimed_days = [day for day, _ in self.find_claims(person, OTHER_CANCER_CODES)]
            days += [day + timedelta(90) for day in [*claimed_days, self.find_confirmed_date(person)] if day]
        return min(days, default=date.max)

    def find_lists(self, kind, code):
        """Return the names of the code lists that hold `code`."""
        code = ICD9_BY_ICD10.get(code, code)
        return [
            name
            for name, codes in self.settings.code_lists.items()
            if code.startswith(tuple(codes.get("icd9" if kind == "diagnosis" else kind, [])))
        ]

    def compute_age(self, person, day):
        birth_date = self.people[person]["birth_date"]
        return day.year - birth_date.year - ((day.month, day.day) < (birth_date.month, birth_date.day))

    def is_eligible(self, person, day):
        settings = self.settings
        first_day, last_day = self.registry_period if self.is_cancer else self.claims_period
        washout_start = day - timedelta(settings.washout_days)
        if not (
            first_day <= day <= min(last_day, self.people[person]["death_date"], self.find_disease_free_end(person))
            and any(start <= washout_start and day <= end for start, end in self.spells[person])
            and (not settings.washout_days or self.claims_period[0] <= washout_start)
            and (settings.min_age or 0) <= self.compute_age(person, day) <= (settings.max_age or 150)
        ):
            return False
        lists = {name for event in self.events[person] if event[0] < day for name in self.find_lists(*event[1:3])}
        return lists.issuperset(settings.required_code_lists) and lists.isdisjoint(settings.excluded_code_lists)

    def is_at_risk(self, person, day):
        return (self.outcomes[person] or date.max) > day and self.is_eligible(person, day)

    def find_cases(self):
        first = self.settings.cases_from or date.min
        last = self.settings.cases_to or date.max
        return {
            person: day
            for person, day in self.outcomes.items()
            if day and first <= day <= last and self.is_eligible(person, day)
        }

    def find_risk_set(self, case):
        candidates = [person for person, stratum in self.strata.items() if stratum == self.strata[case]]
        if self.settings.control_pool == "never_case":
            candidates = [person for person in candidates if self.find_disease_free_end(person) == date.max]
        return {person for person in candidates if self.is_at_risk(person, self.outcomes[case])}

    def is_usable(self, kind, code, setting):
        if self.is_cancer:
            excluded_codes = LUNG_CANCER_CODES | OTHER_CANCER_CODES | {"173.9", "231.2"}
        else:
            excluded_codes = STROKE_CODES | EARLIER_STROKE_CODES
        is_excluded = kind == "diagnosis" and ICD9_BY_ICD10.get(code, code) in excluded_codes
        return setting in (None, *self.settings.history_settings) and not is_excluded

    def list_code_features(self, kind, code):
        features = [f"list:{name}" for name in self.find_lists(kind, code)]
        if kind == "diagnosis":
            features += [f"icd9:{level}" for level in list_icd_levels(ICD9_BY_ICD10.get(code, code))]
            features += [f"icd10:{level}" for level in list_icd_levels(code) if code in ICD9_BY_ICD10]
        elif kind == "drug" and code[0].isalpha():
            features += [f"drug:{code[:length]}" for length in (3, 4, 5, 7)]
        elif kind != "measurement":
            features.append(f"{kind}:{code}")
        return features

    def compute_features(self, person, index_date):
        """Return (value, years_before) by feature."""
        settings = self.settings
        events = [
            event
            for event in self.events[person]
            if settings.lag_days < (index_date - event[0]).days <= settings.lookback_years * 365.25
            and self.is_usable(*event[1:4])
        ]
        features, weights = {}, Counter()
        for day, kind, code, _, _ in sorted(events, key=lambda event: event[0], reverse=True):
            years_before = math.ceil((index_date - day).days / 365.25)
            features |= dict.fromkeys(self.list_code_features(kind, code), (1, years_before))
            condition, weight = CHARLSON_CONDITIONS.get(ICD9_BY_ICD10.get(code, code), (None, 0))
            weights[condition] = max(weights[condition], weight)
        measurements = [(day, value) for day, kind, _, _, value in events if kind == "measurement"]
        values = {
            "score:charlson": weights.total(),
            "care:visits": len({day for day, _, _, setting, _ in events if setting}),
            "care:inpatient_days": len({day for day, _, _, setting, _ in events if setting == "inpatient"}),
            "measurement:bmi": max(measurements, default=(None, None))[1],
        }
        features |= {name: (value, None) for name, value in values.items() if value}
        if settings.covariates:
            features[f"covariate:smoking={self.people[person]['smoking']}"] = (1, None)
            features["covariate:income"] = (self.people[person]["income"], None)
        return features

    def compute_observed_years(self, person, index_date):
        end = index_date.toordinal()
        start = end - self.settings.lookback_years * 365.25
        spells = [(first.toordinal(), last.toordinal() + 1) for first, last in self.spells[person]]
        return sum(max(0, min(end, last) - max(start, first)) for first, last in spells) / 365.25
