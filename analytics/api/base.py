"""The state that every method of `Study` uses."""

from pathlib import Path


class StudyBase:
    def __init__(self, directory: str | Path | None = None) -> None:
        from warehouse.opening import open_study

        self.directory = open_study(directory)
        self.root = self.directory.root
