"""The docs' commands run as they are written. test_command_line.py and test_risk_guide.py run the risk guide's."""

import re
import shlex

import pytest
import typer

from analytics.cli import app
from analytics.simulate.images import simulate_images
from docs import write_python_reference
from tests.manual import PAGES, ROOT, read_code_blocks
from warehouse.settings import Settings


def list_commands(group):
    for command in group.commands.values():
        yield from list_commands(command) if hasattr(command, "commands") else [command]


def list_anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


COMMANDS = list(list_commands(typer.main.get_command(app)))


def test_image_guide_runs(run_command, study):
    """It downloads the pretrained weights, and trains for one epoch."""
    simulate_images(study.root / "nodules", patients=16, has_masks=True)
    simulate_images(study.root / "clinic", patients=2, seed=1)
    script = "".join(read_code_blocks("docs/images.md")).replace("train image-vit", "train image-vit --epochs 1")
    output = "".join(run_command(*shlex.split(line), cwd=study.root).stdout for line in script.splitlines())
    assert len(list((study.root / "outlines").glob("*.png"))) == 4 and "Imported" in output
    assert "malignant" in output and list((study.root / "heat_maps").glob("*.png"))


def test_python_example_runs(run_command, tmp_path):
    assert "auroc" in run_command("python", "-c", *read_code_blocks("docs/study.md", "python"), cwd=tmp_path).stdout
    assert (tmp_path / "factors.parquet").stat().st_size


def test_readme_commands_match_risk_guide():
    assert read_code_blocks("README.md")[1] == read_code_blocks("docs/risk.md")[0]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_documented_options_and_links_exist(page):
    text = page.read_text(encoding="utf-8")
    options = {
        name for command in COMMANDS for option in command.params for name in (*option.opts, *option.secondary_opts)
    }
    assert set(re.findall(r"(?<![\w-])--[a-z][a-z-]+", text)) <= options | {"--help"}
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / (path or page.name)
        assert target.exists()
        assert not anchor or anchor in list_anchors(target), f"{path}#{anchor}"


def test_python_reference_matches_docstrings():
    expected = write_python_reference.format_page()
    assert write_python_reference.PAGE_PATH.read_text(encoding="utf-8") == expected, "run `make docs`"


def test_every_setting_is_documented():
    text = next(page for page in PAGES if page.name == "settings.md").read_text()
    assert [name for name in Settings.model_fields if f"`{name}`" not in text] == []


def test_help_examples_parse():
    assert len(COMMANDS) > 15
    for command in COMMANDS:
        examples = re.findall(r"Example: analytics (.+)", command.epilog or "")
        assert examples, command.name
        for example in examples:
            arguments = shlex.split(example)
            command.make_context(command.name, arguments[arguments.index(command.name) + 1 :])
