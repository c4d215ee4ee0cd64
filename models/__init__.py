"""Numerics: arrays in, arrays out. Nothing here knows of the database or the command line."""
