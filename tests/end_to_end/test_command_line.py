"""Through the installed commands, as a user meets them."""

import json
import shutil

import pytest

from tests.claims_generator import HEADERS, write_csv
from tests.manual import read_code_blocks


def test_readme_commands_run_on_public_claims_and_study_is_relocatable(run_command, shared_data, tmp_path):
    (tmp_path / "synpuf").symlink_to(shared_data / "claims" / "synpuf_90k")
    run_command("bash", "-ec", read_code_blocks("docs/risk.md")[0], cwd=tmp_path)
    study = tmp_path / "study"
    output = run_command("analytics", "predict", "risk", "--as-of", "2008-12-31", "--years", 2, cwd=study).stdout
    assert "Estimated the 2-year risk" in output
    query = "select * from risk_scores order by score desc limit 10"
    top = json.loads(run_command("analytics", "sql", query, "--format", "json", cwd=study / "models").stdout)
    assert len(top) == 10 and 0 < top[-1]["score"] <= top[0]["score"] < 1
    logs = [path for part in ("logs", "target") for path in (study / part).rglob("*") if path.is_file()]
    assert logs and not any(top[0]["person_id"].encode() in path.read_bytes() for path in logs)

    # Moved, with an older Epimart's SQL and a model of the user's own, and built from elsewhere.
    moved = shutil.move(study, tmp_path / "my étude")
    (moved / "models" / "my_cases.sql").write_text(
        "select count(*) as cases from {{ ref('cohort') }} join {{ source('results', 'risk_scores') }} "
        "using (set_id, person_id, is_case) where is_case and model = 'risk-dnn'"
    )
    (moved / "dbt_packages" / "epimart" / "version").write_text("older")
    (moved / "dbt_packages" / "epimart" / "models" / "dropped_since.sql").write_text("not even SQL {{")
    run_command(
        "dbt", "build", "--select", "my_cases", "--project-dir", moved.name, "--profiles-dir", moved.name, cwd=tmp_path
    )
    assert not (tmp_path / "warehouse.duckdb").exists()
    csv_output = run_command(
        "analytics", "--study", moved, "sql", "from my_cases", "--format", "csv", cwd=tmp_path
    ).stdout
    assert 300 < int(csv_output.split()[1]) < 400  # of 972 with the outcome; years in an HMO are unobservable
    status = run_command("analytics", "status", "--study", moved, cwd=tmp_path).stdout
    assert "current" in status and "49 rows of claims: the date is not a date" in status

    run_command("dbt", "docs", "generate", cwd=moved)
    manifest, catalog = (
        json.loads((moved / "target" / name).read_text()) for name in ("manifest.json", "catalog.json")
    )
    marts = {name: node for name, node in catalog["nodes"].items() if node["metadata"]["schema"] == "marts"}
    assert len(marts) > 8
    for name, node in marts.items():
        described = {
            column for column, column_info in manifest["nodes"][name]["columns"].items() if column_info["description"]
        }
        assert manifest["nodes"][name]["description"] and described == set(node["columns"]), name


def test_user_errors_print_one_line_and_change_nothing(run_command, study, set_vars, tmp_path):
    def assert_refused(*arguments, expected_message):
        before = study.directory.warehouse_path.read_bytes()
        process = run_command("analytics", *arguments, cwd=study.root, exit_status=2)
        assert expected_message in process.stderr and process.stderr.count("\n") == 1
        assert (
            study.directory.warehouse_path.read_bytes() == before
            and not study.directory.saved_models_directory.exists()
        )

    assert_refused(
        "load",
        "claims",
        write_csv(tmp_path / "short.csv", ["person_id", "code"], []),
        expected_message="no column date",
    )
    assert_refused("select", expected_message="no claims data")
    person = ("P", "M", "1950-01-01", "2000-01-01", "2010-01-01", "")
    study.load_claims(write_csv(tmp_path / "persons.csv", HEADERS["persons"], [person]))
    assert_refused("train", "risk-dnn", expected_message="Run `dbt build`")
    study.build()
    assert_refused("train", "risk-logistic", expected_message="no usable diagnosis")
    study.load_claims(write_csv(tmp_path / "dx.csv", HEADERS["diagnoses"], [("P", "2005-01-01", "496", "inpatient")]))
    study.build()
    assert_refused("train", "risk-logistic", expected_message="The cohort has no cases")
    assert_refused("select", "--cohort", "other", expected_message="The cohorts are main")
    set_vars(study, lag_days=30)
    study.status()  # the first command after an edit updates meta.inputs
    assert_refused("train", "risk-logistic", expected_message="out of date")
    set_vars(study, lag_days="soon")
    assert_refused("build", expected_message="lag_days cannot be soon")
    assert "lag_days cannot be soon" in run_command("dbt", "build", cwd=study.root, exit_status=2).stdout


@pytest.mark.parametrize("arguments", [["--help"], ["status"], ["sql", "select 1"]])
def test_quick_commands_import_no_slow_library(run_command, study, arguments):
    imported = run_command("python", "-X", "importtime", "-m", "analytics", *arguments, cwd=study.root).stderr
    modules = {line.rpartition("|")[2].strip() for line in imported.splitlines()}
    assert "typer" in modules
    assert not modules & {"torch", "polars", "pandas", "sqlmodel", "dbt", "scipy", "matplotlib"}
    assert ("duckdb" in modules) == (arguments != ["--help"])
