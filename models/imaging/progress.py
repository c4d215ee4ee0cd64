"""The progress callback of the imaging models."""

from collections.abc import Callable

# It is called after each step with the stage's name, the number of completed steps and the stage's total.
ProgressCallback = Callable[[str, int, int], object]


def ignore_progress(stage: str, completed_steps: int, total_steps: int) -> None:
    """Do nothing. This is the default `ProgressCallback`."""


def prefix_stages(on_progress: ProgressCallback, prefix: str) -> ProgressCallback:
    return lambda stage, completed_steps, total_steps: on_progress(f"{prefix}: {stage}", completed_steps, total_steps)
