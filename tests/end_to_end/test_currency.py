"""After any sequence of commands, every run that is marked current equals that of a fresh study.

The sequences are random and seeded. EPIMART_SEQUENCES=20 runs the long version: 20 sequences of 40 steps.
"""

import os
import random
from dataclasses import dataclass, field, replace
from unittest.mock import patch

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from analytics import Study, UserError
from analytics.simulate.gbd import simulate_gbd
from analytics.simulate.images import simulate_images
from models.imaging import recipes

DEFAULT_SEED = 29502  # its sequence has every kind of step, replaces a model, and needs few builds
LONG_SEQUENCE_COUNT = int(os.environ.get("EPIMART_SEQUENCES", 0))
SEEDS = range(LONG_SEQUENCE_COUNT) if LONG_SEQUENCE_COUNT else [DEFAULT_SEED]
STEP_COUNT = 40 if LONG_SEQUENCE_COUNT else 9
STEP_WEIGHTS = {"toggle_file": 3, "change_setting": 1, "build": 3, "run_command": 5}

# The source of each file or directory, by name. A step loads or unloads one of the optional ones.
REQUIRED_FILES = {"claims": "claims", "north.csv": "gbd", "a": "images", "b": "images"}
OPTIONAL_FILES = {"more_diagnoses.csv": "claims", "north_2021.csv": "gbd", "south.csv": "gbd", "c": "images"}
SETTING_VALUES = {"seed": (2021, 1), "lag_days": (90, 365), "max_rejected_share": (0.1, 0.2)}
DEFAULT_SETTINGS = {name: values[0] for name, values in SETTING_VALUES.items()}

RISK_QUERY = "select set_id, person_id, split, score from results.risk_scores"
FORECAST_QUERY = "select sex, age, year, value, lower, upper from results.forecasts"
IMAGE_QUERY = "select path, split, probabilities['malignant'] from results.image_predictions"
IMAGE_OPTIONS = {"dataset": "a", "backbone": "scratch", "explain": 0}


@dataclass(frozen=True)
class Command:
    method: str
    options: dict = field(hash=False)
    source: str
    query: str
    training_method: str | None = None  # trains the model that this command uses


COMMANDS = [
    Command("train_risk", {"model": "risk-logistic", "keep": ["496"]}, "claims", RISK_QUERY),
    Command("train_risk", {"model": "risk-logistic", "keep": ["250", "496"]}, "claims", RISK_QUERY),
    Command(
        "predict_risk",
        {"as_of": "2005-01-01", "years": 5},
        "claims",
        "select person_id, risk from results.absolute_risks",
        "train_risk",
    ),
    Command("train_forecast", {"location": "North"}, "gbd", FORECAST_QUERY),
    Command("train_forecast", {"location": "North", "through": 2018}, "gbd", FORECAST_QUERY),
    Command("joinpoint", {"location": "North"}, "gbd", "select sex, age, standard, apc from results.joinpoints"),
    Command("train_image_vit", IMAGE_OPTIONS | {"epochs": 1}, "images", IMAGE_QUERY),
    Command("train_image_vit", IMAGE_OPTIONS | {"epochs": 2}, "images", IMAGE_QUERY),
    Command("predict_images", {"dataset": "b", "explain": 0}, "images", IMAGE_QUERY, "train_image_vit"),
]
# One command for each method, so that every step has results that it could make stale.
INITIAL_COMMANDS = list({command.method: command for command in COMMANDS}.values())


@pytest.fixture(scope="module", autouse=True)
def small_image_recipe():
    sizes = {"image_size": 28, "crop_sizes": (28,), "view_count": 1, "generation_count": 1}
    recipe = replace(recipes.WHOLE_RECIPE, **sizes, svm_c_values=(1,), svm_gamma_values=(0.1,))
    with patch.dict(recipes.DEFAULT_RECIPES, whole=recipe), patch.dict(recipes.TRAINING_SAMPLE_BUDGETS, whole=0):
        yield


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("data")
    Study.simulate(directory / "claims", persons=6000)
    diagnoses = pl.read_csv(directory / "claims" / "diagnoses.csv", infer_schema=False)
    diagnoses.gather_every(50).with_columns(code=pl.lit("496")).write_csv(directory / "more_diagnoses.csv")
    estimates = pl.read_csv(simulate_gbd(directory / "gbd")[0])
    rates = estimates.filter(pl.col("year") > 2010, pl.col("age") < "50", metric="Rate")
    north = rates.with_columns(location=pl.lit("North"))
    north.filter(pl.col("year") < 2021).write_csv(directory / "north.csv")
    north.filter(year=2021).write_csv(directory / "north_2021.csv")
    rates.with_columns(location=pl.lit("South")).write_csv(directory / "south.csv")
    for seed, (name, patient_count) in enumerate({"a": 30, "b": 4, "c": 2}.items()):
        simulate_images(directory / name, patient_count, seed=seed)
    return directory


@pytest.fixture(scope="module")
def load_file(data_directory):
    def load(study, name):
        match (REQUIRED_FILES | OPTIONAL_FILES)[name]:
            case "claims":
                study.load_claims(data_directory / name)
            case "gbd":
                study.load_gbd(data_directory / name)
            case "images":
                study.load_images(data_directory / name, name)

    return load


def execute_command(study, command):
    return getattr(study, command.method)(**command.options).run_id


def read_results(study, command, run_id):
    return study.sql(f"{command.query} where run_id = '{run_id}' order by all")


def copy_study(study, tmp_path_factory):
    return Study(study.root.copy(tmp_path_factory.mktemp("copy") / "study"))


def select_file_names(files, source):
    return tuple(name for name in files if files[name] == source)


@pytest.fixture(scope="module")
def initial_study(create_empty_study, load_file):
    study = create_empty_study()
    for name in REQUIRED_FILES:
        load_file(study, name)
    study.build()
    return study


@pytest.fixture(scope="module")
def compute_fresh_results(initial_study, create_empty_study, load_file, set_vars, tmp_path_factory):
    """Return the results of the last of `commands` in a new study with only the given files and settings."""
    built_studies = {
        (select_file_names(REQUIRED_FILES, source), tuple(DEFAULT_SETTINGS.items())): initial_study
        for source in REQUIRED_FILES.values()
    }
    results = {}

    def compute_results(file_names, settings, commands):
        state = file_names, tuple(settings.items())
        if state not in built_studies:
            study = built_studies[state] = create_empty_study()
            set_vars(study, **settings)
            for name in file_names:
                load_file(study, name)
            study.build()
        if (state, commands) not in results:
            study = copy_study(built_studies[state], tmp_path_factory)
            run_ids = [execute_command(study, command) for command in commands]
            results[state, commands] = read_results(study, commands[-1], run_ids[-1])
        return results[state, commands]

    return compute_results


@dataclass
class StudyMachine:
    """A study, with the test's own record of its files, settings and runs."""

    study: Study
    load_file: object
    set_vars: object
    rng: random.Random
    files: dict = field(default_factory=REQUIRED_FILES.copy)
    settings: dict = field(default_factory=DEFAULT_SETTINGS.copy)
    commands_by_run_id: dict = field(default_factory=dict)

    def toggle_file(self):
        name = self.rng.choice(list(OPTIONAL_FILES))
        if name in self.files:
            self.study.unload(self.files.pop(name), name)
        else:
            self.load_file(self.study, name)
            self.files[name] = OPTIONAL_FILES[name]
        return name

    def change_setting(self):
        name = self.rng.choice(list(SETTING_VALUES))
        (self.settings[name],) = set(SETTING_VALUES[name]) - {self.settings[name]}
        self.set_vars(self.study, **self.settings)
        return name

    def build(self):
        self.study.build()

    def run_command(self, command=None):
        command = command or self.rng.choice(COMMANDS)
        try:
            run_id = execute_command(self.study, command)
        except UserError as error:
            assert "out of date" in str(error)
            return f"{command.method} was refused"
        self.commands_by_run_id[run_id] = command
        assert command.training_method or run_id in self.read_current_run_ids()
        return command.method, command.options

    def read_current_run_ids(self):
        return set(self.study.sql("select run_id from runs where is_current")["run_id"])

    def verify_current_runs(self, compute_fresh_results):
        """A fresh study predicts with the newest model, whichever model the run used."""
        newest_commands = {command.method: command for command in self.commands_by_run_id.values()}
        for run_id in sorted(self.read_current_run_ids() & self.commands_by_run_id.keys()):
            command = self.commands_by_run_id[run_id]
            commands = (newest_commands[command.training_method], command) if command.training_method else (command,)
            expected = compute_fresh_results(select_file_names(self.files, command.source), self.settings, commands)
            assert expected.height
            assert_frame_equal(read_results(self.study, command, run_id), expected)


@pytest.mark.parametrize("seed", SEEDS)
def test_current_runs_equal_those_of_fresh_study(
    initial_study, load_file, set_vars, compute_fresh_results, tmp_path_factory, seed
):
    machine = StudyMachine(copy_study(initial_study, tmp_path_factory), load_file, set_vars, random.Random(seed))
    for command in INITIAL_COMMANDS:
        machine.run_command(command)
    assert len(machine.read_current_run_ids() & machine.commands_by_run_id.keys()) == len(INITIAL_COMMANDS)
    for step in machine.rng.choices(list(STEP_WEIGHTS), list(STEP_WEIGHTS.values()), k=STEP_COUNT):
        print(step, getattr(machine, step)())  # pytest shows the sequence after a failure
        machine.verify_current_runs(compute_fresh_results)
