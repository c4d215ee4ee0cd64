"""What the server of tests/forked_commands.py does once, before its first fork. It must leave no thread running."""

import contextlib
import gc
import importlib
import io
import tempfile
from pathlib import Path

from dbt.cli.main import cli

from warehouse.creation import create_study

# Not Polars, whose import starts threads.
SLOW_MODULES = ("analytics.cli", "scipy.optimize", "scipy.sparse", "matplotlib.figure", "torch", "timm")

with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory), contextlib.redirect_stdout(io.StringIO()):
    create_study(Path(directory), "default", {})
    with contextlib.suppress(SystemExit):
        cli(["build", "--no-static-parser"])  # that parser starts a thread pool
for name in SLOW_MODULES:
    importlib.import_module(name)
gc.freeze()
