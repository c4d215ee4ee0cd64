"""A load neither removes a file that the user did not name nor keeps two versions of one file."""

import shutil

import pytest
from PIL import Image

from analytics import UserError


@pytest.fixture
def study(unbuilt_study):
    return unbuilt_study


def write_claims(path, person_id, code_header="code", day="2007-03-04"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"person_id,date,{code_header}\n{person_id},{day},486\n")
    return path


def read_person_ids(study):
    return study.directory.query_dataframe("select person_id from raw.diagnoses order by 1")["person_id"].to_list()


@pytest.mark.parametrize(("first", "second"), [("2019", "2020"), ("north", "south")])
def test_replacing_directory_keeps_same_name_from_other_directory(study, tmp_path, first, second):
    study.load_claims(write_claims(tmp_path / first / "a.csv", "a1"), write_claims(tmp_path / second / "b.csv", "b1"))
    corrected_path = write_claims(tmp_path / second / "b.csv", "b2")
    write_claims(tmp_path / second / "a.csv", "a2")
    summary = study.load_claims(tmp_path / second, replace=True)
    assert read_person_ids(study) == ["a1", "a2", "b2"]
    assert f"Replaced 1 earlier file: {corrected_path}." in summary.notes


def test_file_of_other_year_is_never_replaced_by_name(study, tmp_path):
    study.load_claims(write_claims(tmp_path / "2019" / "a.csv", "first"))
    shutil.rmtree(tmp_path / "2019")
    path = write_claims(tmp_path / "2020" / "a.csv", "second")
    with pytest.raises(UserError, match="cannot tell whether .*2020/a.csv replaces .*2019/a.csv"):
        study.load_claims(path, replace=True)
    study.load_claims(path)
    assert read_person_ids(study) == ["first", "second"]


def test_corrected_file_in_renamed_directory_is_not_doubled(study, tmp_path):
    for site in ("north", "south"):
        write_claims(tmp_path / "old" / site / "a.csv", site)
    study.load_claims(tmp_path / "old")
    directory = (tmp_path / "old").rename(tmp_path / "new")
    path = write_claims(directory / "south" / "a.csv", "corrected")
    with pytest.raises(UserError, match="may be a corrected version of .*--replace"):
        study.load_claims(path)
    study.load_claims(path, replace=True)
    assert read_person_ids(study) == ["corrected", "north"]


def test_renamed_file_is_recognized_and_then_replaced_at_its_new_path(study, tmp_path):
    study.load_claims(write_claims(tmp_path / "a.csv", "original"))
    path = (tmp_path / "a.csv").rename(tmp_path / "b.csv")
    assert study.load_claims(path).headline == "Nothing new to load."
    study.load_claims(write_claims(path, "corrected"), replace=True)
    assert read_person_ids(study) == ["corrected"]
    path = write_claims(path.rename(tmp_path / "c.csv"), "renamed")
    with pytest.raises(UserError, match="cannot tell whether .*c.csv replaces .*b.csv"):
        study.load_claims(path, replace=True)


def test_replacing_directory_removes_files_that_it_no_longer_has(study, tmp_path):
    directory = tmp_path / "claims"
    old_path = write_claims(directory / "setting=inpatient" / "part-a.csv", "old")
    study.load_claims(directory, write_claims(tmp_path / "outside.csv", "outside"))
    old_path.unlink()
    write_claims(directory / "setting=inpatient" / "part-b.csv", "new")
    with pytest.raises(UserError, match="part-a.csv is loaded but is no longer in its directory"):
        study.load_claims(directory)
    assert str(old_path) in str(study.load_claims(directory, replace=True))
    assert read_person_ids(study) == ["new", "outside"]
    study.unload("claims", str(directory))
    assert read_person_ids(study) == ["outside"]


def test_manifest_under_new_name_is_refused_until_old_one_is_unloaded(study, tmp_path):
    Image.new("L", (4, 4)).save(tmp_path / "a.png")
    for name, label in (("first.csv", "benign"), ("second.csv", "malignant")):
        (tmp_path / name).write_text(f"path,label\na.png,{label}\n")
    study.load_images(tmp_path / "first.csv", "set")
    with pytest.raises(UserError, match="cannot tell whether .*second.csv as set replaces .*first.csv as set"):
        study.load_images(tmp_path / "second.csv", "set", replace=True)
    study.unload("images", str(tmp_path / "first.csv"))
    study.load_images(tmp_path / "second.csv", "set", replace=True)
    assert study.sql("select label from raw.images").item() == "malignant"


def test_other_date_format_takes_effect_with_replace(study, tmp_path):
    write_claims(tmp_path / "ambiguous.csv", "1", day="03/04/2007")
    iso_path = write_claims(tmp_path / "iso.csv", "2")
    study.load_claims(tmp_path, date_format="month-first")
    assert study.load_claims(iso_path, date_format="day-first").headline == "Nothing new to load."
    with pytest.raises(UserError, match="ambiguous.csv is loaded with --date-format month-first. Pass --replace"):
        study.load_claims(tmp_path, date_format="day-first")
    study.load_claims(tmp_path, date_format="day-first", replace=True)
    assert study.sql("select day_first from raw.files")["day_first"].to_list() == [True, True]


def test_changed_column_mapping_reads_file_again_and_changes_its_digest(study, tmp_path, set_vars):
    (path := tmp_path / "a.csv").write_text("person_id,date,code,other\n1,2007-03-04,486,496\n")
    study.load_claims(path)
    first_digest = study.sql("select digest from raw.files").item()
    set_vars(study, claims_columns={"diagnoses": {"code": "other"}})
    study.load_claims(path)
    assert study.sql("select code from raw.diagnoses").item() == "496"
    assert study.sql("select digest from raw.files").item() != first_digest
    assert study.load_claims(path).headline == "Nothing new to load."
    set_vars(study, claims_columns={"diagnoses": {"code": ["code", "other"]}})
    study.load_claims(path)
    assert read_person_ids(study) == []
    assert study.sql("select code from raw.wide_diagnoses").rows() == [(["486", "496"],)]
