"""Declarations of the tables in the `raw` schema, and of the file headers that map onto them."""
