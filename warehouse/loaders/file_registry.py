"""`raw.files`, the registry of loaded files. A file is loaded atomically and once, and can be replaced or unloaded."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, fields
from datetime import UTC, datetime
from pathlib import Path

from warehouse.database import Connection, open_transaction, quote_identifier
from warehouse.erasure.exclusion import compact_warehouse, delete_erased_persons
from warehouse.errors import UserError
from warehouse.loaders.replacement import FileComparison, FileIdentity
from warehouse.study_directory import StudyDirectory


@dataclass
class FileRecord:
    """A row of raw.files."""

    raw_table: str
    name: str
    origin: str
    digest: str  # a hash of the content and of how it is read; the fingerprints of builds and runs include it
    simulated: bool = False
    separator: str = ""
    day_first: bool = False
    row_count: int = 0
    file_id: int = -1  # assigned by `register_new_files`
    content_digest: str | None = None  # identifies the file under any column mapping; by default, `digest` does
    column_mapping: str | None = None  # JSON: the headers from which each raw column was read
    ignored_columns: list[str] | None = None

    @property
    def identity(self) -> FileIdentity:
        return FileIdentity(self.raw_table, self.name, self.origin, self.content_digest or self.digest)


@dataclass
class LoadResult:
    """The records of the added files, the names of the skipped ones, the origins of the replaced ones, and notes."""

    source: str
    added_records: list[FileRecord] = field(default_factory=list)
    unchanged_names: list[str] = field(default_factory=list)
    replaced_origins: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class LoadTransaction:
    """The state of a load, inside one database transaction."""

    def __init__(self, connection: Connection, source: str, replace: bool) -> None:
        self.connection = connection
        self.replace = replace
        self.result = LoadResult(source)

    def register_new_files(self, records: Sequence[FileRecord], directories: Collection[Path] = ()) -> list[FileRecord]:
        """Delete the files that `records` supersede. Return the `records` that are not loaded, each with a `file_id`.

        The caller inserts their rows and sets their `row_count`. `directories` are those that the user passed.
        """
        ((next_id,),) = self.connection.execute("select coalesce(max(file_id), 0) + 1 from raw.files").fetchall()
        kept_records = self._delete_superseded_files(records, directories)
        loaded_digests = {record.identity.content_digest for record in kept_records}
        origins_by_name = {record.name: record.origin for record in kept_records}
        new_records: dict[str, FileRecord] = {}
        for record in records:
            digest = record.identity.content_digest
            if digest in loaded_digests:
                self.result.unchanged_names.append(record.name)
            elif digest in new_records:
                self.result.notes.append(f"Skipped {record.origin}, which is a copy of {new_records[digest].origin}.")
            else:
                record.file_id = next_id + len(new_records)
                new_records[digest] = record
                if origin := origins_by_name.get(record.name):
                    self.result.notes.append(f"Kept {origin}, which has the same name as a new file.")
        self.result.added_records += new_records.values()
        return list(new_records.values())

    def _delete_superseded_files(
        self, records: Sequence[FileRecord], directories: Collection[Path]
    ) -> list[FileRecord]:
        """Delete the superseded files and those to read again, and update moved paths. Return the remaining files."""
        source = self.result.source
        loaded_records = {record.identity: record for record in read_file_records(self.connection, source)}
        comparison = FileComparison(source, list(loaded_records), [record.identity for record in records], directories)
        mappings = {record.identity.content_digest: record.column_mapping for record in records}
        if self.replace:
            deleted_files = set(comparison.find_superseded_files())
            deleted_files |= {file for file in loaded_records if file.content_digest in mappings}
        else:
            comparison.validate_no_superseded_files()
            deleted_files = {
                file
                for file, record in loaded_records.items()
                if record.column_mapping and mappings.get(file.content_digest) not in (None, record.column_mapping)
            }
            if deleted_files:
                self.result.notes.append("Files whose column mapping has changed were read again.")
        _delete_files(self.connection, [loaded_records[file] for file in deleted_files])
        self.result.replaced_origins += sorted(file.origin for file in deleted_files)
        for file, moved_file in comparison.find_moved_files():
            self.connection.execute(
                "update raw.files set name = ?, origin = ? where file_id = ? and origin <> 'erased'",
                [moved_file.name, moved_file.origin, loaded_records[file].file_id],
            )
        return read_file_records(self.connection, source)


@contextmanager
def open_load_transaction(study: StudyDirectory, source: str, replace: bool = False) -> Iterator[LoadTransaction]:
    """Commit the block's changes to the raw tables together with their rows of raw.files, or roll back on an error."""
    with study.connect(write=True) as connection, open_transaction(connection):
        transaction = LoadTransaction(connection, source, replace)
        yield transaction
        if records := transaction.result.added_records:
            connection.execute(
                "insert into raw.files by name select unnest(?, recursive := true), ? as source, ? as loaded_at",
                [[asdict(record) for record in records], source, datetime.now(UTC).replace(tzinfo=None)],
            )
        erased_count = delete_erased_persons(connection, source, [record.file_id for record in records])
    if erased_count:
        transaction.result.notes.append(f"Left out the rows of {erased_count:,} erased person(s).")
        compact_warehouse(study)


def unload_files(study: StudyDirectory, source: str, names: Sequence[str] = ()) -> list[str]:
    """Delete the files of `source` that `names` select, or all of them by default. Return their names."""
    with study.connect(write=True) as connection, open_transaction(connection):
        records = read_file_records(connection, source)
        if not records:
            raise UserError(f"This study has no {source} data to unload. The sources are claims, gbd and images.")
        if names:
            file_ids = {record.file_id for name in names for record in _select_files(records, name)}
            records = [record for record in records if record.file_id in file_ids]
        _delete_files(connection, records)
    return [record.name for record in records]


def read_file_records(connection: Connection, source: str) -> list[FileRecord]:
    columns = ", ".join(column.name for column in fields(FileRecord))
    rows = connection.execute(f"select {columns} from raw.files where source = ? order by file_id", [source])
    return [FileRecord(*row) for row in rows.fetchall()]


def _select_files(records: Sequence[FileRecord], name: str) -> list[FileRecord]:
    """Return the `records` with this name, archive, data set or origin, or else those at or under this path."""
    matches = [record for record in records if name in (record.name, record.name.partition("/")[0], record.origin)]
    if len({record.name for record in matches}) < len(matches):
        origins = ", ".join(record.origin for record in matches)
        raise UserError(f"Several loaded files are named {name}. Pass one of these paths: {origins}.")
    if name and not matches:
        path = Path(name).expanduser().resolve()
        matches = [record for record in records if record.identity.path.is_relative_to(path)]
    if not matches:
        raise UserError(f"No loaded file is named {name}. The table raw.files lists them.")
    return matches


def _delete_files(connection: Connection, files: Iterable[FileRecord]) -> None:
    """Delete the rows of `files` from every raw table that has a `file_id`, including raw.files."""
    if not (file_ids := [file.file_id for file in files]):
        return
    tables = connection.execute(
        "select table_name from duckdb_columns() where schema_name = 'raw' and column_name = 'file_id'"
    ).fetchall()
    for (table,) in tables:
        connection.execute(f"delete from raw.{quote_identifier(table)} where file_id in (select unnest(?))", [file_ids])
