"""The commands of docs/trends.md on published data: their views, their report and its exports."""

import re
import shlex
import shutil

import docx
import polars as pl
import pytest

from analytics import Study, UserError
from analytics.report.blocks import Figure, Table
from tests.analytics.report.html_page import (
    assert_numbers_match,
    find_block,
    find_subsection,
    get_text,
    parse_html,
    read_table,
)
from tests.manual import read_code_blocks

TUBERCULOSIS = "Latent tuberculosis infection"
NCI_TABLES = ("holford_prostate", "clayton_lung")


def write_downloads(source_directory, output_directory):
    """Write the guide's downloads, and the inputs of NCI's results under locations that the guide does not select."""
    output_directory.mkdir(parents=True)
    for name in ("GBD_2023_latent_tb.csv.gz", "GBD2021SDI_1950_2021.csv.gz"):
        shutil.copy(source_directory / "countries" / name, output_directory)
    breast_cancer = pl.read_csv(source_directory / "exports/breast_china_global_2019.csv", infer_schema=False)
    breast_cancer.filter(location="China", measure="Deaths").write_csv(output_directory / "IHME-GBD_2019_DATA-1.csv")
    for name in NCI_TABLES:
        cells = pl.read_csv(source_directory / "registries" / f"{name}.csv", infer_schema=False)
        cells.with_columns(location=pl.lit(name), cause=pl.lit(name)).write_csv(output_directory / f"{name}.csv")
    labels = {"measure": "Incidence", "location": "Korea", "age": "Age-standardized", "cause": "TB", "metric": "Rate"}
    pl.read_csv(source_directory / "joinpoint/korea_incidence.csv").select(
        "year",
        "val",
        sex="sex_name",
        lower=pl.col("val") - 1.96 * pl.col("SE"),
        upper=pl.col("val") + 1.96 * pl.col("SE"),
        **{column: pl.lit(label) for column, label in labels.items()},
    ).write_csv(output_directory / "IHME-GBD_2021_DATA-1.csv")


@pytest.fixture(scope="module")
def copy_guide_study(copy_cached_directory, shared_data, run_command):
    def run_guide(directory):
        write_downloads(shared_data / "gbd", directory / "downloads")
        script = "".join(read_code_blocks("docs/trends.md"))
        init_command, *commands = map(shlex.split, re.split(r"\n(?=\w)", script))
        assert init_command[3:] == ["&&", "cd", "trends"]
        run_command(*init_command[:3], cwd=directory)
        outputs = [run_command(*command, cwd=directory / "trends").stdout for command in commands]
        (directory / "stdout.txt").write_text("".join(outputs))

    return lambda: Study(copy_cached_directory("trends_guide", run_guide) / "trends")


@pytest.fixture(scope="module")
def guide_study(copy_guide_study):
    return copy_guide_study()


@pytest.fixture(scope="module")
def page(guide_study):
    return parse_html((guide_study.root / "report.html").read_text())


def test_commands_print_what_guide_shows(guide_study):
    stdout = (guide_study.root.parent / "stdout.txt").read_text()
    expected_outputs = read_code_blocks("docs/trends.md", "text")
    assert len(expected_outputs) == 2
    for expected in expected_outputs:
        assert expected in stdout


def test_age_period_cohort_view_matches_nci(copy_guide_study, shared_data):
    study = copy_guide_study()
    study.age_period_cohort(cause=NCI_TABLES)
    directory = shared_data / "gbd" / "registries"
    expected = pl.read_csv(directory / "nci_apc_results.csv")
    actual = study.sql("select cause as data, quantity, midpoint, value, lower, upper from age_period_cohort")
    actual = expected.select("data", "quantity", "midpoint").join(
        actual, ["data", "quantity", "midpoint"], nulls_equal=True, maintain_order="left"
    )
    assert actual[:, 3:].to_numpy() == pytest.approx(expected[:, 3:].to_numpy(), rel=1e-5)
    expected = pl.read_csv(directory / "nci_apc_wald_tests.csv").sort("data", "test")
    actual = study.sql("from age_period_cohort_tests where cause = location order by cause, test")
    assert actual["chi_square"].to_list() == pytest.approx(expected["chi_square"].to_list(), rel=1e-5)
    with pytest.raises(UserError, match="No loaded series has the cause 'TB'"):  # it has no age groups
        study.age_period_cohort(cause="TB")


def test_joinpoint_view_matches_nci(copy_guide_study, shared_data):
    study = copy_guide_study()
    study.joinpoint(cause="TB")
    expected = pl.read_csv(shared_data / "gbd/joinpoint/korea_incidence_nci_apc.txt", separator="\t")
    actual = study.sql(
        "select from_year, to_year, apc, apc_lower, apc_upper from joinpoints where cause = 'TB' order by sex, segment"
    )
    assert actual.to_numpy() == pytest.approx(expected[:, 3:8].to_numpy(), abs=5e-5)


def test_every_figure_is_exported_in_all_formats_with_data(guide_study, page):
    stems = [figure.get("data-file-stem") for figure in page.iter("figure") if figure.find(".//svg") is not None]
    expected_titles = (
        *("rate-by-country-2017", "eapc-by-country-2004-to-2017", "rate-and-eapc-against-sdi", "slope-index-and"),
        *("by-age-and-sex-2019-china-deaths-breast-cancer", "joinpoints-global-prevalence", "age-period-and-cohort"),
    )
    assert [title for title in expected_titles if not any(title in stem for stem in stems)] == []
    expected_names = {f"{stem}.{suffix}" for stem in stems for suffix in ("svg", "pdf", "png", "csv")}
    assert {path.name for path in (guide_study.root / "figures").glob("figure-*")} == expected_names


def test_maps_have_every_countrys_rate(guide_study, page, shared_data):
    estimates = pl.read_csv(shared_data / "gbd/countries/GBD_2023_latent_tb.csv.gz")
    estimates = estimates.filter(age_name="Age-standardized", year=2017)
    (path,) = (guide_study.root / "figures").glob("*rate-by-country*.csv")
    actual = dict(pl.read_csv(path).select("location", "value").rows())
    expected = dict(estimates.select("location_name", "val").rows())
    assert len(actual) == 204
    assert actual == pytest.approx({location: expected[location] for location in actual}, rel=1e-6)
    assert find_block(find_subsection(page, "World maps"), "Locations not on the maps") is None


def test_unmapped_locations_are_listed_with_reason(copy_guide_study, read_study_page):
    study = copy_guide_study()
    with study.directory.connect(write=True) as connection:
        connection.execute("delete from marts.gbd_summary where location = 'Chad'")
        connection.execute("update marts.gbd_summary set eapc = null where location = 'Peru'")
        connection.execute(
            "update marts.gbd_summary set location = 'Atlantis', level = 'Other', iso3 = null where location = 'Nauru'"
        )
    blocks = read_study_page(study, cause=TUBERCULOSIS, location="Global").sections[0].blocks
    rows = next(block for block in blocks if isinstance(block, Table) and "not on" in block.title).rows
    assert [row[1:] for row in rows if row[0].startswith("EAPC")] == [
        ["Atlantis", "Not recognised as one of GBD's countries"],
        ["Peru", "No estimate for these years and ages"],
        ["Chad", "Not loaded"],
        ["Nauru", "Not loaded"],
    ]
    rate_map = next(block for block in blocks if isinstance(block, Figure))
    assert "202 countries and territories are shown" in rate_map.caption
    assert "Not shown: Atlantis; Chad; Nauru." in rate_map.caption


def test_location_is_selected_by_id(guide_study, read_study_page):
    (section,) = read_study_page(guide_study, location=35).sections
    assert section.subsections[-1].group.startswith(f"Georgia: Prevalence, {TUBERCULOSIS}")


def test_net_drifts_in_report_match_view(guide_study, page):
    row = read_table(find_subsection(page, "Age, period and cohort"), "Net drift and Wald tests")[0]
    query = "select value, lower, upper from age_period_cohort where quantity = 'net_drift' and sex = 'Female'"
    assert_numbers_match(row["Women"], guide_study.sql(query).row(0))


def test_word_tables_name_their_subject(guide_study):
    text = "\n".join(paragraph.text for paragraph in docx.Document(guide_study.root / "figures/tables.docx").paragraphs)
    assert "Annual percentage change. China: Deaths, Breast cancer (GBD 2019)" in text


def test_methods_state_what_was_run(page):
    text = get_text(page.find(".//section[@id='methods']"))
    assert "ages 15-94 and the years 1990 to 2019 in 5-year groups" in text
    assert "weighted by the inverse variance" in text
    assert "slope index of inequality" in text
    assert "We report the burden from 1990 to 2019" in text  # the tables that are not shown start in 1935
    assert "forecast" not in text
    assert "Small counts" not in text
