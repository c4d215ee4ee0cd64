"""The request to the Spark driver, and the files in its temporary directory that hold its input and output."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from warehouse.errors import UserError
from warehouse.loaders.file_registry import FileRecord
from warehouse.settings import Settings

REQUEST_FILE = "request.pickle"  # a SparkBuildRequest
RESPONSE_FILE = "response.pickle"  # a FileRecord per source table, or a UserError
CODE_LISTS_FILE = "code_lists.duckdb"

# The driver writes each table as NAME.parquet, which is imported into this schema of the warehouse.
OUTPUT_TABLE_SCHEMAS = {
    "cohort": "marts",
    "cohort_history": "marts",
    "cohort_attrition": "marts",
    "cohort_characteristics": "marts",
    "cohort_means": "marts",
    "cohort_follow_up": "marts",
    "cohort_designs": "marts",
    "source_coverage": "marts",
    "cases_by_quarter": "marts",
    "features": "marts",
    "feature_catalog": "marts",
    "icd9_categories": "reference",
    "rejected_claims": "intermediate",
}
REJECTION_COUNTS_TABLE = "spark_rejections"
MAX_EXAMPLES_PER_REASON = 100


@dataclass(frozen=True)
class SparkBuildRequest:
    study_root: Path
    log_directory: Path
    source: str
    settings: Settings
    date_format: str | None = None
    codes_are_whole: bool = False
    validated_tables: dict[str, FileRecord] = field(default_factory=dict)  # from the previous build, by digest


def is_schema_name(source: str) -> bool:
    return bool(re.fullmatch(r"\w+(\.\w+)?", source))


def resolve_source(source: str | Path) -> str:
    """Convert a local directory to a `file:` URI, because a cluster resolves a bare path on its own file system."""
    path = Path(source).expanduser()
    if not str(source).strip() or path.is_file():
        raise UserError(f"--source takes the directory or the schema that holds persons and diagnoses, not '{source}'.")
    if path.is_dir() or isinstance(source, Path) or source.startswith((".", "~")):
        return f"file:{path.resolve().as_posix()}"
    return source
