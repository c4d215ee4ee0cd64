"""The raw tables of images and their pixels."""

# The columns that raw.images had in format 1, with their DuckDB types. That format's digests depend on their order.
FORMAT_1_COLUMN_TYPES = (
    {"row_number": "integer"}
    | dict.fromkeys(["path", "patient_id", "label", "mask", "series_uid", "coord_x", "coord_y", "coord_z"], "varchar")
    | dict.fromkeys(["header_patient_id", "problem", "digest", "mask_digest"], "varchar")
    | dict.fromkeys(["height", "width", "channels"], "integer")
)
# These are null for the images that were loaded in format 1.
ADDED_COLUMN_TYPES = (
    dict.fromkeys(["lesion_id", "split", "window_source"], "varchar")
    | dict.fromkeys(["pixel_spacing_mm", "window_low", "window_high"], "double")
    | dict.fromkeys(["source_height", "source_width", "source_slice"], "integer")
    | {"source_affine": "double[]"}
)
IMAGE_COLUMN_TYPES = FORMAT_1_COLUMN_TYPES | ADDED_COLUMN_TYPES
# `copy_group` depends on the other images of the study, so these are not part of a data set's digest.
COPY_COLUMN_TYPES = {"copy_group": "varchar", "signature": "blob"}
PIXEL_COLUMNS = ("pixels", "mask_pixels")


def build_ddl() -> list[str]:
    image_columns = ", ".join(f"{name} {type_name}" for name, type_name in FORMAT_1_COLUMN_TYPES.items())
    pixel_columns = ", ".join(f"{name} blob using compression uncompressed" for name in PIXEL_COLUMNS)
    return [
        f"create table if not exists raw.images (file_id integer, dataset varchar, {image_columns})",
        *(
            f"alter table raw.images add column if not exists {name} {type_name}"
            for name, type_name in (ADDED_COLUMN_TYPES | COPY_COLUMN_TYPES).items()
        ),
        "create table if not exists raw.image_pixels "
        f"(file_id integer, row_number integer, start integer, {pixel_columns})",
    ]
