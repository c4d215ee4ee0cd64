"""From a MEDS data set to cases and features, beside ACES and MEDS-Tab.

ACES finds the cases. It cannot match controls, so MEDS-Tab is given Epimart's matched sets at no cost, and computes
one aggregation over one window for them alone. Both tools run two workers. The features' values are not compared,
because MEDS-Tab 0.2.0 leaves out the last event at each time, which also saves it work.
"""

import os
from collections.abc import Iterator
from pathlib import Path

import duckdb
import numpy as np
import polars as pl

from analytics import Study
from benchmarks.harness import (
    Comparison,
    ensure_peer_interpreter,
    ensure_simulated_claims,
    measure_time,
    run_program,
)

PERSON_COUNT = int(os.environ.get("EPIMART_BENCHMARK_PERSONS", 200_000))
SHARD_COUNT = 4
LAG_DAYS = 90
MEDS_QUERY = """
    with persons as (select distinct person_id, sex, birth_date, death_date from '{claims}/persons.csv'),
    events as (
        select person_id, null::date as day, 'GENDER//' || sex as code from persons
        union all select person_id, birth_date, 'MEDS_BIRTH' from persons
        union all select person_id, death_date, 'MEDS_DEATH' from persons where death_date is not null
        union all select person_id, date, 'ICD9CM/' || code
        from read_csv('{claims}/diagnoses.csv', types = {{code: varchar}})
    )
    select
        regexp_extract(person_id, '[0-9]+')::bigint as subject_id,
        day::timestamp as time,
        code,
        null::float as numeric_value
    from events
    where subject_id % {shard_count} = {shard}
    order by subject_id, time nulls first
"""
ACES_TASK = r"""
predicates:
  lung_cancer: {code: {regex: '^ICD9CM/162(\.[2-9])?$'}}
trigger: lung_cancer
windows:
  history:
    start: null
    end: trigger
    start_inclusive: true
    end_inclusive: false
    has: {lung_cancer: "(None, 0)"}
    index_timestamp: end
"""
LABELS_QUERY = f"""
    select person_id::bigint as subject_id, (index_date - {LAG_DAYS + 1})::timestamp as prediction_time, is_case
    from marts.cohort order by all
"""


def benchmark_cohort_and_features(temporary_directory: Path) -> Iterator[Comparison]:
    # Hydra, which both tools use, fails on Python 3.14.
    peer_python = ensure_peer_interpreter("meds-tab==0.2.0", "es-aces==0.7.3", python="python3.13")
    claims = ensure_simulated_claims(PERSON_COUNT)
    (temporary_directory / "data" / "train").mkdir(parents=True)
    duckdb.execute("set enable_progress_bar = false")
    for shard in range(SHARD_COUNT):
        events = duckdb.sql(MEDS_QUERY.format(claims=claims, shard_count=SHARD_COUNT, shard=shard))
        events.write_parquet(str(temporary_directory / "data" / "train" / f"{shard}.parquet"))

    study = Study.init(temporary_directory / "study", require_confirmation=False, lag_days=LAG_DAYS, lookback_years=20)
    commands = [("analytics", "load", "claims", temporary_directory / "data"), ("dbt", "build")]
    timing = measure_time(lambda: [run_program(*command, cwd=study.root) for command in commands])

    labels = study.sql(LABELS_QUERY)
    (temporary_directory / "labels" / "train").mkdir(parents=True)
    for (shard,), shard_labels in labels.group_by(pl.col("subject_id") % SHARD_COUNT, maintain_order=True):
        shard_labels.write_parquet(temporary_directory / "labels" / "train" / f"{shard}.parquet")
    (temporary_directory / "cases.yaml").write_text(ACES_TASK)
    peer_timing = measure_time(lambda: _run_peers(peer_python.parent, temporary_directory))

    cases = set(labels.filter("is_case")["subject_id"])
    peer_cases = set(pl.read_parquet(temporary_directory / "cases" / "train")["subject_id"])
    peer_row_count = sum(np.load(path)["shape"][0] for path in temporary_directory.glob("features/**/count.npz"))
    yield Comparison(
        f"MEDS files to cohort and features, {PERSON_COUNT:,} people",
        "ACES and MEDS-Tab",
        timing,
        peer_timing,
        10,
        cases <= peer_cases and labels.height == peer_row_count,
        f"{len(cases):,} eligible cases among ACES's {len(peer_cases):,}; "
        f"{labels.height:,} and {peer_row_count:,} rows of features",
    )


def _run_peers(program_directory: Path, directory: Path) -> None:
    parallel = ["--multirun", "hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]
    shards = ",".join(f"train/{shard}" for shard in range(SHARD_COUNT))
    task = ["cohort_dir=.", "cohort_name=cases", "data=sharded", "data.standard=meds", "data.root=data"]
    paths = ["input_dir=data", "output_dir=features"]
    features = ["input_label_dir=labels", "tabularization.window_sizes=[full]", "tabularization.aggs=[code/count]"]
    for program, *arguments in (
        ["aces-cli", *parallel, *task, f"data.shard={shards}"],
        ["meds-tab-describe", *paths],
        ["meds-tab-tabularize-time-series", *parallel, "worker=range(0,2)", *paths, *features],
    ):
        run_program(program_directory / program, *arguments, cwd=directory)


BENCHMARKS = [benchmark_cohort_and_features]
