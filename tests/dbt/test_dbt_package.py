"""Properties of the dbt package as a whole."""

from warehouse.dbt_package import PACKAGE_DIRECTORY


def test_dbt_docs_generate_emits_no_deprecation_warning(study, run_command):
    """`run_command` checks the output. A partial parse would skip the deprecation checks of unchanged files."""
    options = ["--no-partial-parse", "--show-all-deprecations"]
    process = run_command("dbt", "docs", "generate", *options, cwd=study.root)
    assert "Catalog written" in process.stdout
    assert "deprecat" not in process.stdout.replace(str(study.root), "").lower()


def test_only_dialect_macros_depend_on_target_type():
    paths = [path for pattern in ("*.sql", "*.yml") for path in PACKAGE_DIRECTORY.rglob(pattern)]
    assert paths
    assert [path.name for path in paths if "dialects" not in path.parts and "target.type" in path.read_text()] == []
