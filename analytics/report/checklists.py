"""Tables that say where the report answers each item of TRIPOD+AI and RECORD, and what the author must write."""

import tomllib
from collections.abc import Collection, Sequence
from pathlib import Path

from analytics.report.blocks import Note, Subsection, Table

ITEMS_PATH = Path(__file__).with_name("checklists.toml")
METHODS = "Methods"
AUTHOR_TEXT = "The author's to write"


def read_checklists() -> dict[str, dict]:
    return tomllib.loads(ITEMS_PATH.read_text(encoding="utf-8"))


def build_checklist_tables(subsections: Sequence[Subsection]) -> list[Table]:
    """Cite only the headings, figures and tables that are among `subsections`."""
    titles = [METHODS]
    for subsection in subsections:
        if blocks := [block for block in subsection.blocks if not isinstance(block, Note)]:
            titles += [subsection.heading, *(block.title for block in blocks)]
    caption = "The topics are summaries. Take each item's wording from the statement itself."
    columns = ["Item", "Topic", "In this report", "Left to the author"]
    return [
        Table(
            f"{name} checklist",
            columns,
            [_build_row(number, item, titles) for number, item in items.items()],
            caption,
            label_column_count=len(columns),
            is_collapsed=True,
            is_wide=True,
        )
        for name, items in read_checklists().items()
    ]


def _build_row(number: str, item: dict, titles: Collection[str]) -> list[str]:
    """`item["in"]` has the beginnings of titles, and `item["needs"]` the one without which none of them counts."""
    is_available = any(title.startswith(item.get("needs", "")) for title in titles)
    matches = (next((title for title in titles if title.startswith(prefix)), None) for prefix in item.get("in", ()))
    references = "; ".join(filter(None, matches)) if is_available else ""
    return [number, item["topic"], references, item.get("author", "") if references else AUTHOR_TEXT]
