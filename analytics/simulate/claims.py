"""Simulated claims in the `simple` layout, with known true effects.

The hazard of the outcome rises with age, is higher in men, and is multiplied by a planted ratio from 90 days after
the first claim of each of the world's conditions. Smoking, earlier disease, a long-term drug and the blood pressure
have constant hazard ratios. The background codes have no effect, and neither do the treatments of the conditions or
the work-up codes that cluster in the weeks before a diagnosis.
"""

import hashlib
import json
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from analytics.simulate import MARKER_TEXT, claims_tables, mark_as_simulated
from analytics.simulate.claims_population import Population
from analytics.simulate.claims_worlds import build_world, scale_incidence
from warehouse.atomic_write import write_atomically
from warehouse.errors import UserError
from warehouse.files.discovery import SIMULATED_MARKER_FILE
from warehouse.outcomes import DEFAULT_OUTCOME

MAX_PERSONS = 20_000_000
PERSON_BATCH_SIZE = 50_000
TRUTH_FILE = "truth.json"
TABLE_FUNCTIONS = {
    "persons.csv": claims_tables.build_persons,
    "diagnoses.csv": claims_tables.generate_diagnoses,
    "registry.csv": claims_tables.build_registry,
    "prescriptions.csv": claims_tables.generate_prescriptions,
    "procedures.csv": claims_tables.generate_procedures,
    "measurements.csv": claims_tables.generate_measurements,
}


def simulate_claims(
    output_directory: Path,
    persons: int,
    seed: int,
    effects: bool = True,
    on_batch: Callable[[int], object] | None = None,
    outcome: str = DEFAULT_OUTCOME,
    world: str = "strong",
    incidence_ratio: float = 1.0,
) -> None:
    """Write the files of `TABLE_FUNCTIONS` and truth.json. `on_batch` receives each batch's person count."""
    if not 1 <= persons <= MAX_PERSONS or seed < 0:
        raise UserError(f"--persons must be from 1 to {MAX_PERSONS:,}, and --seed cannot be negative.")
    scenario = scale_incidence(build_world(outcome, world), incidence_ratio)
    if not effects:
        scenario = scenario.remove_effects()
    file_names = [*TABLE_FUNCTIONS, TRUTH_FILE]
    existing_checksums = _validate_existing_files(output_directory, file_names)
    with ExitStack() as stack:
        temporary_paths = {name: stack.enter_context(write_atomically(output_directory / name)) for name in file_names}
        for first_id in range(0, persons, PERSON_BATCH_SIZE):
            people = Population(scenario, seed, first_id, min(PERSON_BATCH_SIZE, persons - first_id))
            for name, build_table in TABLE_FUNCTIONS.items():
                with temporary_paths[name].open("ab" if first_id else "wb") as file:
                    build_table(people).write_csv(file, include_header=first_id == 0)
            if on_batch:
                on_batch(people.count)
        truth = {"simulated": True, "persons": persons, "seed": seed, "incidence_ratio": incidence_ratio}
        truth |= scenario.describe_truth()
        temporary_paths[TRUTH_FILE].write_text(json.dumps(truth, indent=2) + "\n")
        # The marker precedes the renames and lists both versions, so it is right wherever the process is killed.
        new_checksums = [_format_checksum(path, name) for name, path in temporary_paths.items()]
        checksums = dict.fromkeys([*existing_checksums, *new_checksums])
        mark_as_simulated(output_directory, "\nIt may replace files with these SHA-256 checksums:\n\n", *checksums)


def _validate_existing_files(output_directory: Path, file_names: list[str]) -> list[str]:
    """Return the checksums of the existing `file_names`. Raise `UserError` for one that the marker does not list."""
    if output_directory.is_file():
        raise UserError(f"{output_directory} is a file. Name a new directory.")
    marker_path = output_directory / SIMULATED_MARKER_FILE
    marker_text = marker_path.read_text(errors="replace") if marker_path.exists() else MARKER_TEXT
    paths = [output_directory / name for name in file_names]
    checksums = {path: _format_checksum(path, path.name) for path in paths if path.exists()}
    foreign_paths = [path for path, checksum in checksums.items() if checksum not in marker_text]
    if not marker_text.startswith(MARKER_TEXT):
        foreign_paths.append(marker_path)
    if foreign_paths:
        raise UserError(
            f"{foreign_paths[0]} would be overwritten, and it is not simulated, or has changed since this version of "
            "Epimart wrote it. Name a new directory."
        )
    return list(checksums.values())


def _format_checksum(path: Path, file_name: str) -> str:
    with path.open("rb") as file:
        return f"    {hashlib.file_digest(file, 'sha256').hexdigest()}  {file_name}\n"
