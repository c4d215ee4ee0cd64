"""Ages and years whose meaning depends on the whole column: age codes, lower bounds, and two-digit years."""

import itertools
import re
from collections.abc import Collection

from warehouse.errors import UserError

AGE_GROUP_YEARS = 5
AGE_CODES = {str(code): f"{5 * code - 5}-{5 * code - 1}" for code in range(1, 18)} | {"18": "85+", "19": "Unknown"}
LAST_AGE_CODES = range(17, 22)  # consecutive integers that end at one of these may be codes
MIN_LOWER_BOUND_COUNT = 4
MIN_OPEN_GROUP_START = 85  # a last lower bound of this or more starts an open group
TWO_DIGIT_YEAR_PATTERN = re.compile(r"(\d\d)(?:\s*[-\u2013/_]\s*(\d\d))?")


def infer_age_coding(labels: Collection[str]) -> str:
    """Return `codes` or `starts` if `labels` are integers that look like those, and otherwise `years`."""
    if any(re.search(r"\d\D+[1-9]", label) for label in labels):
        return "years"
    ages = _parse_integers(labels)
    if ages and ages[0] <= 1 and ages[-1] in LAST_AGE_CODES and ages == list(range(ages[0], ages[-1] + 1)):
        return "codes"
    steps = {end - start for start, end in itertools.pairwise(ages) if start >= AGE_GROUP_YEARS}
    is_regular = len(ages) >= MIN_LOWER_BOUND_COUNT and steps in ({AGE_GROUP_YEARS}, {2 * AGE_GROUP_YEARS})
    return "starts" if is_regular and ages[-1] % AGE_GROUP_YEARS == 0 else "years"


def format_age_coding_question(file_name: str) -> str:
    return (
        f"The ages in {file_name} are integers that may stand for age groups. Pass --ages codes if 1 is 0-4 and 18 is "
        "85+, --ages starts if each is the first age of a group, or --ages years if they are single years of age."
    )


def decode_ages(file_name: str, labels: Collection[str], coding: str) -> dict[str, str]:
    """Return the age group for each of `labels` that is an integer under `coding`, a value of --ages."""
    ages = _parse_integers(labels)
    if coding == "years" or not ages:
        return {}
    if coding == "codes":
        groups = {int(code): group for code, group in AGE_CODES.items()}
        if unknown_codes := sorted(set(ages) - groups.keys()):
            raise UserError(
                f"{file_name} has the age code {unknown_codes[0]}, but the codes are 1 (0-4) to 18 (85+) and 19 "
                "(unknown). Replace the codes with age groups such as 40-44."
            )
    else:
        open_starts = [int(match[1]) for label in labels if (match := re.fullmatch(r"(\d+) ?\+", label))]
        groups = {start: f"{start}-{end - 1}" for start, end in itertools.pairwise(sorted([*ages, *open_starts]))}
        groups |= {start: str(start) for start in ages if start + 1 in ages}
        if not open_starts:
            last_start = ages[-1]
            is_open = len(ages) == 1 or ages[0] == 0 or last_start >= MIN_OPEN_GROUP_START
            groups[last_start] = f"{last_start}+" if is_open else f"{last_start}-{2 * last_start - ages[-2] - 1}"
    return {label: groups.get(age, label) for label in labels for age in _parse_integers([label])}


def expand_two_digit_years(file_name: str, labels: Collection[str], century: int | None) -> dict[str, str]:
    """Return four-digit years for `labels` such as 98-02 and 03-07, of which the earliest is in `century`."""
    matches = {label: match for label in labels if (match := TWO_DIGIT_YEAR_PATTERN.fullmatch(label))}
    if not matches or any(re.search(r"\d{4}", label) for label in labels):
        return {}
    starts = sorted({int(match[1]) for match in matches.values()})
    # The earliest year follows the longest gap in the cycle of 100 years.
    _, earliest = max(itertools.pairwise([starts[-1], *starts]), key=lambda pair: (pair[1] - pair[0]) % 100)
    if century is None:
        raise UserError(
            f"{file_name} has two-digit years, such as {min(matches)}. "
            f"Pass --century 1900 if the earliest is 19{earliest:02}, or --century 2000 if it is 20{earliest:02}."
        )
    expanded_labels = {}
    for label, match in matches.items():
        start = century + earliest + (int(match[1]) - earliest) % 100
        expanded_labels[label] = f"{start}-{start + (int(match[2]) - start) % 100}" if match[2] else str(start)
    return expanded_labels


def _parse_integers(labels: Collection[str]) -> list[int]:
    return sorted({int(match[1]) for label in labels if (match := re.fullmatch(r"(\d+)(\.0+)?", label))})
