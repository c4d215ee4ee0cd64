"""Erasing a source, or listed people, so that no byte of the study holds their ids."""
