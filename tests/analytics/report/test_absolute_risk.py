import numpy as np
import polars as pl

from analytics.report.absolute_risk import SUBGROUP_METRICS, build_subgroup_table
from analytics.report.blocks import HIDDEN
from analytics.report.suppression import SuppressionPolicy


def test_subgroup_table_and_total_disclose_no_small_count():
    policy = SuppressionPolicy()
    visible_row_count = 0
    for seed in range(60):
        rng = np.random.default_rng(seed)
        counts = np.c_[rng.choice([0, 1, 6, 10, 11, 40], 4), rng.choice([3, 11, 500, 900], 4)]
        counts[0] += 11  # the report shows no table if a total is small
        rows = [
            {"characteristic": "age", "level": f"{index}0-{index}9", "persons": sum(pair), "outcomes": pair[0]}
            | {"metric": metric, "value": 1.0, "lower": 0.5, "upper": 2.0}
            for index, pair in enumerate(counts.tolist(), 7)
            for metric in SUBGROUP_METRICS
        ]
        table = build_subgroup_table("", pl.DataFrame(rows), policy)
        assert [row[0] for row in table.rows] == ["Age 70-79", "Age 80-89", "Age 90-99", "Age 100-109"]
        hidden_mask = np.array([row[2] == HIDDEN for row in table.rows])
        assert not policy.has_small_count(counts[~hidden_mask], counts[hidden_mask].sum(axis=0))
        visible_row_count += (~hidden_mask).sum()
    assert visible_row_count > 50
