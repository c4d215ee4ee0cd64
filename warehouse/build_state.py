"""Whether the marts and the runs are current with respect to the loaded files and the settings."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from warehouse.code_lists import find_csv_paths
from warehouse.database import Connection
from warehouse.dbt_package import compute_sql_hash
from warehouse.designs import read_cohort_definitions
from warehouse.errors import UserError
from warehouse.hashing import hash_files
from warehouse.settings import MAIN_COHORT, Settings

SPARK_ORIGIN_PREFIX = "spark:"  # of `raw.files.origin`, for a table that is stored on Spark
FINGERPRINT_LENGTH = 16


class BuildState:
    """A snapshot of the loaded files and of the fingerprints in `meta.builds`."""

    def __init__(self, connection: Connection, settings: Settings) -> None:
        self.settings = settings
        self.cohorts = read_cohort_definitions(connection, settings)
        ((warehouse_path,),) = connection.execute(
            "select path from duckdb_databases() where database_name = current_database()"
        ).fetchall()
        self.study_root = Path(warehouse_path).parent
        self.file_digests: dict[str, str] = dict(
            connection.execute(
                "select source, string_agg(digest || day_first, ' ' order by digest) from raw.files group by source"
            ).fetchall()
        )
        spark_origin = connection.execute(
            f"select origin from raw.files where source = 'claims' and starts_with(origin, '{SPARK_ORIGIN_PREFIX}')"
        ).fetchone()
        self.spark_source: str | None = spark_origin[0].removeprefix(SPARK_ORIGIN_PREFIX) if spark_origin else None
        # The fingerprint of an incomplete build is None.
        self.build_fingerprints: dict[str, str | None] = dict(
            connection.execute("select build, case when complete then fingerprint end from meta.builds").fetchall()
        )

    def compute_input_fingerprint(self, sources: Iterable[str]) -> str:
        """Hash the files of `sources` and the settings that affect them. Each run records this value."""
        settings_by_source = {source: self.settings.get_fingerprint_settings(source) for source in sources}
        if "claims" in settings_by_source:
            settings_by_source["claims"] = self._describe_cohort(MAIN_COHORT)
            if other_cohorts := {name: self._describe_cohort(name) for name in self.cohorts if name != MAIN_COHORT}:
                settings_by_source["claims"]["cohorts"] = other_cohorts
        return self._hash_inputs(settings_by_source)

    def compute_cohort_fingerprint(self, name: str) -> str:
        """Hash the claims files and the settings of the cohort `name` alone."""
        return self._hash_inputs({"claims": self._describe_cohort(name)})

    def _describe_cohort(self, name: str) -> dict[str, Any]:
        """Return the non-default settings of the cohort `name`, with a hash of each CSV file that they name."""
        settings = self.cohorts[name].settings
        description = settings.get_fingerprint_settings("claims")
        for definition in settings.code_lists.values():
            for path in find_csv_paths(definition):
                if (self.study_root / path).is_file():
                    description[f"file:{path}"] = hash_files([self.study_root / path])
        return description

    def _hash_inputs(self, settings_by_source: Mapping[str, Any]) -> str:
        inputs = {source: [self.file_digests.get(source), values] for source, values in settings_by_source.items()}
        return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()[:FINGERPRINT_LENGTH]

    def compute_build_fingerprint(self, source: str) -> str:
        return self.compute_input_fingerprint([source]) + compute_sql_hash(source)[:FINGERPRINT_LENGTH]

    def get_stale_reason(self, source: str) -> str | None:
        """Return why the marts of `source` are stale, or None if they are current."""
        if source not in self.build_fingerprints:
            return "have not been built"
        if (fingerprint := self.build_fingerprints[source]) is None:
            return "are from a build that failed or did not finish"
        if fingerprint == self.compute_build_fingerprint(source):
            return None
        if fingerprint.startswith(self.compute_input_fingerprint([source])):
            return "were built by another version of Epimart"
        return "are out of date: the loaded files or the settings have changed since they were built"

    def get_rebuild_command(self, source: str) -> str:
        return "analytics build --target spark" if source == "claims" and self.spark_source else "dbt build"

    def format_stale_message(self, source: str) -> str | None:
        """Return the stale reason with the rebuild command, or None if the marts of `source` are current."""
        if not (reason := self.get_stale_reason(source)):
            return None
        command = self.get_rebuild_command(source)
        alternative = " or `analytics build`" if command == "dbt build" else ""
        return f"The {source} marts {reason}. Run `{command}`{alternative} first."

    def require_current(self, source: str) -> None:
        if source not in self.file_digests:
            raise UserError(f"This study has no {source} data. Run `analytics load {source} PATH`, then build.")
        if message := self.format_stale_message(source):
            raise UserError(message)
