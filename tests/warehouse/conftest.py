import pytest

from analytics import Study


@pytest.fixture(scope="session")
def create_unbuilt_study(copy_cached_directory):
    """create_unbuilt_study() returns a new study without running dbt, for tests that read only the raw tables."""
    return lambda: Study(copy_cached_directory("unbuilt", Study.init))


@pytest.fixture
def unbuilt_study(create_unbuilt_study):
    return create_unbuilt_study()
