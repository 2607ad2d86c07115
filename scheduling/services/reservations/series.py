"""Approving, rejecting or cancelling the dates of a series together."""

from dataclasses import dataclass
from datetime import date
from zoneinfo import ZoneInfo

from hardware.phrases import Phrase
from scheduling.core import access, ledger
from scheduling.engine.messages import Message
from scheduling.errors import Forbidden, NotFound
from scheduling.models import EventKind, Reservation, Series, User
from scheduling.services.reservations import batch_decisions, lifecycle, transitions
from scheduling.services.reservations.transitions import NOT_STARTED


@dataclass(frozen=True, slots=True)
class SeriesCounts:
    """How many dates each of the series' buttons would act on, as seen from one date."""

    day: date
    cancellable: int
    cancellable_from_day: int
    decidable: int


def series_counts(user: User, reservation: Reservation) -> SeriesCounts | None:
    if not (series := reservation.series):
        return None
    day, rights = _day_of(reservation, series), access.Rights(user)
    dates = cancellable_dates(user, series.pk)
    return SeriesCounts(
        day,
        cancellable=len(dates),
        cancellable_from_day=len(_from(day, dates, series)),
        decidable=len(_decidable(rights, dates)),
    )


def cancellable_dates(user: User, series_id: int, from_date: date | None = None) -> list[Reservation]:
    """Those that have not started. `from_date` is a day on the series' own clock, and is included."""
    series, rights = _get(series_id), access.Rights(user)
    dates = [each for each in series.reservations.order_by("start") if rights.is_inside(each)]
    if not dates:
        raise Forbidden(
            Phrase("Only its project's members and its pool's approvers may cancel {series}.", series=series)
        )
    return _from(from_date or date.min, [each for each in dates if each.state in NOT_STARTED], series)


def cancel_series(
    user: User, series_id: int, reason: str = "", from_date: date | None = None
) -> list[Reservation]:
    """Cancel the `cancellable_dates`: all of them, or none if anything fails."""
    lifecycle.check_reason(reason)
    with ledger.locked():
        dates = cancellable_dates(user, series_id, from_date)
        transitions.close_all(EventKind.RESERVATION_CANCELLED, dates, Message("cancelled"), user, reason)
    return dates


def decide_series(
    user: User, series_id: int, *, approve: bool, reason: str = "", seen: int | None = None
) -> batch_decisions.Decided:
    """Decide each undecided date. One that does not fit goes on waiting, and holds up no other."""
    lifecycle.check_reason(reason)
    series, rights = _get(series_id), access.Rights(user)
    dates = list(series.reservations.all())
    if not any(rights.approves(each.pool_id) for each in dates):
        raise Forbidden(
            Phrase("Only an admin or an approver of its pool may decide {series}.", series=series)
        )
    ids = [each.pk for each in _decidable(rights, dates)]
    return batch_decisions.decide(user, ids, [], approve=approve, reason=reason, seen=seen)


def _get(series_id: int) -> Series:
    if series := Series.objects.filter(pk=series_id).first():
        return series
    raise NotFound(Phrase("There is no series {number}.", number=series_id))


def _decidable(rights: access.Rights, dates: list[Reservation]) -> list[Reservation]:
    return [each for each in dates if each.is_undecided and rights.approves(each.pool_id)]


def _from(day: date, dates: list[Reservation], series: Series) -> list[Reservation]:
    return [each for each in dates if _day_of(each, series) >= day]


def _day_of(reservation: Reservation, series: Series) -> date:
    return reservation.start.astimezone(ZoneInfo(series.time_zone)).date()
