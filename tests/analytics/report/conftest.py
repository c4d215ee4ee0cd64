import shutil

import pytest

from analytics import Study, demo
from analytics.burden.filters import SeriesFilters
from analytics.report.page import read_page
from analytics.report.suppression import SuppressionPolicy

# Each class in a test split must have over 10 people, or its figures are suppressed.
DEMO_SIZES = {"PERSON_COUNT": 20_000, "PATIENT_COUNT": 200, "IMAGE_EPOCHS": 1}


@pytest.fixture(scope="session")
def copy_demo_study(copy_cached_directory):
    """copy_demo_study() returns a copy of a demo of `DEMO_SIZES`, with the demo's summary in stdout.txt."""

    def create_demo(directory):
        with pytest.MonkeyPatch.context() as monkeypatch:
            for name, size in DEMO_SIZES.items():
                monkeypatch.setattr(demo, name, size)
            summary = Study.demo(directory)
        (directory / "stdout.txt").write_text(str(summary))
        shutil.rmtree(directory / "simulated")  # already loaded, and too large to copy for each test

    return lambda: Study(copy_cached_directory("demo", create_demo))


@pytest.fixture(scope="session")
def demo_study(copy_demo_study):
    """A shared demo study, for tests that do not modify it."""
    return copy_demo_study()


@pytest.fixture(scope="session")
def read_study_page():
    """read_study_page(study) returns the report's `Page` without drawing its figures, which is the slow step."""

    def read_page_with_defaults(study, limit=10, patient_images=False, **filter_names):
        filters = SeriesFilters.from_names(**filter_names)
        return read_page(study.directory, "Title", filters, SuppressionPolicy(limit), patient_images)

    return read_page_with_defaults
