"""The commands that the README and the docs show."""

import os
import re
import shlex
from contextlib import chdir
from pathlib import Path

from typer.testing import CliRunner

from analytics.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def read_code_blocks(page, language="sh"):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def run_guide_commands(page, directory):
    """Run the commands of `page` in this process, which saves each command's imports, and return what they print."""
    outputs = []
    with chdir(directory):
        for program, *arguments in map(shlex.split, "".join(read_code_blocks(page)).splitlines()):
            if program == "cd":
                os.chdir(*arguments)
            else:
                result = CliRunner().invoke(app, arguments, catch_exceptions=False)
                assert (program, result.exit_code) == ("analytics", 0), result.output
                outputs.append(result.stdout)
    return "".join(outputs)
