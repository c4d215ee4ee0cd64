"""The commands of docs/burden.md, on IHME's estimates of latent tuberculosis and its tables of SDI."""

import re
import shlex
import shutil

import polars as pl

from tests.analytics.report.html_page import assert_numbers_match, get_text, parse_html
from tests.manual import read_code_blocks


def test_burden_guide_prints_its_outputs_and_writes_table_1(shared_data, run_command, tmp_path):
    source_directory = shared_data / "gbd" / "countries"
    shutil.copytree(source_directory, tmp_path / "downloads", ignore=shutil.ignore_patterns("location*", "*.geojson"))
    init_command, *commands = map(shlex.split, re.split(r"\n(?=\w)", "".join(read_code_blocks("docs/burden.md"))))
    run_command(*init_command[:3], cwd=tmp_path)
    study_directory = tmp_path / init_command[-1]
    stdout = "".join(run_command(*command, cwd=study_directory).stdout for command in commands)
    expected_outputs = read_code_blocks("docs/burden.md", "text")
    assert expected_outputs and [output for output in expected_outputs if output not in stdout] == []

    page = parse_html((study_directory / "report.html").read_text(encoding="utf-8"))
    cells = next(list(map(get_text, row)) for row in page.iter("tr") if get_text(row[0]) == "Cambodia")
    estimates = pl.read_csv(source_directory / "GBD_2023_latent_tb.csv.gz").filter(location_name="Cambodia")
    columns = [(year, metric) for year in (2004, 2017) for metric in ("Number", "Rate")]
    for cell, (year, metric) in zip(cells[1:5], columns, strict=True):
        age = "All ages" if metric == "Number" else "Age-standardized"
        expected = estimates.filter(year=year, metric_name=metric, age_name=age).select("val", "lower", "upper")
        assert_numbers_match(cell, expected.row(0))
