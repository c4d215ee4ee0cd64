"""Particle swarm optimisation. This is the only module that imports pyswarms."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class SwarmResult:
    position: np.ndarray
    cost: float
    best_costs: list[float]  # the best so far, after each generation
    mean_costs: list[float]  # the mean over each generation's particles


def minimize_cost(
    cost: Callable[[np.ndarray], np.ndarray],
    lower: np.ndarray,
    upper: np.ndarray,
    *,
    seed: int,
    particles: int = 10,
    generations: int = 50,
    inertia: tuple[float, float] = (0.9, 0.5),
    attraction: float = 2.0,
    patience: int | None = None,
    tolerance: float = 1e-3,
    start: np.ndarray | None = None,
    on_generation: Callable[[], object] | None = None,
) -> SwarmResult:
    """Search the box from `lower` to `upper` with a global-best swarm.

    `cost` scores a whole generation at once, one row per particle. Inertia falls linearly. The search ends early
    once `patience` generations in a row improve the best cost by less than the fraction `tolerance` of it.
    The rows of `start`, if given, replace the first random particles.
    """
    rng = np.random.default_rng(seed)
    lower, upper = np.asarray(lower, float), np.asarray(upper, float)
    max_velocity = (upper - lower) / 2
    position = rng.uniform(lower, upper, (particles, len(lower)))
    if start is not None:
        position[: len(np.atleast_2d(start))] = start
    with _isolate_global_state(rng):
        from pyswarms import backend
        from pyswarms.backend.handlers import BoundaryHandler, VelocityHandler
        from pyswarms.backend.topology import Star

        topology, boundary_handler, velocity_handler = Star(), BoundaryHandler("nearest"), VelocityHandler("unmodified")
        swarm = backend.Swarm(position=position, velocity=rng.uniform(-0.2, 0.2, position.shape) * max_velocity)
    swarm.pbest_cost = np.full(particles, np.inf)
    best_costs: list[float] = []
    mean_costs: list[float] = []
    stalled_generations = 0
    for weight in np.linspace(*inertia, generations):
        costs = np.asarray(cost(swarm.position), float)
        is_finite = np.isfinite(costs)
        swarm.current_cost = np.where(is_finite, costs, np.finfo(float).max)  # a fit that diverged is never the best
        swarm.pbest_pos, swarm.pbest_cost = backend.compute_pbest(swarm)
        swarm.best_pos, swarm.best_cost = topology.compute_gbest(swarm)
        has_improved = not best_costs or best_costs[-1] - swarm.best_cost > tolerance * abs(best_costs[-1])
        stalled_generations = 0 if has_improved else stalled_generations + 1
        best_costs.append(float(swarm.best_cost))
        mean_costs.append(float(costs[is_finite].mean()) if is_finite.any() else np.nan)
        if on_generation:
            on_generation()
        if stalled_generations == patience:
            break
        swarm.options = {"w": weight, "c1": attraction, "c2": attraction}
        with _isolate_global_state(rng):
            swarm.velocity = topology.compute_velocity(swarm, (-max_velocity, max_velocity), velocity_handler)
            swarm.position = topology.compute_position(swarm, (lower, upper), boundary_handler)
    return SwarmResult(swarm.best_pos.copy(), best_costs[-1], best_costs, mean_costs)


@contextmanager
def _isolate_global_state(rng: np.random.Generator) -> Iterator[None]:
    """Seed NumPy's global generator from `rng` and set LOG_CFG, which pyswarms reads. Restore both afterwards."""
    state, log_config = np.random.get_state(), os.environ.get("LOG_CFG")
    np.random.seed(rng.integers(2**32))
    os.environ["LOG_CFG"] = str(Path(__file__).with_name("pyswarms_logging.yml"))
    try:
        yield
    finally:
        np.random.set_state(state)
        del os.environ["LOG_CFG"]
        if log_config is not None:
            os.environ["LOG_CFG"] = log_config
