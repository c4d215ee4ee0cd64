"""The `analytics` command. Each subcommand calls the `Study` method that declares its options."""

import errno
import os
import re
import sys
from pathlib import Path

import typer

from analytics.command_builder import (
    STUDY_OPTION,
    add_command,
    create_group,
    declare_parameter,
    format_examples,
    get_description,
)
from analytics.study import Study
from warehouse.errors import UserError

USER_ERROR_EXIT_STATUS = 2
INTERRUPT_EXIT_STATUS = 130
# PyTorch and XGBoost report most failed allocations as general errors, which only their text identifies.
GPU_MEMORY_ERROR_PATTERN = re.compile(r"CUDA (error: )?out of memory|CU(BLAS|DNN)_STATUS_ALLOC_FAILED")
CPU_MEMORY_ERROR_PATTERN = re.compile(r"DefaultCPUAllocator|bad_alloc|Cannot allocate memory")

app = create_group("Epimart: disease forecasts, risk scores and image diagnoses, as tables in DuckDB.")
load = create_group("Read files into the study.")
train = create_group("Fit a model to the marts, and write its results back as tables.")
predict = create_group("Apply a trained model.")
model = create_group("Share a model between studies.")
app.add_typer(load, name="load", epilog=format_examples("load claims extracts/"))
app.add_typer(train, name="train", epilog=format_examples("train risk-dnn"))
app.add_typer(predict, name="predict", epilog=format_examples("predict risk --as-of 2015-01-01 --years 5"))
app.add_typer(model, name="model", epilog=format_examples("model export risk-dnn lung-model"))


@app.callback(epilog=format_examples("demo"))
def set_default_study(study: Path | None = STUDY_OPTION) -> None:
    if study:
        os.environ["EPIMART_STUDY"] = str(study)


@app.command(
    "init",
    help=get_description(Study.init),
    epilog=format_examples("init study", "init breast --set outcome_icd9=174 --set outcome_sites=C50"),
)
def run_init(
    directory: Path = declare_parameter(Study.init, "directory", is_argument=True),
    preset: str = declare_parameter(Study.init, "preset"),
    assignments: list[str] | None = typer.Option(None, "--set", metavar="NAME=VALUE", help="A setting. Repeatable."),
) -> None:
    from warehouse.creation import create_study  # DuckDB and pydantic are slow to import
    from warehouse.settings import parse_assignment

    overrides = {}
    for name, value in map(parse_assignment, assignments or []):
        if name in overrides:
            raise UserError(f"--set {name} is repeated. Pass it once, with any list of values separated by commas.")
        overrides[name] = value
    for note in create_study(directory, preset, overrides):
        print(note)
    print(f"Created the study {directory}. Its design is in dbt_project.yml.\nNext, in that directory: analytics load")


@app.command(
    "sql",
    help=get_description(Study.sql),
    epilog=format_examples('sql "select * from risk_scores order by score desc limit 10"'),
)
def run_sql(
    query: str = declare_parameter(Study.sql, "query", is_argument=True),
    output_format: str | None = declare_parameter(Study.export, "format"),
    output: Path | None = typer.Option(None, help="Write the rows to this file instead of standard output."),
    write: bool = declare_parameter(Study.sql, "write"),
    overwrite: bool = declare_parameter(Study.export, "overwrite"),
    study: Path | None = STUDY_OPTION,
) -> None:
    from analytics.querying import print_query  # DuckDB is slow to import

    if output:
        print(Study(study).export(query, output, output_format, write, overwrite=overwrite), file=sys.stderr)
    else:
        print_query(Study(study).directory, query, output_format or "table", write)


add_command(app, "demo", Study.demo, "demo", "demo first-look", arguments=["directory"])
add_command(
    app,
    "simulate",
    Study.simulate,
    "simulate claims --persons 200000",
    "simulate claims --outcome stroke",
    arguments=["directory"],
)
add_command(app, "build", Study.build, "build", "build --target spark --source hdfs:///claims")
add_command(app, "status", Study.status, "status")
add_command(app, "unload", Study.unload, "unload claims registry.csv", arguments=["source", "names"])
add_command(app, "erase", Study.erase, "erase claims", "erase claims --persons withdrawn.txt", arguments=["source"])
add_command(app, "select", Study.select, "select --keep 305.1 --keep measurement:bmi", "select --cohort long_lag")
add_command(app, "joinpoint", Study.joinpoint, "joinpoint --metric Rate --age Age-standardized")
add_command(app, "estimate", Study.estimate, "estimate --exposure icd9:496 --adjust care:visits")
add_command(app, "age-period-cohort", Study.age_period_cohort, "age-period-cohort --measure Deaths --location China")
add_command(app, "report", Study.report, "report", "report --location China --export figures")

add_command(
    load,
    "claims",
    Study.load_claims,
    "load claims extracts/",
    "load claims visits.csv --date-format day-first",
    arguments=["paths"],
)
add_command(
    load,
    "gbd",
    Study.load_gbd,
    "load gbd IHME-GBD_2021_DATA-1.zip",
    "load gbd lung.csv --round 2021",
    arguments=["paths"],
)
add_command(load, "images", Study.load_images, "load images nodules/manifest.csv --dataset lidc", arguments=["path"])

add_command(
    train,
    "risk-dnn",
    Study.train_risk,
    "train risk-dnn",
    "train risk-dnn --recipe paper --epochs 50",
    fixed={"model": "risk-dnn"},
    description="Score the cohort with a neural network.",
)
for model_name, method_name in (("risk-logistic", "a logistic regression"), ("risk-xgboost", "boosted trees")):
    add_command(
        train,
        model_name,
        Study.train_risk,
        f"train {model_name}",
        fixed={"model": model_name, "epochs": None, "depths": False},
        description=f"Score the cohort with {method_name}.",
    )
add_command(
    train,
    "forecast",
    Study.train_forecast,
    "train forecast --measure Incidence --metric Rate --min-age 40",
    "train forecast --location China --recipe paper --compare",
)
add_command(train, "image-vit", Study.train_image_vit, "train image-vit --dataset lidc --folds 5")

add_command(predict, "risk", Study.predict_risk, "predict risk --as-of 2009-12-31 --years 5")
add_command(predict, "images", Study.predict_images, "predict images --dataset clinic --overlays heat_maps")

add_command(model, "export", Study.export_model, "model export risk-dnn lung-model", arguments=["model", "directory"])
add_command(model, "import", Study.import_model, "model import ../first-study/lung-model", arguments=["directory"])


def main() -> None:
    """Run the command. A user error or an exhausted resource prints one message and exits with status 2."""
    try:
        app()
    except Exception as error:
        # DuckDB wraps a KeyboardInterrupt in its own exception types.
        if isinstance(error.__context__, KeyboardInterrupt) or "nterrupt" in type(error).__name__:
            sys.exit(INTERRUPT_EXIT_STATUS)
        if not (message := _format_error(error)):
            raise
        print(f"Error: {message}", file=sys.stderr)
        sys.exit(USER_ERROR_EXIT_STATUS)


def _format_error(error: Exception) -> str | None:
    """Return the message for an error that the user can fix, or None for a defect that needs its traceback."""
    text = str(error)
    if isinstance(error, UserError):
        return text
    if any(os.strerror(code) in text for code in (errno.ENOSPC, errno.EFBIG, errno.EDQUOT)):
        return "The disk is full. No data is lost: free some disk space, and repeat the command."
    if "Out of Memory Error" in text:  # DuckDB
        return "There is not enough memory. No data is lost: raise EPIMART_MEMORY_LIMIT, and repeat the command."
    if GPU_MEMORY_ERROR_PATTERN.search(text):
        return (
            "There is not enough GPU memory. No data is lost: stop other programs that use the GPU, choose a "
            "smaller --backbone or pass --device cpu, and repeat the command."
        )
    if isinstance(error, MemoryError) or CPU_MEMORY_ERROR_PATTERN.search(text):
        return (
            "There is not enough memory. No data is lost: close other programs or request a larger allocation, "
            "and repeat the command."
        )
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}. Check the path and its permissions."
    return None
