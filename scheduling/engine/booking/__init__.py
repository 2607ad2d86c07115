"""Decisions about reservations: whether one fits, where it goes, and what would fit instead."""

from scheduling.engine.booking.calendar import FREEZE_S, Calendar, horizon
from scheduling.engine.booking.deciding import NoFit, book
from scheduling.engine.booking.placing import Fit, best_effort, fit_as_is
from scheduling.engine.booking.request import Misfit, Request, never_fits

__all__ = [
    "FREEZE_S",
    "Calendar",
    "Fit",
    "Misfit",
    "NoFit",
    "Request",
    "best_effort",
    "book",
    "fit_as_is",
    "horizon",
    "never_fits",
]
