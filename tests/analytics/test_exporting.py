"""An export has the format that its name implies, and replaces only earlier exports."""

import gzip

import pytest

from analytics import Study, UserError
from analytics.querying import print_query

QUERY = "select '007' as id, 'a,b' as label"


@pytest.fixture(scope="module")
def new_study(copy_cached_directory):
    return Study(copy_cached_directory("unbuilt", Study.init))


def test_suffix_selects_delimiter_and_compression(new_study, tmp_path):
    for name in ("a.tsv", "a.csv.gz"):
        new_study.export(QUERY, tmp_path / name)
    assert (tmp_path / "a.tsv").read_text() == "id\tlabel\n007\ta,b\n"
    assert gzip.decompress((tmp_path / "a.csv.gz").read_bytes()) == b'id,label\n007,"a,b"\n'


@pytest.mark.parametrize(
    ("name", "output_format", "message"),
    [
        ("a.xlsx", None, r"cannot write \.xlsx files"),
        ("a.dta", "csv", r"cannot write \.dta files"),
        ("a.html", None, "or pass --format"),
        ("a.parquet", "csv", "would hold csv and not Parquet"),
        ("a.parquet.gz", None, "already compressed"),
    ],
)
def test_suffix_of_other_format_is_refused(new_study, tmp_path, name, output_format, message):
    with pytest.raises(UserError, match=message):
        new_study.export(QUERY, tmp_path / name, output_format)
    assert not list(tmp_path.iterdir())


def test_only_unchanged_export_is_replaced_without_overwrite(new_study, tmp_path):
    new_study.export(QUERY, path := tmp_path / "a.csv")
    assert new_study.export("select 1 as id", path).headline == f"Replaced {path}."
    path.write_text("edited")
    with pytest.raises(UserError, match="not an unchanged export .* --overwrite"):
        new_study.export(QUERY, path)
    assert path.read_text() == "edited"
    new_study.export("select 1 as id", path, overwrite=True)
    assert path.read_text() == "id\n1\n"


def test_loaded_file_is_never_replaced(new_study, tmp_path):
    new_study.export("select 1 as person_id, '2007-03-04' as date, '486' as code", path := tmp_path / "a.csv")
    new_study.load_claims(path)
    (tmp_path / "link.csv").symlink_to(path)
    with pytest.raises(UserError, match="is loaded in this study"):
        new_study.export(QUERY, tmp_path / "link.csv", overwrite=True)
    assert path.read_text().startswith("person_id")


def test_apostrophe_is_announced_with_lossless_format(new_study, tmp_path, capsys):
    query = "select unnest(['-Kx9aQ', '-12', 'a']) as person_id, [1] as nested"
    (note,) = new_study.export(query, tmp_path / "a.csv").notes
    assert note.startswith("Added an apostrophe to 1 value in person_id that")
    assert "Parquet" in note
    assert not new_study.export(query, tmp_path / "a.json").notes
    print_query(new_study.directory, query, "csv", write=False)
    assert tuple(capsys.readouterr()) == ((tmp_path / "a.csv").read_text(), f"{note}\n")
