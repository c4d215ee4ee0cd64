"""Loading images. Each is decoded once and stored in the warehouse, so a study does not depend on the files."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import batched
from pathlib import Path

import pyarrow as pa

from warehouse.database import Connection
from warehouse.errors import UserError
from warehouse.loaders.file_registry import FileRecord, LoadResult, open_load_transaction
from warehouse.loaders.images.copy_groups import assign_copy_groups
from warehouse.loaders.images.decoding import decode_images
from warehouse.loaders.images.manifests import read_manifest
from warehouse.loaders.images.notes import describe_images, describe_rejections
from warehouse.loaders.images.pixels import ImageRecord
from warehouse.loaders.images.rows import Manifest
from warehouse.loaders.options import ImageLoadOptions
from warehouse.raw.images import FORMAT_1_COLUMN_TYPES, IMAGE_COLUMN_TYPES, PIXEL_COLUMNS
from warehouse.study_directory import StudyDirectory

# DuckDB buffers 122,880 new rows in memory before it writes any, which is too many for one row per image.
PIXEL_CHUNK_BYTES = 1000
IMAGE_BATCH_SIZE = 64
ARROW_TYPES = {
    "integer": pa.int32(),
    "varchar": pa.string(),
    "double": pa.float64(),
    "double[]": pa.list_(pa.float64()),
}
PIXEL_COLUMN_TYPES = dict.fromkeys(PIXEL_COLUMNS, pa.binary())
DECODED_SCHEMA = pa.schema(
    {name: ARROW_TYPES[type_name] for name, type_name in IMAGE_COLUMN_TYPES.items()}
    | {"signature": pa.binary()}
    | PIXEL_COLUMN_TYPES
)

type ProgressCallback = Callable[[int], object]


def load_images(
    study: StudyDirectory,
    path: str | Path,
    options: ImageLoadOptions,
    track_progress: Callable[[str, int], AbstractContextManager[ProgressCallback]],
) -> LoadResult:
    """Load the images at `path`. They are decoded to a temporary file, so that only the insert locks the warehouse."""
    with study.create_temporary_directory() as temporary_directory:
        manifest = read_manifest(Path(path).expanduser().absolute(), temporary_directory, options)
        arrow_path = temporary_directory / "images.arrow"
        with track_progress("Decoding images", len(manifest.rows)) as advance_progress:
            images = _write_decoded_images(manifest, options, arrow_path, advance_progress)
        notes = describe_rejections(images)
        if all(image["problem"] for image in images):
            remedy = (
                f"Paths are relative to {manifest.base_directory}; "
                "PNG, JPEG, TIFF, DICOM, NIfTI, MetaImage and NRRD are supported."
            )
            raise UserError(" ".join([f"{manifest.source_path.name} gives no usable image.", *notes, remedy]))
        record = FileRecord(
            raw_table="images",
            name=f"{options.dataset}/{manifest.source_path.name}",
            origin=f"{manifest.source_path.resolve()} as {options.dataset}",
            digest=_compute_digest(options.dataset, images, IMAGE_COLUMN_TYPES),
            simulated=manifest.is_simulated,
            row_count=len(manifest.rows),
        )
        with track_progress("Finding copies", len(images)) as advance_progress:
            signatures, signature_path = _read_signatures(arrow_path), temporary_directory / "signatures"
            copy_groups = assign_copy_groups(study, record.origin, signatures, signature_path, advance_progress)
        for image in images:
            image["copy_group"] = copy_groups.get(image["digest"], image["digest"])
        with open_load_transaction(study, "images", options.replace) as transaction:
            is_format_1 = _recognize_format_1_load(transaction.connection, record, options.dataset, images)
            if transaction.register_new_files([record]):
                _insert_images(transaction.connection, arrow_path, images, record.file_id, options.dataset)
                _insert_pixels(transaction.connection, arrow_path, record.file_id)
                transaction.result.notes += notes + manifest.notes + describe_images(images, options)
            elif is_format_1:
                transaction.result.notes.append(
                    "An earlier version loaded these images, without their spacing, window, given split and copies. "
                    "--replace records those, and can change the split."
                )
    return transaction.result


def _write_decoded_images(
    manifest: Manifest, options: ImageLoadOptions, arrow_path: Path, advance_progress: ProgressCallback
) -> list[ImageRecord]:
    """Decode `manifest` into an Arrow stream. Return the records without their pixels and signatures."""
    images = []
    with pa.ipc.new_stream(str(arrow_path), DECODED_SCHEMA) as writer:
        for records in batched(decode_images(manifest, options), IMAGE_BATCH_SIZE, strict=False):
            batch = pa.RecordBatch.from_pylist(list(records), DECODED_SCHEMA)
            writer.write_batch(batch)
            images += batch.select(list(IMAGE_COLUMN_TYPES)).to_pylist()
            advance_progress(len(records))
    return images


def _compute_digest(dataset: str, images: Sequence[ImageRecord], columns: Iterable[str]) -> str:
    """Hash the `columns` of a data set's images. Studies store the result, so its computation must not change."""
    hasher = hashlib.sha256(json.dumps(dataset).encode())
    for image in images:
        hasher.update(repr([image[name] for name in columns]).encode())
    return hasher.hexdigest()


def _recognize_format_1_load(
    connection: Connection, record: FileRecord, dataset: str, images: Sequence[ImageRecord]
) -> bool:
    """Return whether `images` were loaded in format 1. If so, their row of raw.files now identifies `record`."""
    format_1_digest = _compute_digest(dataset, images, FORMAT_1_COLUMN_TYPES)
    statement = "update raw.files set content_digest = ? where digest = ? returning file_id"
    return bool(connection.execute(statement, [record.digest, format_1_digest]).fetchall())


def _read_signatures(arrow_path: Path) -> Iterator[tuple[str, bytes]]:
    with pa.OSFile(str(arrow_path)) as file:
        for batch in pa.ipc.open_stream(file):
            for row in batch.select(["digest", "signature"]).drop_null().to_pylist():
                yield row["digest"], row["signature"]


def _insert_images(
    connection: Connection, arrow_path: Path, images: Sequence[ImageRecord], file_id: int, dataset: str
) -> None:
    group_field = pa.field("copy_group", pa.string())
    with pa.OSFile(str(arrow_path)) as file:
        batches = (
            batch.append_column(group_field, pa.array([image["copy_group"] for image in batch_images], pa.string()))
            for batch, batch_images in zip(
                pa.ipc.open_stream(file), batched(images, IMAGE_BATCH_SIZE, strict=False), strict=True
            )
        )
        connection.register("decoded", pa.RecordBatchReader.from_batches(DECODED_SCHEMA.append(group_field), batches))
        connection.execute(
            "insert into raw.images by name "
            f"select ? as file_id, ? as dataset, * exclude ({', '.join(PIXEL_COLUMNS)}) from decoded",
            [file_id, dataset],
        )


def _insert_pixels(connection: Connection, arrow_path: Path, file_id: int) -> None:
    schema = pa.schema(({"row_number": "int32", "start": "int32"} | PIXEL_COLUMN_TYPES).items())
    with pa.OSFile(str(arrow_path)) as file:
        chunk_batches = (
            pa.RecordBatch.from_pylist(list(_split_pixels(batch.to_pylist())), schema)
            for batch in pa.ipc.open_stream(file)
        )
        connection.register("pixel_chunks", pa.RecordBatchReader.from_batches(schema, chunk_batches))
        connection.execute("insert into raw.image_pixels select ?, * from pixel_chunks", [file_id])


def _split_pixels(records: list[ImageRecord]) -> Iterator[ImageRecord]:
    """Yield the rows of raw.image_pixels: one for each PIXEL_CHUNK_BYTES of an image."""
    for record in records:
        for start in range(0, len(record["pixels"] or b""), PIXEL_CHUNK_BYTES):
            end = start + PIXEL_CHUNK_BYTES
            chunks = {name: record[name][start:end] for name in PIXEL_COLUMN_TYPES if record[name] is not None}
            yield chunks | {"row_number": record["row_number"], "start": start}
