"""Progress on standard error: a bar in a terminal or a notebook, and periodic lines in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn

FIRST_LOG_DELAY_SECONDS = 2
LOG_INTERVAL_SECONDS = 20


@contextmanager
def track_progress(description: str, total: int | None = None, completed: int = 0) -> Iterator[Callable[..., None]]:
    """Yield a callback that advances the progress by a number of steps, 1 by default.

    `completed` is the number of the `total` steps that an earlier, interrupted command has done.
    """
    console = Console(stderr=True, markup=False, highlight=False)
    is_interactive = console.is_terminal or console.is_jupyter
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn(), TimeRemainingColumn())
    bar = Progress(*columns, console=console, transient=True, disable=not is_interactive, speed_estimate_period=600)
    task = bar.add_task(description, total=total, completed=completed)
    start_time = time.monotonic()
    next_log_time = start_time + FIRST_LOG_DELAY_SECONDS
    step_count = 0

    def advance_progress(increment: int = 1) -> None:
        nonlocal step_count, next_log_time
        bar.advance(task, increment)
        step_count += increment
        now = time.monotonic()
        if not is_interactive and total and step_count and now >= next_log_time:
            remaining_steps = max(0, total - completed - step_count)
            remaining_time = timedelta(seconds=round((now - start_time) / step_count * remaining_steps))
            console.print(f"{description}: {completed + step_count:,} of {total:,}, about {remaining_time} left")
            next_log_time = now + LOG_INTERVAL_SECONDS

    with bar:
        yield advance_progress
