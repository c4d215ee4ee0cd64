"""Progress bars for work that has several stages, each with its own number of steps."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from analytics.progress import track_progress
from models.imaging.progress import ProgressCallback


@contextmanager
def track_stages() -> Iterator[ProgressCallback]:
    """Yield a callback that starts a new progress bar at the first step of each stage."""
    with ExitStack() as current_bar:
        advance_bar: Callable[[], None]

        def report_progress(stage: str, completed_steps: int, total_steps: int) -> None:
            nonlocal advance_bar
            if completed_steps == 1:
                current_bar.close()
                advance_bar = current_bar.enter_context(track_progress(stage, total_steps))
            advance_bar()

        yield report_progress
