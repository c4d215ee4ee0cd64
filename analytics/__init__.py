"""Epimart's Python API: `from analytics import Study`."""

from analytics.study import Study
from analytics.summary import Summary
from warehouse.errors import UserError

__all__ = ["Study", "Summary", "UserError"]
