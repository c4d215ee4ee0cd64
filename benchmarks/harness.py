"""Timing a path beside its peer.

A benchmark module lists its functions in BENCHMARKS. Each takes a scratch directory and yields Comparisons.
"""

import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

WORK_DIRECTORY = Path(__file__).with_name(".work")
SHARED_DATA_DIRECTORY = Path(__file__).parents[2] / "shared" / "data"


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_gib: float = float("nan")  # of this process and its children
    answer: Any = None


@dataclass(frozen=True)
class Comparison:
    path: str
    peer: str
    ours: Timing
    theirs: Timing
    target: float  # how many times faster than the peer ours should be
    agree: bool
    evidence: str  # what was compared to decide `agree`


def measure_time(function: Callable[[], Any]) -> Timing:
    finished, peak_bytes = threading.Event(), 0

    def sample_memory() -> None:
        nonlocal peak_bytes
        while True:
            with suppress(psutil.Error):
                processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
                peak_bytes = max(peak_bytes, sum(process.memory_info().rss for process in processes))
            if finished.wait(0.1):
                return

    sampler = threading.Thread(target=sample_memory)
    sampler.start()
    start = time.perf_counter()
    try:
        answer = function()
        seconds = time.perf_counter() - start
    finally:
        finished.set()
        sampler.join()
    return Timing(seconds, peak_bytes / 2**30, answer)


def run_program(program: str | Path, *arguments: object, cwd: Path | None = None) -> str:
    """Run a program, this environment's if it has one by that name, and return what it printed."""
    local_path = Path(sys.executable).parent / program
    command = [str(local_path) if local_path.exists() else str(program), *map(str, arguments)]
    process = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    if process.returncode:
        raise RuntimeError(f"{' '.join(command)} failed:\n{process.stdout}{process.stderr}")
    return process.stdout


def ensure_peer_interpreter(*requirements: str, python: str = sys.executable) -> Path:
    """The interpreter of an environment that holds a peer, made on first use."""
    directory = WORK_DIRECTORY / ("env-" + "".join(filter(str.isalnum, requirements[0])))
    if not (directory / "ready").exists():
        subprocess.run([python, "-m", "venv", directory], check=True)
        subprocess.run([directory / "bin" / "pip", "install", "--quiet", *requirements], check=True)
        (directory / "ready").touch()
    return directory / "bin" / "python"


def ensure_simulated_claims(persons: int) -> Path:
    """A directory of simulated claims, made on first use."""
    directory = WORK_DIRECTORY / f"claims-{persons}"
    if not (directory / "truth.json").exists():
        run_program("analytics", "simulate", directory, "--persons", persons)
    return directory
