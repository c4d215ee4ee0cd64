"""Scoring people with the true model of simulated claims, which bounds what a fitted model can achieve."""

from typing import Any

import numpy as np
import polars as pl


def compute_true_scores(truth: dict[str, Any], features: pl.DataFrame, row_count: int) -> np.ndarray:
    """Return each person's log hazard ratio under `truth`, the contents of truth.json.

    `features` has the columns of `marts.features`, and `row`, which numbers the people from 0.
    """
    scores = np.zeros(row_count)
    entries_by_feature = features.partition_by("feature", as_dict=True)
    for term in truth["true_model"]:
        values = np.ones(len(scores))
        for feature in term["features"]:
            entries = entries_by_feature.get((feature,), features.clear())
            if "max_years_before" in term:
                entries = entries.filter(pl.col("years_before") <= term["max_years_before"])
            if "min_event_count" in term:
                entries = entries.filter(pl.col("event_count") >= term["min_event_count"])
            feature_values = np.zeros(len(scores))
            feature_values[entries["row"].to_numpy()] = entries["value"].to_numpy() - term.get("reference_value", 0)
            values *= feature_values
        scores += np.log(term["hazard_ratio"]) * values
    return scores
