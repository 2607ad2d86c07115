"""Bringing in the bookings that a lab has kept in a spreadsheet."""

from scheduling.services.reservations.importing.plan import Collisions, Entry, Options, Outcome, Report
from scheduling.services.reservations.importing.saving import import_bookings

__all__ = ["Collisions", "Entry", "Options", "Outcome", "Report", "import_bookings"]
