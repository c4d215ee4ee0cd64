"""A setting in dbt_project.yml is read as it was typed, or is refused."""

import pytest

from analytics import UserError
from warehouse.settings_file import read_settings_file


def read_settings(directory, *lines):
    (directory / "dbt_project.yml").write_text("name: study\nvars:\n" + "".join(f"  {line}\n" for line in lines))
    return read_settings_file(directory, {})


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("controls_per_case: 1:4", "line 3: YAML reads 1:4 in controls_per_case as 64. Write a plain number"),
        ("washout_days: 0730", "YAML reads 0730 in washout_days as 472"),
        ("excluded_codes: [140, 0703]", 'YAML reads 0703 in excluded_codes as 451. .* as in "0703"'),
        ("outcome_icd9: 410.10", "YAML reads 410.10 in outcome_icd9 as 410.1"),
        ("claims_columns: {persons: {person_id: NO}}", "YAML reads NO in person_id as False"),
        ("<<: {lag_days: 030}", "YAML reads 030 in lag_days as 24"),
        ("washout: 730", "no setting washout.* Did you mean washout_days"),
        ("lag_months: 6", "no setting lag_months.* Did you mean lag_days"),
        ("lag_days: 30\n  lag_days: 60", "lag_days on line 3 and again on line 4"),
        ("lag_days: 30\nvars:\n  seed: 1", "vars on line 2 and again on line 4"),
        ("seed: 1\nlag_days: 30", "lag_days is outside vars"),
        ("study: {lag_days: 30}", "lag_days has no effect under study"),
        ("- lag_days", "vars must have one `name: value` per line"),
        ("lag_days: [", "dbt_project.yml is not valid"),
    ],
)
def test_setting_that_would_be_misread_is_refused(tmp_path, line, message):
    with pytest.raises(UserError, match=message):
        read_settings(tmp_path, line)


def test_unambiguous_values_and_own_vars_are_accepted(tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "models" / "mine.sql").write_text("select {{ var('washout') }}")
    lines = ["test_fraction: 0.10", "washout_days: 1_000", 'excluded_codes: ["0703", 410.1]', "washout: 2", "ward: 010"]
    settings = read_settings(tmp_path, *lines)
    assert (settings.test_fraction, settings.washout_days, settings.excluded_codes) == (0.1, 1000, ["0703", "410.1"])


def test_vars_file_is_read_as_dbt_reads_it(tmp_path):
    (tmp_path / "vars.yml").write_text("vars:\n  lag_days: 30\n")
    assert read_settings(tmp_path).lag_days == 30
    with pytest.raises(UserError, match="both have vars"):
        read_settings(tmp_path, "seed: 1")
