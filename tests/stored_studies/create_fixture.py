"""Archive a small study of simulated data in the current format.

    python -m tests.stored_studies.create_fixture NEW_DIRECTORY

Run it once when a format is released. An archive is never regenerated.
"""

import hashlib
import json
import sys
import zipfile
from pathlib import Path

from analytics import Study
from analytics.simulate.gbd import simulate_gbd
from analytics.simulate.images import simulate_images
from warehouse.migration import FORMAT_VERSION


def hash_tables(study, columns):
    """Each table's number of rows and a digest of them, over the given columns."""
    hashes = {}
    with study.directory.connect() as connection:
        for table, names in columns.items():
            rows = connection.table(table).select(", ".join(f'"{name}"' for name in names)).fetchall()
            hashes[table] = [len(rows), hashlib.sha256(repr(sorted(map(repr, rows))).encode()).hexdigest()]
    return hashes


def create_fixture(directory):
    study, files = Study.init(directory, lag_days=60), directory / "simulated"
    study.simulate(files / "claims", 6000)
    study.load_claims(files / "claims")
    study.load_gbd(*simulate_gbd(files / "gbd"))
    study.load_images(simulate_images(files / "images", 30), "simulated")
    study.build()
    for model in ("risk-dnn", "risk-xgboost", "risk-logistic"):
        study.train_risk(model, keep=["496"])
    study.predict_risk("2005-01-01", 5)
    study.train_forecast(measure="Incidence", metric="Rate")
    study.train_image_vit("simulated", backbone="scratch", epochs=2, explain=1)
    column_lists = study.sql(
        "select schema_name || '.' || table_name, list(column_name order by column_index) from duckdb_columns() "
        "where schema_name in ('raw', 'results') group by all order by all"
    )
    columns = dict(column_lists.rows())
    paths = [
        *directory.glob("*.yml"),
        study.directory.warehouse_path,
        *study.directory.saved_models_directory.rglob("*.*"),
    ]
    with zipfile.ZipFile(Path(__file__).with_name(f"format-{FORMAT_VERSION}.zip"), "x", zipfile.ZIP_LZMA) as archive:
        for path in paths:
            archive.write(path, path.relative_to(directory))
        archive.writestr("contents.json", json.dumps({"columns": columns, "rows": hash_tables(study, columns)}))


if __name__ == "__main__":
    create_fixture(Path(sys.argv[1]))
