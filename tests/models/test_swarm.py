import subprocess
import sys

import numpy as np

from models.swarm import minimize_cost


def compute_quadratic_cost(positions):
    return ((positions - [1.0, -2.0]) ** 2).sum(axis=1)


def test_swarm_finds_quadratic_minimum_deterministically():
    first, second = (minimize_cost(compute_quadratic_cost, [-5, -5], [5, 5], seed=3) for _ in range(2))
    np.testing.assert_allclose(first.position, [1, -2], atol=0.1)
    assert first.best_costs == second.best_costs == sorted(first.best_costs, reverse=True)


def test_particles_are_clipped_to_bounds():
    result = minimize_cost(compute_quadratic_cost, [2, 0], [5, 5], seed=0)
    np.testing.assert_allclose(result.position, [2, 0])


def test_swarm_stops_early_without_improvement():
    result = minimize_cost(lambda positions: np.ones(len(positions)), [0], [1], seed=0, patience=5)
    assert len(result.best_costs) == 6


def test_swarm_leaves_files_logging_and_global_generator_unchanged(tmp_path):
    script = """
import logging, numpy as np
from models.swarm import minimize_cost
np.random.seed(1); expected = np.random.rand(); np.random.seed(1)
minimize_cost(lambda p: p[:, 0], [0], [1], seed=0, generations=3)
assert np.random.rand() == expected and not logging.getLogger().handlers
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert not list(tmp_path.iterdir())
