"""Each claims command on a small input and on one ten times the size, which may take at most 12 times as long."""

from collections.abc import Callable, Iterator
from pathlib import Path

import duckdb

from analytics import Study
from benchmarks.harness import Comparison, Timing, ensure_simulated_claims, measure_time, run_program

SMALL_PERSON_COUNT = 50_000
LARGE_PERSON_COUNT = 500_000
MAX_TIME_RATIO = 12

# For each input format, the statements that write the simulated claims to `directory`.
STATEMENTS_BY_FORMAT = {
    "gzip": ["copy persons to '{directory}/p.csv.gz'", "copy diagnoses to '{directory}/d.csv.gz'"],
    "Parquet": ["copy persons to '{directory}/p.parquet'", "copy diagnoses to '{directory}/d.parquet'"],
    "a file per 100 people": [
        "copy (select *, left(person_id, 9) as part from diagnoses order by part) to '{directory}' "
        "(format csv, partition_by part)",
        "copy persons to '{directory}/p.csv'",
    ],
    "one stratum, month-first dates": [
        "copy (select * replace ('M' as sex, '1920-01-01' as birth_date) from persons) to '{directory}/p.csv'",
        "copy (select * replace (strftime(date::date, '%m/%d/%Y') as date) from diagnoses) to '{directory}/d.csv'",
    ],
    "synpuf": [
        f"copy (select person_id as DESYNPUF_ID, birth_date as BENE_BIRTH_DT, death_date as BENE_DEATH_DT, sex as "
        f"BENE_SEX_IDENT_CD from persons where {year} between year(enrolled_from::date) and year(enrolled_to::date)) "
        f"to '{{directory}}/DE1_0_{year}_Beneficiary.csv'"
        for year in range(2000, 2015)
    ]
    + [
        "copy (select person_id as DESYNPUF_ID, replace(date, '-', '') as CLM_FROM_DT, replace(code, '.', '') as "
        "ICD9_DGNS_CD_1, null as ICD9_DGNS_CD_2 from diagnoses) to '{directory}/claims.csv'"
    ],
    "omop": [
        "copy (select distinct person_id, if(sex = 'M', 8507, 8532) as gender_concept_id, left(birth_date, 4) as "
        "year_of_birth from persons) to '{directory}/person.csv'",
        "copy (select person_id, enrolled_from as observation_period_start_date, enrolled_to as "
        "observation_period_end_date from persons) to '{directory}/observation_period.csv'",
        "copy (select person_id, date as condition_start_date, code as condition_source_value from diagnoses) "
        "to '{directory}/condition_occurrence.csv'",
    ],
    "nhird, fixed width": [
        "copy persons to '{directory}/p.csv'",
        "copy (select rpad(repeat('0', 67) || rpad(replace(date, '-', ''), 24, ' ') || rpad(person_id, 40, ' ') || "
        "replace(code, '.', ''), 300, ' ') from diagnoses using sample 25% (bernoulli, 1)) to '{directory}/CD.DAT' "
        "(format csv, header false)",
    ],
}


def _compare_sizes(label: str, timings: dict[int, Timing], is_consistent: bool, evidence: str) -> Comparison:
    peer = f"{MAX_TIME_RATIO} times its {timings[SMALL_PERSON_COUNT].seconds:.1f} s on a tenth"
    return Comparison(
        label,
        peer,
        timings[LARGE_PERSON_COUNT],
        Timing(MAX_TIME_RATIO * timings[SMALL_PERSON_COUNT].seconds),
        1,
        is_consistent,
        evidence,
    )


def benchmark_layouts(temporary_directory: Path) -> Iterator[Comparison]:
    for index, (format_name, statements) in enumerate(STATEMENTS_BY_FORMAT.items()):
        timings = {}
        for person_count in (SMALL_PERSON_COUNT, LARGE_PERSON_COUNT):
            study = Study.init(temporary_directory / f"{index}-{person_count}")
            study.build()
            (data_directory := study.root / "data").mkdir()
            with duckdb.connect() as connection:
                connection.execute("set enable_progress_bar = false")
                for name in ("persons", "diagnoses"):
                    connection.read_csv(
                        ensure_simulated_claims(person_count) / f"{name}.csv", all_varchar=True
                    ).create_view(name)
                for statement in statements:
                    connection.execute(statement.format(directory=data_directory))
            timings[person_count] = measure_time(
                lambda study=study, data_directory=data_directory: (study.load_claims(data_directory), study.build())
            )
        case_count, rejected_count = study.sql(
            "select count(*), (select count(*) from marts.rejected_rows) from marts.cohort where is_case"
        ).row(0)
        yield _compare_sizes(
            f"Load and build: {format_name}",
            timings,
            case_count > 0 == rejected_count,
            f"{case_count:,} cases, {rejected_count} rejected",
        )


def benchmark_commands(temporary_directory: Path) -> Iterator[Comparison]:
    studies = {
        person_count: Study.init(temporary_directory / str(person_count))
        for person_count in (SMALL_PERSON_COUNT, LARGE_PERSON_COUNT)
    }
    argument_builders: dict[str, Callable[[int], list[object]]] = {
        "load claims": lambda person_count: ["load", "claims", ensure_simulated_claims(person_count)],
        "load claims, again": lambda person_count: ["load", "claims", ensure_simulated_claims(person_count)],
        "build": lambda _: ["build"],
        "build, with nothing changed": lambda _: ["build"],
        "train risk-dnn, with selection": lambda _: ["train", "risk-dnn"],
        "train risk-xgboost": lambda _: ["train", "risk-xgboost"],
        "predict risk": lambda _: ["predict", "risk", "--as-of", "2008-01-01", "--years", 5],
        "report": lambda _: ["report"],
    }
    for name, build_arguments in argument_builders.items():
        arguments = {person_count: build_arguments(person_count) for person_count in studies}
        timings = {
            size: measure_time(
                lambda size=size, command_arguments=arguments[size]: run_program(
                    "analytics", *command_arguments, cwd=studies[size].root
                )
            )
            for size in studies
        }
        yield _compare_sizes(f"`analytics {name}`", timings, True, "")
    for command_arguments in (
        ["--help"],
        ["status"],
        ["sql", "select * from risk_scores order by score desc limit 10"],
    ):
        timing = measure_time(
            lambda command_arguments=command_arguments: run_program(
                "analytics", *command_arguments, cwd=studies[LARGE_PERSON_COUNT].root
            )
        )
        yield Comparison(f"`analytics {command_arguments[0]}`", "one second", timing, Timing(1), 1, True, "")


BENCHMARKS = [benchmark_commands, benchmark_layouts]
