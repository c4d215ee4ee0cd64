import polars as pl
import pytest

from analytics import Study
from analytics.simulate import mark_as_simulated


@pytest.fixture(scope="session")
def copy_trained_study(copy_cached_directory, create_empty_study):
    """copy_trained_study() returns a study of simulated claims with about 4,000 cases, and the default network."""

    def create_study(directory):
        create_empty_study().root.rename(directory)
        study = Study(directory)
        Study.simulate(directory / "claims", persons=200_000, seed=1)
        study.load_claims(directory / "claims")
        (directory / "claims" / "diagnoses.csv").unlink()
        study.build()
        study.train_risk()

    return lambda: Study(copy_cached_directory("trained", create_study))


@pytest.fixture(scope="session")
def copy_predicted_study(copy_cached_directory, create_empty_study):
    """copy_predicted_study() returns a small study with five-year risks from 2009-12-31, by risk-logistic.

    It has loaded an extract that ends on that date. Its directory `claims` has the claims of the later years too.
    """
    last_date = "2009-12-31"

    def create_study(directory):
        create_empty_study().root.rename(directory)
        study = Study(directory)
        Study.simulate(directory / "claims", persons=12_000, seed=3)
        extract_directory = directory / "extract"
        extract_directory.mkdir()
        for path in (directory / "claims").glob("*.csv"):
            rows = pl.read_csv(path, infer_schema=False)
            if path.stem == "persons":
                rows = rows.filter(pl.col("enrolled_from") <= last_date).with_columns(
                    enrolled_to=pl.min_horizontal("enrolled_to", pl.lit(last_date)),
                    death_date=pl.when(pl.col("death_date") <= last_date).then("death_date"),
                )
            else:
                rows = rows.filter(pl.col("date") <= last_date)
            rows.write_csv(extract_directory / path.name)
        mark_as_simulated(extract_directory)
        study.load_claims(extract_directory)
        study.build()
        study.train_risk("risk-logistic", keep="measurement:bmi")
        study.predict_risk(last_date, 5)

    return lambda: Study(copy_cached_directory("predicted", create_study))
