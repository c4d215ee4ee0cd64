import subprocess
import sys
from contextlib import contextmanager


@contextmanager
def hold_lock(study, read_only=True):
    """Hold the warehouse open in another process, as a notebook does."""
    script = f"import duckdb, sys; c = duckdb.connect(sys.argv[1], {read_only}); print(flush=True); sys.stdin.read()"
    with subprocess.Popen(
        [sys.executable, "-c", script, study.directory.warehouse_path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        assert process.stdout.readline()
        yield process
