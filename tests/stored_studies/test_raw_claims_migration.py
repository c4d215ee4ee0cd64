"""The raw claims of a format 1 study gain the new columns, and its files are still recognized as loaded."""

import hashlib
import json

import duckdb
import xxhash

from analytics import Study

PERSONS_CSV = b"person_id,sex,birth_date,enrolled_from,enrolled_to,smoking\nnew,F,1950,2000-01-01,,current\n"


def test_format_1_file_is_recognized_and_gains_attributes_on_replace(extract_study, tmp_path):
    root = extract_study("format-1")
    path = tmp_path / "members.csv"
    path.write_bytes(PERSONS_CSV)
    format_1_identity = json.dumps([xxhash.xxh3_128(PERSONS_CSV).hexdigest(), "persons", {}])
    with duckdb.connect(root / "warehouse.duckdb") as connection:
        connection.execute(
            "insert into raw.files (file_id, source, raw_table, name, origin, digest, day_first, row_count) "
            "values (1000, 'claims', 'persons', ?, ?, ?, false, 1)",
            [path.name, str(path), hashlib.sha256(format_1_identity.encode()).hexdigest()],
        )
        connection.execute("insert into raw.persons values (1000, 'new', 'F', '1950', '2000-01-01', null, null)")
    study = Study(root)
    query = "select attribute_values from raw.persons where person_id = 'new'"

    summary = study.load_claims(path)
    assert "Nothing new" in summary.headline
    assert "An earlier version of Epimart loaded members.csv" in str(summary)
    assert study.sql(query).rows() == [(None,)]
    study.load_claims(path, replace=True)
    assert study.sql(query).rows() == [(["current"],)]
