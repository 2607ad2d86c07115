"""Moving approved reservations to other nodes. A pool is read once for all of them, and written once."""

from collections import defaultdict, deque
from collections.abc import Collection, Mapping

from scheduling.core import bulk, ledger, snapshots
from scheduling.core.eviction import evict
from scheduling.engine import booking
from scheduling.engine.booking.rearrangement import MAX_EFFORT, effort_for
from scheduling.engine.messages import Message
from scheduling.models import Reservation
from scheduling.services.reservations import placement
from scheduling.services.reservations.calendars import PoolCalendar, horizon
from scheduling.services.reservations.draft_calendar import DraftCalendar

NODES_IN_AN_AREA = 64


def move(
    reasons: Mapping[Reservation, str],
    avoiding: Collection[int] = (),
    withdrawn: placement.Hosts | None = None,
) -> set[Reservation]:
    """Move the reservations that fit elsewhere, in this order, and say why. The others stay as they are.

    `withdrawn` has the earlier hosts of those whose allocations are gone already.
    """
    by_pool: dict[str, dict[Reservation, str]] = defaultdict(dict)
    for reservation, why in reasons.items():
        by_pool[reservation.pool_id][reservation] = why
    moved = set[Reservation]()
    for pool, its_reasons in by_pool.items():
        others = snapshots.serving([pool]).exclude(id__in=avoiding).values_list("id", flat=True)
        moved.update(
            _move_within(PoolCalendar(pool, list(others) if avoiding else None), its_reasons, withdrawn)
        )
    return moved


def _move_within(
    calendar: PoolCalendar, reasons: Mapping[Reservation, str], withdrawn: placement.Hosts | None
) -> list[Reservation]:
    now, draft = ledger.now(), DraftCalendar(calendar)
    requests = {each: snapshots.request(each, now) for each in reasons}
    since, until = zip(*(horizon(each, now) for each in requests.values()), strict=True)
    calendar.read(min(since), max(until))
    search, placed, why = _Search(draft), list[Reservation](), dict[int, str]()
    for each, request in requests.items():
        if fit := search.find(request):
            draft.book(request, fit)
            each.start, each.given_model = max(each.start, now), fit.gpu_model
            evict(fit.cut, each.start)
            why |= {pk: Message("makes_room", reservation=each) for pk in fit.moved if pk not in why}
            why[each.pk] = reasons[each]
            placed.append(each)
    if placed:
        rows = {each.pk: each for each in placed}
        rows |= Reservation.objects.in_bulk(why.keys() - rows.keys())
        placement.write(
            [placement.Placement(rows[pk], new, why[pk]) for pk, new in draft.assignments.items()], withdrawn
        )
        bulk.update(Reservation, ("start", "given_model"), [(r.start, r.given_model, r.pk) for r in placed])
    return placed


class _Search:
    """Finds room for many requests. A large pool is tried an area at a time, since trying all is slow."""

    def __init__(self, draft: DraftCalendar) -> None:
        self.draft, self.whole = draft, draft.stored.empty
        nodes = draft.stored.nodes if len(self.whole.nodes) > 2 * NODES_IN_AN_AREA else []
        firsts = range(0, len(nodes), NODES_IN_AN_AREA)
        self.areas = deque(self.whole.of_nodes(nodes[first : first + NODES_IN_AN_AREA]) for first in firsts)
        # A search that fails costs the most, and after one the change is either refused or forced.
        self.failures_left = MAX_EFFORT // max(1, effort_for(self.whole))
        self.searches_areas = bool(self.areas)

    def find(self, request: booking.Request) -> booking.Fit | None:
        if not self.whole.candidates(request):
            return None
        return self._as_is(request) or self._by_rearranging(request)

    def _as_is(self, request: booking.Request) -> booking.Fit | None:
        for _ in range(len(self.areas)):
            if fit := booking.fit_as_is(request, self.draft.as_is(request, self.areas[0])):
                return fit
            self.areas.rotate(-1)
        if self.areas and request.nodes == 1:
            return None
        return booking.fit_as_is(request, self.draft.as_is(request))

    def _by_rearranging(self, request: booking.Request) -> booking.Fit | None:
        if not self.failures_left:
            return None
        if self.searches_areas:
            self.areas.rotate(-1)
            if not booking.is_hopeless(request, self.draft.as_is(request, self.areas[0])):
                if fit := self._book(request, self.areas[0]):
                    return fit
                self.searches_areas = False
        if booking.is_hopeless(request, self.draft.as_is(request)):
            return None
        if not (fit := self._book(request, self.whole)):
            self.failures_left -= 1
        return fit

    def _book(self, request: booking.Request, area: booking.Calendar) -> booking.Fit | None:
        found = booking.book(
            request, self.draft.around(request, ledger.now(), area), ledger.now().timestamp()
        )
        return found if isinstance(found, booking.Fit) else None
