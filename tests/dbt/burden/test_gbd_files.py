"""A download gives the same rows in every file format."""

from tests.dbt.burden.inputs.file_formats import CITATION_AND_ROUND_BY_FILE, CSV_VARIANTS, EXPECTED_ROWS, WRITERS


def test_every_file_format_loads_same_rows(gbd_study):
    rows = gbd_study.sql(
        "select cause, measure, metric, location, sex, age, age_start, age_end, year, value, lower, upper "
        "from marts.gbd_estimates order by year"
    )
    actual = {
        cause: rows.filter(cause=cause).drop("cause").rows() for cause in [*CSV_VARIANTS, *WRITERS, "zip", "cp1252"]
    }
    assert actual == dict.fromkeys(actual, EXPECTED_ROWS)


def test_round_comes_from_option_citation_or_file_name(gbd_study):
    rounds = dict(gbd_study.sql("select distinct cause, round from marts.gbd_estimates").rows())
    expected = {name: round for name, (_, round) in CITATION_AND_ROUND_BY_FILE.items()} | {
        "zip": "2021",
        "cp1252": "2017",
    }
    assert {cause: rounds[cause] for cause in expected} == expected


def test_every_raw_row_is_used_or_rejected(gbd_study):
    raw_count, used_count, rejected_count = (
        gbd_study.sql(f"select count(*) from {rows}").item()
        for rows in (
            "raw.gbd where measure is distinct from 'SDI'",
            "marts.gbd_estimates where derivation = 'loaded'",
            "marts.rejected_rows where content not like 'SDI%'",
        )
    )
    assert raw_count == used_count + rejected_count
    assert gbd_study.sql("select count(*) from marts.rejected_rows where file like '%invalid _.csv'").item() >= 12
    assert gbd_study.sql("select sum(row_count) from raw.files where name like '%invalid _.csv'").item() == 3 * 34
