"""Simulated data with known true effects, for the demo, the tests and the benchmarks."""

from pathlib import Path

from warehouse.atomic_write import write_atomically
from warehouse.files.discovery import SIMULATED_MARKER_FILE

MARKER_TEXT = "Epimart simulated the data in this directory. It describes no real person or place.\n"


def mark_as_simulated(directory: Path, *extra_lines: str) -> None:
    """Write the marker file that makes loads, runs and reports label the data in `directory` as simulated."""
    with write_atomically(directory / SIMULATED_MARKER_FILE) as temporary_path:
        temporary_path.write_text("".join([MARKER_TEXT, *extra_lines]))
