"""Resolving the names given to `--exposure` and `--adjust`, and encoding those variables for a regression."""

import difflib
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl

from analytics.risk.feature_names import match_features, parse_feature_names
from analytics.risk.members import Members
from models.risk.splines import build_spline_basis, choose_knots
from warehouse.errors import UserError
from warehouse.files.kinds import normalize_header

MAX_SUGGESTIONS = 3


@dataclass(frozen=True)
class Variable:
    """One feature, or all the levels of a categorical covariate."""

    name: str
    features: list[str]
    is_numeric: bool
    levels: list[str]  # every level of the covariate, if `features` are levels of one

    def read_values(self, members: Members) -> np.ndarray:
        """Return one column for each of `features`, with NaN in the rows of members whose value is unknown."""
        if self.is_numeric:
            return members.get_numeric_values(self.name)[:, None]
        features = self.levels or self.features
        values = members.build_events(features).event_counts.sign().toarray().astype(float)
        if len(self.levels) > 1:  # a covariate with a single level is a flag, so its absence is not a missing value
            values[~values.any(axis=1)] = np.nan
        return values[:, [features.index(feature) for feature in self.features]]


def resolve_variable(name: str, catalog: pl.DataFrame, option: str) -> Variable:
    """Find the feature or covariate `name` in `catalog`. `option` names the value in the error message."""
    all_features = catalog["feature"].sort().to_list()
    column, separator, level = name.removeprefix("covariate:").partition("=")
    spellings = [name, f"covariate:{normalize_header(column)}{separator}{level}"]
    with suppress(UserError):  # `name` is not a code
        spellings += parse_feature_names([name]) if "," not in name else []
    features = next(filter(None, (match_features(spelling, all_features) for spelling in spellings)), None)
    if not features:
        raise UserError(_format_unknown_name_message(name, all_features, option))
    covariate, has_level, _ = features[0].partition("=")
    levels = match_features(covariate, all_features) if has_level and covariate.startswith("covariate:") else []
    is_numeric = catalog.filter(feature=features[0])["is_numeric"].item()
    return Variable(covariate if len(features) > 1 else features[0], features, is_numeric, levels)


def encode_adjustment(values: np.ndarray, case_count: int, is_linear: bool) -> np.ndarray:
    """Return the regression columns of a variable's `values`, and an indicator of the members who have no value."""
    missing_mask = np.isnan(values[:, 0])
    known_values = values[~missing_mask]
    if not is_linear and values.shape[1] == 1 and len(known_values):
        known_values = build_spline_basis(known_values[:, 0], choose_knots(known_values[:, 0], case_count))
    columns = np.zeros((len(values), known_values.shape[1]))
    columns[~missing_mask] = known_values
    return np.column_stack([columns, missing_mask])


def _format_unknown_name_message(name: str, features: list[str], option: str) -> str:
    suggestions = [each for each in features if each.partition(":")[2].casefold() == name.split(":")[-1].casefold()]
    if not suggestions and not any(map(str.isdigit, name)):  # codes that are spelt alike are unrelated
        suggestions = difflib.get_close_matches(name, features, MAX_SUGGESTIONS)
    message = f"{option} {name}: the cohort has no such feature."
    if suggestions:
        message += f" Did you mean {' or '.join(suggestions)}?"
    if (":" not in name and not name[-1:].isdigit()) or name.startswith("covariate:"):
        message += " To use a column of persons, add it to the setting `covariates` and run `analytics build`."
    elif not suggestions:
        message += " The codes of the outcome and of earlier disease are never features."
    return f"{message} marts.feature_catalog lists the features."
