"""The claims loader, its ICD code lists, and its converters for NHIRD and Athena files."""
