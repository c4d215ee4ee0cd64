"""From CSV to a cohort to everyone's absolute risk, at the paper's size: 2 million simulated people."""

import json
import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import duckdb

from analytics import Study
from benchmarks.harness import Comparison, Timing, ensure_simulated_claims, measure_time, run_program

PERSON_COUNT = int(os.environ.get("EPIMART_BENCHMARK_PERSONS", 2_000_000))
COUNT_TOLERANCE = 0.002  # the relative difference allowed from the case and control counts of Epi::ccwc
DUCKDB_IMPORT_SCRIPT = """
import duckdb, sys
with duckdb.connect("peer.duckdb") as connection:
    for name in ("persons", "diagnoses", "registry", "prescriptions", "procedures", "measurements"):
        connection.read_csv(f"{sys.argv[1]}/{name}.csv", all_varchar=True).create(name)
    print(connection.sql("select count(*) from diagnoses").fetchall()[0][0])
"""
TEST_HISTORIES_QUERY = """
    select is_case, list(icd9) as codes from marts.cohort left join marts.cohort_history using (set_id, person_id)
    where split = 'test' group by set_id, person_id, is_case
"""
CCWC_SCRIPT = """
d <- read.csv("at_risk.csv")
sets <- Epi::ccwc(entry, exit, fail, controls = 4, match = list(stratum), data = d, silent = TRUE)
cat(sum(sets$Fail), sum(!sets$Fail))
"""


def ensure_claims_in_date_order() -> Path:
    """The simulated claims as insurers write them, made on first use: in date order, with 16-character random ids."""
    source_directory = ensure_simulated_claims(PERSON_COUNT)
    directory = source_directory.with_name(f"{source_directory.name}-by-date")
    if not directory.exists():
        (partial_directory := directory.with_suffix(".partial")).mkdir(exist_ok=True)
        duckdb.execute("set enable_progress_bar = false")
        for path in source_directory.glob("*.csv"):
            rows = duckdb.read_csv(path, all_varchar=True).select("* replace (left(md5(person_id), 16) as person_id)")
            rows.order("date" if "date" in rows.columns else "person_id").write_csv(str(partial_directory / path.name))
        partial_directory.rename(directory)
    return directory


def benchmark_claims_pipeline(temporary_directory: Path) -> Iterator[Comparison]:
    claims = ensure_claims_in_date_order()
    peer_timing = measure_time(
        lambda: int(run_program("python", "-c", DUCKDB_IMPORT_SCRIPT, claims, cwd=temporary_directory).split()[-1])
    )
    study = Study.init(temporary_directory / "study")
    load_timing = measure_time(lambda: run_program("analytics", "load", "claims", claims, cwd=study.root))
    build_timing = measure_time(lambda: run_program("dbt", "build", cwd=study.root))
    timing = Timing(load_timing.seconds + build_timing.seconds, max(load_timing.peak_gib, build_timing.peak_gib))
    diagnosis_count = study.sql("select count(*) from raw.diagnoses").item()
    label = f"CSV to cohort and features (load {load_timing.seconds:.0f} s, build {build_timing.seconds:.0f} s)"
    yield Comparison(
        label,
        "DuckDB's import alone",
        timing,
        peer_timing,
        0.5,
        diagnosis_count == peer_timing.answer,
        f"{diagnosis_count:,} diagnoses",
    )
    results = json.loads((study.root / "target" / "run_results.json").read_text())["results"]
    slowest_nodes = sorted(((result["execution_time"], result["unique_id"]) for result in results), reverse=True)[:8]
    print(*(f"{seconds:5.1f} s {name}" for seconds, name in slowest_nodes), sep="\n", file=sys.stderr)

    run_program("analytics", "train", "risk-dnn", cwd=study.root)
    timing = measure_time(
        lambda: run_program("analytics", "predict", "risk", "--as-of", "2008-01-01", "--years", 5, cwd=study.root)
    )
    eligible_count = study.sql("select count(*) from absolute_risks").item()
    overall_ratio = study.sql("select value from risk_validation where metric = 'observed_over_expected'").item()
    top_decile_ratio = study.sql("select observed_over_expected from risk_calibration where tenth = 10").item()
    evidence = (
        f"{eligible_count:,} eligible; observed over expected {overall_ratio:.3f}, top decile {top_decile_ratio:.3f}"
    )
    yield Comparison(
        "Five-year absolute risk", "one minute", timing, Timing(60), 1, 0.9 < overall_ratio < 1.1, evidence
    )


def benchmark_risk_set_matching(temporary_directory: Path) -> Iterator[Comparison]:
    """Whole commands, where R is given the eligibility table. One year has about as many cases as the paper."""
    study = Study.init(temporary_directory / "study", cases_from="2009-01-01", cases_to="2009-12-31")
    paths = [ensure_simulated_claims(PERSON_COUNT) / f"{name}.csv" for name in ("persons", "registry")]
    commands = [("analytics", "load", "claims", *paths), ("dbt", "build")]
    timing = measure_time(lambda: [run_program(*command, cwd=study.root) for command in commands])
    study.export(
        """
        select
            eligible_from - date '1990-01-01' - 0.5 as entry,
            least(eligible_to, outcome_date) - date '1990-01-01' + if(fail = 1, 0, 0.25) as exit,
            fail,
            concat(sex, birth_year, split) as stratum
        from (
            select
                *,
                if(year(outcome_date) = 2009 and outcome_date between eligible_from and eligible_to, 1, 0) as fail
            from intermediate.int_eligibility
        )
        where entry < exit
        """,
        temporary_directory / "at_risk.csv",
    )
    peer_timing = measure_time(lambda: run_program("Rscript", "-e", CCWC_SCRIPT, cwd=temporary_directory))
    cases, controls = map(float, peer_timing.answer.split()[-2:])
    counts = study.sql("select count(*) filter (is_case), count(*) filter (not is_case) from marts.cohort").row(0)
    is_consistent = (
        abs(cases - counts[0]) <= COUNT_TOLERANCE * cases and abs(controls - counts[1]) <= COUNT_TOLERANCE * controls
    )
    evidence = f"cases {counts[0]:,} and {cases:,.0f}; controls {counts[1]:,} and {controls:,.0f}"
    yield Comparison("Load and risk-set matching", "R's Epi::ccwc", timing, peer_timing, 2, is_consistent, evidence)


def benchmark_planted_effects(temporary_directory: Path) -> Iterator[Comparison]:
    """200,000 simulated people, with and without the planted effects. The true model uses the planted hazard ratios."""
    from sklearn.metrics import roc_auc_score

    for effects in (True, False):
        study = Study.init(temporary_directory / f"effects-{effects}")
        study.simulate(study.root / "claims", 200_000, seed=5, effects=effects)
        study.load_claims(study.root / "claims")
        study.build()
        timing = measure_time(lambda study=study: run_program("analytics", "train", "risk-dnn", cwd=study.root))
        hazard_ratios = json.loads((study.root / "claims" / "truth.json").read_text())["hazard_ratios"]
        test_histories = study.sql(TEST_HISTORIES_QUERY)
        true_model_auroc = roc_auc_score(
            test_histories["is_case"],
            [math.prod(hazard_ratios.get(code, 1) for code in codes) for codes in test_histories["codes"]],
        )
        auroc = study.sql("select value from metrics where split = 'test' and metric = 'auroc'").item()
        selected_codes = set(study.sql("select coalesce(icd9, feature) from factors where selected").to_series())
        cases = study.sql("select count(*) from marts.cohort where is_case").item()
        auroc_tolerance = 0.015 if effects else 0.03
        is_consistent = (
            hazard_ratios.keys() <= selected_codes
            and len(selected_codes) <= len(hazard_ratios) + 2
            and abs(auroc - true_model_auroc) < auroc_tolerance
        )
        evidence = (
            f"test AUROC {auroc:.3f}, true model {true_model_auroc:.3f}; "
            f"{len(selected_codes & hazard_ratios.keys())} of {len(hazard_ratios)} "
            f"planted codes and {len(selected_codes - hazard_ratios.keys())} others"
        )
        yield Comparison(
            f"`train risk-dnn` with selection, {cases:,} cases",
            "one minute",
            timing,
            Timing(60),
            1,
            is_consistent,
            evidence,
        )


BENCHMARKS = [benchmark_claims_pipeline, benchmark_risk_set_matching, benchmark_planted_effects]
