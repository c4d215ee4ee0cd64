import re
import shutil

import pytest

from analytics import UserError
from analytics.simulate.images import simulate_images
from tests.claims_generator import HEADERS, write_csv

PERSON = ("M", "1950-01-01", "2000-01-01", "2010-01-01", "")


def list_tables_with_ids(study, ids):
    """Return the tables that have one of `ids` in a value, with those ids."""
    ids_by_table = {}
    with study.directory.connect() as connection:
        query = "select schema_name || '.' || table_name from duckdb_tables() where schema_name <> 'reference'"
        for (name,) in connection.execute(query).fetchall():
            matches = f"select distinct unnest(regexp_extract_all(t::varchar, ?)) from {name} as t"
            if rows := connection.execute(matches, ["|".join(map(re.escape, ids))]).fetchall():
                ids_by_table[name] = {each for (each,) in rows}
    return ids_by_table


def find_ids(study, ids):
    """Return those of `ids` that occur in the bytes of any file, or in any value of any table."""
    contents = [path.read_bytes() for path in study.root.rglob("*") if path.is_file()]
    ids_in_files = {each for each in ids if any(each.encode() in content for content in contents)}
    return ids_in_files.union(*list_tables_with_ids(study, ids).values())


def create_user_table(study):
    study.sql("create table mine as select person_id as who, score from risk_scores", write=True)


def test_unload_and_build_leave_nobody_outside_results(trained_study):
    study = trained_study
    ids = study.sql("select set_id from risk_scores union select patient_id from marts.images")[:, 0].to_list()
    schemas = {name.partition(".")[0] for name in list_tables_with_ids(study, ids)}
    assert schemas >= {"raw", "intermediate", "marts", "results"}
    study.unload("claims")
    study.unload("images")
    study.build()
    assert {name.partition(".")[0] for name in list_tables_with_ids(study, ids)} == {"results"}


def test_erasing_claims_leaves_no_id_and_keeps_other_sources(trained_study, run_command):
    study = trained_study
    ids = study.sql("select distinct set_id from risk_scores order by 1 limit 20")["set_id"].to_list()
    create_user_table(study)
    (study.root / "models").mkdir()
    (study.root / "models" / "failing.sql").write_text(
        "{{ config(materialized='table') }} select min(set_id)::integer from results.risk_scores"
    )
    run_command("dbt", "run", "--select", "failing", cwd=study.root, exit_status=1)
    assert all(ids[0] in (study.root / name).read_text() for name in ("logs/dbt.log", "target/run_results.json"))
    other_queries = ("from forecasts", "from image_predictions", "from marts.gbd_estimates", "from marts.images")
    expected_rows = [study.sql(f"{query} order by all").rows() for query in other_queries]
    size = study.directory.warehouse_path.stat().st_size
    assert find_ids(study, ids) == set(ids)

    declined = run_command("analytics", "erase", "claims", cwd=study.root, input="n\n", exit_status=2)
    assert "results.risk_scores" in declined.stderr and "main.mine" in declined.stderr
    assert study.sql("from risk_scores").height
    assert "Erased 6,000 people" in run_command("analytics", "erase", "claims", cwd=study.root, input="y\n").stdout

    assert not find_ids(study, ids)
    assert study.directory.warehouse_path.stat().st_size < size
    assert [study.sql(f"{query} order by all").rows() for query in other_queries] == expected_rows
    marked = study.sql("select model, is_current from runs where warnings[1] like '%erased%'")
    assert {"select", "risk-dnn", "absolute-risk"} <= set(marked["model"]) and not marked["is_current"].any()
    assert "Loaded 1 row" in str(
        study.load_claims(write_csv(study.root.parent / "persons.csv", HEADERS["persons"], [(ids[0], *PERSON)]))
    )


def test_erased_persons_stay_out_of_later_loads_and_builds(trained_study, tmp_path):
    study = trained_study
    ids = study.sql("select distinct set_id from risk_scores order by 1 limit 3")["set_id"].to_list()
    create_user_table(study)
    remaining_query = f"from raw.diagnoses where person_id not in {ids} order by all"
    expected_rows = study.sql(remaining_query)
    (tmp_path / "withdrawn.csv").write_text("\ufeffReason,Person ID\n" + "".join(f"moved, {each}\n\n" for each in ids))

    assert "Erased 3 people" in str(study.erase("claims", persons=tmp_path / "withdrawn.csv", yes=True))
    assert not find_ids(study, ids)
    assert study.sql(remaining_query).equals(expected_rows) and study.sql("from mine").height
    with pytest.raises(UserError, match="dbt build"):
        study.select()

    rows = [(ids[0], *PERSON), ("NEW-PERSON", *PERSON)]
    assert "1 erased person" in str(study.load_claims(write_csv(tmp_path / "more.csv", HEADERS["persons"], rows)))
    study.build()
    assert find_ids(study, [*ids, "NEW-PERSON"]) == {"NEW-PERSON"}
    assert not study.sql("select is_current from risk_scores")["is_current"].any()


def test_erasing_a_patient_removes_images_results_and_later_copies(trained_study, tmp_path):
    study = trained_study
    patient_id, path = study.sql(
        "select patient_id, path from image_explanations inner join image_predictions using (dataset, path)"
    ).row(0)
    (tmp_path / "withdrawn.txt").write_text(patient_id)
    study.erase("images", persons=tmp_path / "withdrawn.txt", yes=True)
    study.load_images(simulate_images(tmp_path / "images", 30), "second")

    assert not find_ids(study, [patient_id, path])
    image_keys = "select distinct file_id, row_number from raw.{} order by all"
    assert study.sql(image_keys.format("image_pixels")).equals(study.sql(image_keys.format("images")))
    assert study.sql("from raw.images").height == 2 * 58
    assert study.sql("from risk_scores").height


def test_short_numeric_ids_match_only_columns_named_as_ids(study, tmp_path):
    study.load_claims(write_csv(tmp_path / "persons.csv", HEADERS["persons"], [("7.0", *PERSON), ("8", *PERSON)]))
    study.sql("create table mine as from (values (7, 8), (8, 7)) as rows (pid, visits)", write=True)
    (tmp_path / "withdrawn.txt").write_text("7\n")
    study.erase("claims", persons=tmp_path / "withdrawn.txt", yes=True)
    assert study.sql("from mine").rows() == [(8, 7)]
    assert study.sql("select person_id from raw.persons").rows() == [("8",)]


@pytest.mark.parametrize("text", ["", "person_id\n", "A,B\nC,D\n", "person_id;reason\nA;moved\n"])
def test_ambiguous_list_of_persons_is_refused(study, tmp_path, text):
    (tmp_path / "withdrawn.csv").write_text(text)
    with pytest.raises(UserError, match="one id per line"):
        study.erase("claims", persons=tmp_path / "withdrawn.csv", yes=True)


def test_interrupted_erasure_leaves_warehouse_unchanged(trained_study, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    expected_rows = trained_study.sql("from risk_scores order by all")
    monkeypatch.setattr(shutil, "copymode", interrupt)
    with pytest.raises(KeyboardInterrupt):
        trained_study.erase("claims", yes=True)
    assert trained_study.sql("from risk_scores order by all").equals(expected_rows)


def test_erasure_removes_path_of_partition_named_after_person(study, tmp_path):
    for person_id in ("PERSON-ONE", "PERSON-TWO"):
        write_csv(
            tmp_path / "claims" / f"person_id={person_id}" / "part.csv", ["date", "code"], [("2007-03-04", "486")]
        )
    study.load_claims(tmp_path / "claims")
    (tmp_path / "withdrawn.txt").write_text("PERSON-ONE")
    study.erase("claims", persons=tmp_path / "withdrawn.txt", yes=True)
    study.load_claims(tmp_path / "claims")
    assert find_ids(study, ["PERSON-ONE", "PERSON-TWO"]) == {"PERSON-TWO"}
