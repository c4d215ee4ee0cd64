models:
  - name: images
    description: >
      One row per usable image of a data set. The grain is (dataset, digest), and (file_id, row_number) is also unique.
      Spacing, window and source size are null for images that were loaded in format 1.
    columns:
      - {name: dataset, description: The name given to `analytics load images`}
      - {name: path, description: "The file, as listed. A nodule cut from a scan is `scan@x,y,z`, in millimetres"}
      - {name: patient_id, description: From the manifest or else the DICOM header. Equal ids are one patient in all data sets}
      - {name: label, description: "The class, if known. Spellings that differ only in case take the first one loaded"}
      - {name: split, description: "train, validation or test: given_split, or else 70/15/15 from a seeded hash of group_id"}
      - {name: group_id, description: "The grouping unit of splits, folds and intervals: the patient, or else the lesion, the scan or the image. Copies share one"}
      - {name: digest, description: "A hash of the pixels, which is equal for duplicates"}
      - {name: height, description: "In pixels, as stored"}
      - {name: width, description: "In pixels, as stored"}
      - {name: channels, description: "1 for grey, 3 for colour"}
      - {name: has_mask, description: Whether the image has a segmentation mask}
      - {name: file_id, description: "The id of the image's manifest or directory in raw.files"}
      - {name: row_number, description: "The image's position in that manifest or directory. With file_id, the key of its pixels in raw.image_pixels"}
      - {name: given_split, description: "The split that came with the data set, if any"}
      - {name: copy_group, description: "Equal for flipped, rotated and recompressed copies of an image, in all data sets"}
      - {name: pixel_spacing_mm, description: "The side of a stored pixel, which is square. Null if unknown"}
      - {name: window_low, description: "The source value that is stored as 0. Null for an 8-bit source"}
      - {name: window_high, description: "The source value that is stored as 255. Null for an 8-bit source"}
      - {name: window_source, description: "option (--window), ct (the default for CT) or range (the image's own minimum and maximum)"}
      - {name: source_height, description: "In pixels, of the source image. For a crop, of the scan's axial slice"}
      - {name: source_width, description: "In pixels, of the source image. For a crop, of the scan's axial slice"}
      - {name: source_slice, description: "For a crop, the index of its slice, from 0 at the most inferior"}
      - {name: source_affine, description: "The row-major 2 x 3 matrix that maps a stored pixel's (row, column, 1) to the source's (row, column)"}
