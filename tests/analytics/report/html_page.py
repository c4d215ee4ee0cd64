"""Reading a rendered report as a reader does: its text, headlines, subsections and table cells."""

import re
from html.parser import HTMLParser
from xml.etree import ElementTree

VOID_TAGS = {"meta", "link", "input"}


class TreeParser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.builder = ElementTree.TreeBuilder()

    def handle_starttag(self, tag, attributes):
        if tag not in VOID_TAGS:
            self.builder.start(tag, {name: value or "" for name, value in attributes})

    def handle_endtag(self, tag):
        self.builder.end(tag)

    def handle_data(self, data):
        self.builder.data(data)


def parse_html(html):
    parser = TreeParser()
    parser.feed(html)
    return parser.builder.close()


def get_text(element):
    return " ".join("".join(element.itertext()).split())


def get_headline(page, section_name):
    return page.find(f".//nav/a[@href='#{section_name}']")


def get_run_ids(subsection):
    return subsection.get("data-run-ids").split()


def get_described_run_ids(subsection):
    return {paragraph.get("data-run-id") for paragraph in subsection.findall(".//p[@data-run-id]")}


def find_subsection(page, heading_part, run_id=None):
    """Return the only subsection whose heading has `heading_part`, and that cites `run_id` if it is given."""
    (subsection,) = (
        article
        for article in page.iter("article")
        if heading_part in get_text(article.find("h3")) and run_id in (None, *get_run_ids(article))
    )
    return subsection


def find_block(subsection, title):
    """Return the figure or table with exactly this title, or None."""
    for block in subsection.findall(".//*[@data-file-stem]"):
        if re.fullmatch(rf"\w+ \d+ {re.escape(title)}( Out of date)?", get_text(block[0])):
            return block
    return None


def read_table(subsection, title):
    """Return the rows of a table, each as a dict from column name to text."""
    header, *rows = ([get_text(cell) for cell in row] for row in find_block(subsection, title).iter("tr"))
    return [dict(zip(header, row, strict=True)) for row in rows]


def assert_numbers_match(text, expected_values):
    """Assert that the numbers in `text` are `expected_values`, rounded to the digits that are shown."""
    numbers = re.findall(r"-?\d+(?:\.\d+)?", text.replace(",", "").replace("−", "-"))
    assert len(numbers) == len(expected_values), text
    for number, expected in zip(numbers, expected_values, strict=True):
        assert number == f"{expected:z.{len(number.partition('.')[2])}f}", text
