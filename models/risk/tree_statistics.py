"""Removing what an XGBoost model records about its training rows, beside what it needs to score."""

import json
from collections.abc import Mapping

from models.risk.model_files import TREES_FILE

# `sum_hessian` is proportional to a node's number of rows, and the other two give it with the leaves' values.
NODE_STATISTICS = ("sum_hessian", "loss_changes", "base_weights")


def remove_node_statistics(files: Mapping[str, bytes]) -> dict[str, bytes]:
    """Return a model's `files`, by name, with each tree node's statistics set to 0. The scores do not change."""
    if TREES_FILE not in files:
        return dict(files)
    document = json.loads(files[TREES_FILE])
    for tree in document["learner"]["gradient_booster"]["model"]["trees"]:
        tree |= {name: [0.0] * len(tree[name]) for name in NODE_STATISTICS}
    return {**files, TREES_FILE: json.dumps(document, separators=(",", ":")).encode()}
