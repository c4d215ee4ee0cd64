import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import yaml
from filelock import FileLock

from analytics import Study
from tests import forked_commands
from warehouse import dbt_runner
from warehouse.dbt_package import PACKAGE_DIRECTORY, install_package

SHARED_DATA_DIRECTORY = Path(__file__).parents[2] / "shared" / "data"
DEPRECATION_MARKERS = ("DeprecationWarning", "FutureWarning", "Deprecated functionality")

# Subprocesses use the `dbt` and `analytics` of the environment under test, and each xdist worker uses one core.
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session", autouse=True)
def fork_dbt_processes():
    """`Study.build` runs dbt in a fork of the server. The command `analytics build` starts a new interpreter."""

    def run_dbt_process(arguments, directory):
        return forked_commands.run_forked(["dbt", *arguments], directory)

    with pytest.MonkeyPatch.context() as patch:
        if forked_commands.IS_ENABLED:
            patch.setattr(dbt_runner, "run_dbt_process", run_dbt_process)
        yield


@pytest.fixture(scope="session")
def shared_data():
    """The directory of public data files beside the checkout. CI requires it."""
    if not SHARED_DATA_DIRECTORY.is_dir():
        stop_test = pytest.fail if os.environ.get("CI") else pytest.skip
        stop_test("../shared/data is missing")
    return SHARED_DATA_DIRECTORY


@pytest.fixture(scope="session")
def copy_cached_directory(tmp_path_factory):
    """copy_cached_directory(name, create) calls create(directory) once for all workers, and returns a copy."""
    base_directory = tmp_path_factory.getbasetemp()
    cache_directory = base_directory.parent if "PYTEST_XDIST_WORKER" in os.environ else base_directory

    def copy_directory(name, create):
        with FileLock(cache_directory / f"{name}.lock"):
            if not (cache_directory / f"{name}.complete").exists():
                shutil.rmtree(cache_directory / name, ignore_errors=True)
                create(cache_directory / name)
                (cache_directory / f"{name}.complete").touch()
        return shutil.copytree(cache_directory / name, tmp_path_factory.mktemp(name) / name)

    return copy_directory


@pytest.fixture(scope="session")
def create_empty_study(copy_cached_directory):
    """create_empty_study() returns a study whose empty marts are built, so a later build covers one source only."""
    return lambda: Study(copy_cached_directory("empty", lambda directory: Study.init(directory).build()))


@pytest.fixture
def study(create_empty_study):
    return create_empty_study()


@pytest.fixture(scope="session")
def run_command():
    """run_command("analytics", "status", cwd=directory) asserts the exit status, and no traceback or deprecation."""

    def run_process(*arguments, cwd, exit_status=0, **options):
        arguments = list(map(str, arguments))
        if forked_commands.IS_ENABLED and arguments[0] in forked_commands.PROGRAMS and not options:
            process = forked_commands.run_forked(arguments, cwd)
        else:
            process = subprocess.run(arguments, cwd=cwd, capture_output=True, text=True, **options)
        output = process.stdout + process.stderr
        assert process.returncode == exit_status, output
        assert "Traceback" not in process.stderr
        assert not any(marker in output for marker in DEPRECATION_MARKERS), output
        return process

    return run_process


@pytest.fixture
def run_dbt_unit_tests(study, run_command):
    """run_dbt_unit_tests("claims") runs the tests in dbt/unit_tests/claims."""

    def run_tests(source):
        install_package(study.directory)
        directory = Path("unit_tests", source)
        shutil.copytree(PACKAGE_DIRECTORY / directory, study.root / "dbt_packages" / "epimart" / directory)
        process = run_command("dbt", "test", "--select", "test_type:unit", cwd=study.root)
        assert "Completed successfully" in process.stdout

    return run_tests


@pytest.fixture(scope="session")
def set_vars():
    """set_vars(study, lag_days=0) edits the vars in the study's dbt_project.yml."""

    def edit_project(study, **settings):
        path = study.root / "dbt_project.yml"
        project = yaml.safe_load(path.read_text())
        project["vars"] |= settings
        path.write_text(yaml.safe_dump(project))

    return edit_project


@pytest.fixture(scope="session")
def extract_study(copy_cached_directory):
    """extract_study("format-1") returns a new copy of that archived study, as its release left it."""

    def copy_study(name):
        with zipfile.ZipFile(Path(__file__).with_name("stored_studies") / f"{name}.zip") as archive:
            return copy_cached_directory(name, archive.extractall)

    return copy_study
