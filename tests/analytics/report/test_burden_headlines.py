"""Which series the burden section headlines, and the words that identify it."""

from dataclasses import replace

import pytest

from analytics import Study
from analytics.report import context
from analytics.report.blocks import Figure, Note, Number, Table

HEADER = "measure,location,sex,age,cause,metric,year,val"
YEARS = range(2008, 2020)
DEMENTIA_AGES = ["60-64", "65-69", "70-74", "75-79", "80-84", "85-89", "90-94", "95+"]
STANDARDISED = "Age-standardized"


def format_rows(location, value, measure="Deaths", sex="Both", age=STANDARDISED, cause="Cause", growth=1.01):
    return [f"{measure},{location},{sex},{age},{cause},Rate,{year},{value * growth ** (year - 2019)}" for year in YEARS]


def write_download(directory, gbd_round, rows):
    path = directory / f"IHME-GBD_{gbd_round}_DATA-1.csv"
    path.write_text("\n".join([HEADER, *rows]))
    return path


def load_and_forecast(study, shared_data):
    directory = study.root
    rows = [
        *format_rows("Cervixland", 8, sex="Female"),
        *format_rows("Cervixland", 4),
        *format_rows("Rareland", 0.0000312),
        *format_rows("Smokeland", 30, measure="Summary exposure value"),
        *format_rows("Twiceland", 10),
    ]
    for index, age in enumerate(DEMENTIA_AGES):
        rows += format_rows("Oldland", 20 * 2.1**index, age=age, growth=1)
    study.load_gbd(write_download(directory, 2019, rows))
    study.load_gbd(write_download(directory, 2021, format_rows("Twiceland", 12)))
    study.load_gbd(shared_data / "gbd/exports/breast_china_global_2019.csv")
    study.build()
    study.train_forecast(cause="Cause")
    study.joinpoint(location="Oldland")
    study.train_forecast(
        cause="Breast cancer", location="China", measure="Deaths", metric="Rate", age=["All ages", STANDARDISED]
    )


@pytest.fixture(scope="module")
def burden_study(copy_cached_directory, shared_data):
    return Study(
        copy_cached_directory("report_burden", lambda directory: load_and_forecast(Study.init(directory), shared_data))
    )


@pytest.fixture(scope="module")
def read_section(burden_study, read_study_page):
    return lambda location: read_study_page(burden_study, location=location).sections[0]


def find_block(blocks, title):
    return next(block for block in blocks if isinstance(block, Figure | Table) and block.title.startswith(title))


def test_headline_uses_and_names_standard_of_its_round(read_section):
    section = read_section("Oldland")
    assert section.key_result.number.value_text == "188.3"
    assert "(GBD 2019), per 100,000. Age-standardized (60+), GBD 2019 standard" in section.key_result.description
    assert "GBD 2019 standard" in find_block(section.blocks, "Joinpoints").caption


def test_cancer_of_women_is_headlined_for_women(read_section):
    key_result = read_section("Cervixland").key_result
    assert "for women in Cervixland" in key_result.description
    assert key_result.number.value == pytest.approx(8 * 1.01**5, rel=0.05)


def test_small_rate_has_significant_digits(read_section):
    assert read_section("Rareland").key_result.number.value_text.startswith("0.00003")
    texts = [Number.with_significant_digits(value).value_text for value in (0, 0.00004567, 1.234, 188.34, 12345.6)]
    assert texts == ["0", "0.0000457", "1.23", "188.3", "12,346"]


def test_exposure_value_has_its_own_unit(read_section):
    key_result = read_section("Smokeland").key_result
    assert "scale of 0 to 100" in key_result.description
    assert "100,000" not in repr([key_result.description, key_result.subsection.blocks])


def test_rounds_have_distinct_labels(read_section):
    section = read_section("Twiceland")
    measures = [row[1] for row in find_block(section.blocks, "Forecasts of").rows if row[0] == "Twiceland"]
    assert measures == ["Deaths, Cause (GBD 2019)", "Deaths, Cause (GBD 2021)"]


def test_headline_figure_table_and_errors_are_of_one_series(burden_study, read_section):
    section = read_section("China")
    blocks = section.key_result.subsection.blocks
    assert STANDARDISED in section.key_result.description
    figure_data = find_block(blocks, "Observed and forecast").draw_content.keywords
    for rows in (figure_data["forecasts"], figure_data["observed"]):
        assert rows.select("metric", "age").unique().rows() == [("Rate", STANDARDISED)]
    assert section.key_result.number.value in figure_data["forecasts"]["value"]
    assert section.key_result.number in find_block(blocks, "Forecast by year").rows[-1]

    expected_errors = burden_study.sql(
        f"select mape from forecast_scores where metric = 'Rate' and panel like '% {STANDARDISED}' "
        "and location = 'China' order by model"
    )["mape"].to_list()
    overview_rows = find_block(section.blocks, "Forecasts of").rows
    (row,) = (row for row in overview_rows if section.key_result.number in row)
    assert [cell.value for cell in row[-2:]] == expected_errors
    # The mean over this panel and "All ages" is a win. The ensemble's error depends on the panels that it pools.
    assert expected_errors[0] > expected_errors[1] == pytest.approx(4.67, abs=0.005)


def test_stale_forecast_is_not_drawn_over_present_estimates(burden_study, read_study_page, monkeypatch):
    query_runs = context.query_runs
    monkeypatch.setattr(
        context, "query_runs", lambda *arguments: [replace(run, is_current=False) for run in query_runs(*arguments)]
    )
    blocks = read_study_page(burden_study, location="Rareland").sections[0].key_result.subsection.blocks
    assert find_block(blocks, "Observed and forecast").draw_content.keywords["observed"].is_empty()
    assert isinstance(blocks[0], Note)
    assert "Observed values and totals are left out" in blocks[0].text
