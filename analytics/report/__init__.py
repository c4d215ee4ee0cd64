"""The report: results are read into blocks, small counts are suppressed, and the blocks are rendered as one page."""
