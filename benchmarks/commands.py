"""The first commands of a small study, beside the least that dbt can take: a warm build of one trivial model."""

import statistics
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from analytics import Study
from benchmarks.harness import Comparison, Timing, ensure_simulated_claims, measure_time, run_program

PERSON_COUNT = 30_000
REPEAT_COUNT = 3
BARE_PROJECT_FILES = {
    "dbt_project.yml": "{name: bare, profile: bare, flags: {send_anonymous_usage_stats: false}}",
    "profiles.yml": "bare: {target: local, outputs: {local: {type: duckdb, path: bare.duckdb}}}",
    "models/one.sql": "select 1 as one",
}


def benchmark_first_commands(temporary_directory: Path) -> Iterator[Comparison]:
    bare_project = temporary_directory / "bare"
    (bare_project / "models").mkdir(parents=True)
    for name, text in BARE_PROJECT_FILES.items():
        (bare_project / name).write_text(text)
    run_program("dbt", "build", cwd=bare_project)
    claims = ensure_simulated_claims(PERSON_COUNT)
    repeats = []
    for index in range(REPEAT_COUNT):
        study = Study.init(temporary_directory / f"study-{index}")
        commands = [
            partial(run_program, "dbt", "build", cwd=bare_project),
            partial(run_program, "analytics", "load", "claims", claims, cwd=study.root),
            partial(run_program, "dbt", "build", cwd=study.root),
            partial(run_program, "analytics", "train", "risk-dnn", cwd=study.root),
        ]
        repeats.append([measure_time(command).seconds for command in commands])
    bare, load, build, train = map(statistics.median, zip(*repeats, strict=True))
    case_count, score_count, member_count = study.sql(
        "select count(*) filter (is_case), (select count(*) from risk_scores), count(*) from marts.cohort"
    ).row(0)
    peer = "A warm dbt with one model"
    yield Comparison(
        "The first `dbt build`", peer, Timing(build), Timing(bare), 1 / 2, case_count > 0, f"{case_count} cases"
    )
    yield Comparison(
        f"Load ({load:.1f} s), build and `train risk-dnn` ({train:.1f} s)",
        peer,
        Timing(load + build + train),
        Timing(bare),
        1 / 4.5,
        score_count == member_count,
        f"{score_count} scores",
    )


BENCHMARKS = [benchmark_first_commands]
