import pytest

from analytics import Study


@pytest.fixture
def trained_study(copy_cached_directory, extract_study):
    """A copy of a built study of simulated data, with results in every subject."""

    def create_study(directory):
        Study(extract_study("format-1").rename(directory)).build()

    return Study(copy_cached_directory("format-1-built", create_study))
