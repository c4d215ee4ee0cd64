import os
import shutil
from contextlib import contextmanager
from xml.etree import ElementTree

import pytest
from PIL import Image

CAUSE_WITH_MARKUP = "<script>alert(1)</script>"
LABEL_WITH_MARKUP = "$x^$ <b>肺\x07"
TABLES_WITH_COLUMN_SQL = """select schema_name || '.' || table_name
from duckdb_columns() semi join duckdb_tables() using (table_oid) where column_name = ? and data_type = 'VARCHAR'"""


@pytest.fixture(scope="module")
def browser():
    if not (chromium_path := shutil.which("chromium")):
        stop_test = pytest.fail if os.environ.get("CI") else pytest.skip
        stop_test("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium_path)


@contextmanager
def open_tab(browser, path, width=1200):
    """Open `path`, and fail on a console message, a page error, a dialog, or a request for any other resource."""
    tab = browser.new_page(viewport={"width": width, "height": 900})
    errors = []

    def record_dialog(dialog):
        errors.append(dialog.message)
        dialog.dismiss()

    def record_external_request(request):
        if not request.url.startswith((path.as_uri(), "data:", "blob:")):
            errors.append(request.url)

    for event in ("console", "pageerror"):
        tab.on(event, lambda message: errors.append(str(message)))
    tab.on("dialog", record_dialog)
    tab.on("request", record_external_request)
    tab.goto(path.as_uri())
    yield tab
    tab.close()
    assert errors == []


def download_file(tab, file_format):
    with tab.expect_download() as download:
        tab.get_by_role("button", name=file_format).first.click()
    assert download.value.suggested_filename.endswith(file_format.lower())
    assert download.value.suggested_filename.startswith(("figure-01-", "table-01-"))
    return download.value.path()


@pytest.mark.parametrize("width", [1200, 360])
def test_page_opens_offline_and_fits_viewport(browser, demo_study, width):
    with open_tab(browser, demo_study.root / "report.html", width) as tab:
        assert tab.locator("svg").count() >= 15
        assert tab.evaluate("document.documentElement.scrollWidth") == width


def test_buttons_download_figures_and_tables(browser, demo_study):
    with open_tab(browser, demo_study.root / "report.html") as tab:
        assert "People in the data" in "".join(ElementTree.parse(download_file(tab, "SVG")).getroot().itertext())
        assert len(Image.open(download_file(tab, "PNG")).getcolors(2**24)) > 50
        assert download_file(tab, "CSV").read_text("utf-8-sig").startswith("Split,People at risk")


def test_markup_in_names_is_escaped(browser, copy_demo_study):
    study = copy_demo_study()
    with study.directory.connect(write=True) as connection:
        for column, pattern, replacement in (
            ("cause", "Tracheal%", CAUSE_WITH_MARKUP),
            ("label", "benign", LABEL_WITH_MARKUP),
            ("predicted", "benign", LABEL_WITH_MARKUP),
        ):
            for (table,) in connection.execute(TABLES_WITH_COLUMN_SQL, [column]).fetchall():
                connection.execute(f"update {table} set {column} = ? where {column} like ?", [replacement, pattern])
    study.report(title=f'"{CAUSE_WITH_MARKUP}')
    with open_tab(browser, study.root / "report.html") as tab:
        assert tab.locator("h1").inner_text() == f'"{CAUSE_WITH_MARKUP}'
        assert CAUSE_WITH_MARKUP in tab.locator("#burden h3").last.inner_text()
        assert tab.locator("svg text").all_text_contents().count(LABEL_WITH_MARKUP[:-1]) == 2
        assert tab.locator("script").count() == 1
        assert not tab.locator("svg b").count()
