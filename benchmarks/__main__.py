"""python -m benchmarks [MODULE[.FUNCTION]]...   Each function runs in a process of its own."""

import importlib
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import WORK_DIRECTORY

MODULES = (
    "commands",
    "cohort",
    "meds_tools",
    "risk",
    "paper_network",
    "burden",
    "burden_tables",
    "lstm_swarm",
    "imaging",
    "metrics",
    "scaling",
    "spark",
)


def run_benchmark(module: str, name: str) -> None:
    WORK_DIRECTORY.mkdir(exist_ok=True)
    all_agree = True
    with tempfile.TemporaryDirectory(dir=WORK_DIRECTORY) as directory:
        for row in getattr(importlib.import_module(f"benchmarks.{module}"), name)(Path(directory)):
            ratio, all_agree = row.theirs.seconds / row.ours.seconds, all_agree and row.agree
            cells = [
                row.path,
                row.peer,
                f"{row.ours.seconds:.3g} s",
                f"{row.theirs.seconds:.3g} s",
                f"{ratio:.3g}",
                f"{row.target:g} (missed)" if ratio < row.target else f"{row.target:g}",
                f"{row.ours.peak_gib:.1f}",
                row.evidence if row.agree else f"DISAGREE: {row.evidence}",
            ]
            print("| " + " | ".join(cells) + " |", flush=True)
    sys.exit(not all_agree)


def main(selectors: list[str]) -> None:
    print("| Path | Peer | Epimart | Peer's time | Times faster | Target | Peak GiB | Agreement |")
    print("|---" * 8 + "|", flush=True)
    failed = False
    for selector in selectors or MODULES:
        module, _, function_name = selector.partition(".")
        functions = [] if function_name else importlib.import_module(f"benchmarks.{module}").BENCHMARKS
        for name in [function_name] if function_name else [function.__name__ for function in functions]:
            script = f"from benchmarks.__main__ import run_benchmark; run_benchmark({module!r}, {name!r})"
            failed |= bool(subprocess.run([sys.executable, "-c", script]).returncode)
    sys.exit(failed)


if __name__ == "__main__":
    main(sys.argv[1:])
