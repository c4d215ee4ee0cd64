"""`analytics demo`: all three subjects on simulated data, from files to the report."""

import shlex
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from analytics.progress import track_progress
from analytics.run_history import read_runs
from analytics.simulate.claims import simulate_claims
from analytics.simulate.gbd import simulate_gbd
from analytics.simulate.images import simulate_images
from analytics.summary import Summary
from warehouse.creation import create_study
from warehouse.errors import UserError
from warehouse.study_directory import StudyDirectory, is_study

MARKER_FILE = ".demo"
OUTPUT_NAMES = ("dbt_project.yml", "profiles.yml", "warehouse.duckdb", "simulated", "report.html")
PERSON_COUNT = 50_000
PATIENT_COUNT = 300
FORECAST_YEARS = 29  # from 2021 to 2050
IMAGE_DATASET = "simulated-scans"
IMAGE_EPOCHS = 6
REPORT_TITLE = "Lung cancer in a simulated country"
EXAMPLE_QUERIES = (
    "select icd9, title, odds_ratio, lower, upper from factors where selected",
    "select model, value, lower, upper from metrics where split = 'test' and metric = 'auroc'",
    "select exposure, adjusted, odds_ratio, lower, upper from associations",
    "select sex, scenario, value, lower, upper from forecast_scenarios where year = 2050",
    "select person_id, risk from absolute_risks order by risk desc limit 5",
    "select label, predicted, count(*) from image_predictions where split = 'test' group by all",
)


@dataclass(frozen=True)
class DemoSteps:
    loaders: Mapping[str, Callable[..., object]]  # by source; each takes the paths of the simulated files
    build: Callable[[], object]
    trainers: Mapping[str, Callable[[], object]]  # by the model name that the run records
    report: Callable[[], object]


def create_demo_study(directory: Path) -> Path:
    """Create the study unless an earlier demo did. A directory that holds the user's own work is refused."""
    remedy = "Name a new directory, as in `analytics demo first-look`."
    if not (directory / MARKER_FILE).exists():
        if directory.is_file() or any((directory / name).exists() for name in OUTPUT_NAMES):
            raise UserError(f"{directory} holds work that is not a demo's, and is left as it is. {remedy}")
        directory.mkdir(parents=True, exist_ok=True)
        (directory / MARKER_FILE).write_text("`analytics demo` created this study, and may write to it again.\n")
    if not is_study(directory):
        create_study(directory, "default", {})
    if StudyDirectory(directory).query_dataframe("from raw.files where not simulated").height:
        raise UserError(f"Your own data is loaded in {directory}, so it is left as it is. {remedy}")
    return directory


def run_demo(study: StudyDirectory, steps: DemoSteps) -> Summary:
    """Run `steps`, except the loads and trainings whose results the study already has."""
    _print_step("Simulating claims, burden estimates and scans")
    loaded_sources = set(study.query_dataframe("select source from raw.files")["source"])
    for source, load_files in steps.loaders.items():
        if source not in loaded_sources:
            load_files(*_simulate_source(source, study.root / "simulated" / source))
    _print_step("Building the marts with dbt")
    steps.build()
    current_models = {run.model for run in read_runs(study) if run.is_current}
    for model, train_model in steps.trainers.items():
        if model not in current_models:
            _print_step(f"Fitting {model}")
            train_model()
    _print_step("Writing the report")
    steps.report()
    commands = [f"  cd {shlex.quote(str(study.root))}", *(f'  analytics sql "{query}"' for query in EXAMPLE_QUERIES)]
    headline = f"The demo is ready, and all its data is simulated. Open {study.root / 'report.html'} in a browser."
    return Summary(headline, notes=["", "Then try:", *commands])


def _simulate_source(source: str, directory: Path) -> list[Path]:
    if source == "gbd":
        return list(simulate_gbd(directory))
    if source == "images":
        return [simulate_images(directory, PATIENT_COUNT, has_masks=True)]
    with track_progress("Simulating people", PERSON_COUNT) as advance:
        simulate_claims(directory, PERSON_COUNT, 0, True, advance)
    return [directory]


def _print_step(description: str) -> None:
    print(f"{description}...", file=sys.stderr)
