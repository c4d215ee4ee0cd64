import numpy as np
import polars as pl
import pytest
from sklearn import metrics

from analytics.burden.scoring import SCORE_NAMES, score_panels
from warehouse.results.burden import SUBJECT_COLUMNS


def score_one_panel(ages, observed, value, half_width):
    labels = dict.fromkeys(("panel", "panel_id", "model", "sex", *SUBJECT_COLUMNS), "label")
    columns = {"age": ages, "observed": observed, "value": value, "year": range(len(ages))}
    rows = pl.DataFrame({**labels, **columns, "lower": value - half_width, "upper": value + half_width})
    return score_panels(rows, rows, "test").select(SCORE_NAMES).row(0, named=True)


def test_scores_match_scikit_learn_without_series_that_are_always_zero():
    observed, value = np.array([[3, 0, 2, 7], [2.5, 1, 2, 8]])
    actual = score_one_panel(["<5", *["5-9"] * 4], np.append(0, observed), np.append(100, value), 0.6)
    assert actual == pytest.approx(
        {
            "mse": metrics.mean_squared_error(observed, value),
            "r2": metrics.r2_score(observed, value),
            "mae": metrics.mean_absolute_error(observed, value),
            "nrmse": metrics.root_mean_squared_error(observed, value) / 7,
            "mape": 100 * metrics.mean_absolute_percentage_error(observed[observed > 0], value[observed > 0]),
            "coverage": 0.5,
        }
    )


def test_undefined_scores_are_null():
    actual = score_one_panel(["<5"] * 2, np.ones(2), np.full(2, 2.0), np.nan)
    assert actual == {"mse": 1, "r2": None, "mae": 1, "nrmse": None, "mape": 100, "coverage": None}
