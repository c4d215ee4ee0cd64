"""One study holds every input of these tests, so that they share its build."""

import pytest

from analytics import Study
from tests.dbt.burden.inputs import countries, file_formats, registries, series


@pytest.fixture(scope="session")
def copy_gbd_study(copy_cached_directory, create_empty_study):
    def create_study(directory):
        study = create_empty_study()
        for inputs in (series, file_formats, registries, countries):
            inputs.load_inputs(study)
        study.build()
        study.root.rename(directory)

    return lambda: Study(copy_cached_directory("gbd", create_study))


@pytest.fixture(scope="session")
def gbd_study(copy_gbd_study):
    return copy_gbd_study()


@pytest.fixture(scope="session")
def chosen_study(copy_cached_directory, copy_gbd_study, set_vars):
    """The same study, built again with a choice of years, ages and standard population."""

    def create_study(directory):
        study = copy_gbd_study()
        set_vars(study, **countries.CHOSEN_SETTINGS)
        study.build()
        study.root.rename(directory)

    return Study(copy_cached_directory("gbd-chosen", create_study))


@pytest.fixture(scope="session")
def omissions(gbd_study):
    return gbd_study.sql("from marts.gbd_omissions")
