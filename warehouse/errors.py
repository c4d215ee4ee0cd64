"""Errors that the user can fix."""


class UserError(Exception):
    """An invalid command, setting or file. The message gives the cause and the remedy."""


class DatabaseBusyError(UserError):
    """Another process holds a conflicting lock on the warehouse."""
