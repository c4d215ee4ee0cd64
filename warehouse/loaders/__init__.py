"""Loaders, which copy the content of users' files into the `raw` schema as text."""
