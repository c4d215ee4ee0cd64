"""Size limits on input files. Each limit is well above what real extracts need."""

MAX_LINE_LENGTH = 1_000_000
MAX_COLUMN_COUNT = 5_000
MAX_LINES_ABOVE_HEADER = 50
# Text compresses by a factor of 5 to 50. An archive that exceeds both of these limits is rejected before extraction.
MAX_UNCHECKED_BYTES = 100_000_000
MAX_COMPRESSION_RATIO = 200
# A workbook is read into memory in full. This limit applies to its uncompressed size.
MAX_WORKBOOK_BYTES = 2_000_000_000
# A sheet whose filled cells span a rectangle that exceeds both of these limits is rejected.
MAX_UNCHECKED_SHEET_CELLS = 10_000_000
MAX_SHEET_CELLS_PER_VALUE = 20
