"""Whether a request can be promised, and at what cost to others."""

from dataclasses import dataclass

from scheduling.engine.booking.calendar import Calendar
from scheduling.engine.booking.placing import Fit, cheapest_place, fit_as_is, fit_by_cutting, overlap
from scheduling.engine.booking.request import Request, never_fits
from scheduling.engine.fleet import Hold


@dataclass(frozen=True, slots=True)
class NoFit:
    sentence: str
    blockers: tuple[Hold, ...] = ()  # what is in the way where the request collides least


def book(request: Request, calendar: Calendar, now: float) -> Fit | NoFit:
    """Needs the holds that overlap `horizon(request)`. The request's own holds are ignored."""
    if fit := fit_as_is(request, calendar) or fit_by_cutting(request, calendar):
        return fit
    if misfit := never_fits(request, list(calendar.nodes.values())):
        return NoFit(misfit.sentence)
    _, offers = cheapest_place(request, calendar, overlap(request)) or ("", [])
    return NoFit(
        "Too little is free for the whole period.", tuple(h for each in offers for h in each.displaced)
    )
