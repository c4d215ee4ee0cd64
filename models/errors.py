"""The exception that `models` raises for invalid data or options."""


class DataError(ValueError):
    """The data or the options cannot support this fit. The message gives the cause and the remedy."""
