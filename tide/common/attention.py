"""What needs this viewer's attention. To show another kind, add a function to `CHECKS`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from django.db.models import Count, Min
from django.utils import timezone

from hardware.models import CarbonSource, Node, Pool
from hardware.phrases import Phrase, joined
from scheduling.core.access import Rights
from scheduling.engine.messages import Message
from scheduling.models import Cluster, Reservation, ReservationState, Scheduler, UseFlag
from scheduling.services.notifications import channels
from scheduling.services.reservations import listing
from scheduling.services.sync import health
from scheduling.services.sync.usage import latest
from tide.common import formats
from tide.common.tones import Tone

MAX_LISTED_NAMES = 3


@dataclass(frozen=True)
class Concern:
    kind: str
    tone: Tone
    icon: str
    title: str
    detail: str
    page: str  # the URL name of where to act on it
    query: str = ""


def concerns(rights: Rights) -> list[Concern]:
    return [concern for check in CHECKS for concern in check(rights)]


def _scheduler(rights: Rights) -> Iterator[Concern]:
    state = Scheduler.get()
    if state.stalled:
        since = (
            Phrase("It last ran {ago}.", ago=formats.relative(state.last_tick_at))
            if state.last_tick_at
            else Phrase("It has not run.")
        )
        yield Concern("scheduler", "red", "activity", Phrase("The scheduler is stalled"), since, "scheduler")
    elif state.last_tick_error and rights.is_admin:
        title = Phrase("A step of the scheduler is failing")
        yield Concern("scheduler", "red", "activity", title, state.last_tick_error, "scheduler")


def _backends(rights: Rights) -> Iterator[Concern]:
    troubles = health.outages()
    if names := list(Pool.objects.filter(pk__in=troubles).values_list("name", flat=True)):
        title = Phrase.plural("{n:,} pool out of reach", "{n:,} pools out of reach", n=len(names))
        detail = Phrase("{names}. Tasks there neither start nor stop for now.", names=_listed(names))
        yield Concern("backends", "red", "unplug", title, detail, "pools")
    if names := list(Cluster.objects.exclude(unreachable_since=None).values_list("name", flat=True)):
        title = Phrase.plural("{n:,} cluster out of reach", "{n:,} clusters out of reach", n=len(names))
        yield Concern("clusters", "red", "unplug", title, _listed(names), "pools")


def _requests(rights: Rights) -> Iterator[Concern]:
    requests = listing.requests_awaiting(rights).filter(state=ReservationState.PENDING)
    changes = listing.amendments_awaiting(rights)
    for kind, rows in (("requests", requests), ("changes", changes)):
        found = rows.aggregate(count=Count("id"), oldest=Min("created_at"))
        if count := found["count"]:
            title = (
                Phrase.plural("{n:,} request to decide", "{n:,} requests to decide", n=count)
                if rows is requests
                else Phrase.plural("{n:,} change to decide", "{n:,} changes to decide", n=count)
            )
            detail = Phrase("The oldest came {ago}.", ago=formats.relative(found["oldest"]))
            yield Concern(kind, "amber", "inbox", title, detail, "approvals")


def _conflicts(rights: Rights) -> Iterator[Concern]:
    ours = listing.mine(rights.user)
    if count := Reservation.objects.filter(ours, state=ReservationState.CONFLICT).count():
        title = Phrase("{n:,} of your requests in conflict", n=count)
        detail = Phrase("Another time or pool may have room.")
        yield Concern(
            "own_conflicts", "orange", "triangle-alert", title, detail, "reservations", "?state=conflict"
        )
    others = listing.requests_awaiting(rights).exclude(ours)
    if count := others.filter(state=ReservationState.CONFLICT).count():
        title = Phrase.plural("{n:,} request in conflict", "{n:,} requests in conflict", n=count)
        detail = Phrase("No room now, displaced or flagged.")
        yield Concern("conflicts", "orange", "triangle-alert", title, detail, "approvals")


def _idle(rights: Rights) -> Iterator[Concern]:
    running = Reservation.objects.filter(state=ReservationState.RUNNING, project__in=rights.managed)
    if count := running.exclude(idle_warned_at=None).count():
        title = Phrase("{n:,} of your reservations idle", n=count)
        detail = Phrase("Use the GPUs, or release them for others.")
        yield Concern("idle", "amber", "moon", title, detail, "reservations")


def _misuse(rights: Rights) -> Iterator[Concern]:
    if not rights.is_approver:
        return
    reports = latest.reports() if rights.is_admin else latest.reports().filter(node__pool__in=rights.pools)
    counts = latest.counts(reports)
    titles = {
        UseFlag.INTRUDER: Phrase("{count:gpus} used by someone else", count=counts[UseFlag.INTRUDER]),
        UseFlag.UNBOOKED: Phrase("{count:gpus} busy but not booked", count=counts[UseFlag.UNBOOKED]),
    }
    detail = Phrase("Live use shows who, and where.")
    for flag, title in titles.items():
        if counts[flag]:
            yield Concern(flag.value, "orange", "gauge", title, detail, "usage", f"?show={flag.value}")


def _nodes(rights: Rights) -> Iterator[Concern]:
    down = Node.objects.filter(state=Node.State.OUT_OF_SERVICE)
    if names := list(down.values_list("name", flat=True)):
        title = Phrase.plural("{n:,} node out of service", "{n:,} nodes out of service", n=len(names))
        yield Concern("nodes", "pink", "server-off", title, _listed(names), "nodes", "?state=out_of_service")


def _agents(rights: Rights) -> Iterator[Concern]:
    silent = Node.objects.filter(agent__silent_at__lte=timezone.now(), state=Node.State.IN_SERVICE)
    if names := list(silent.values_list("name", flat=True)):
        title = Phrase.plural("{n:,} agent silent", "{n:,} agents silent", n=len(names))
        detail = Phrase("{names}. No new work goes there.", names=_listed(names))
        yield Concern("agents", "red", "unplug", title, detail, "pools")


def _deliveries(rights: Rights) -> Iterator[Concern]:
    if rights.is_admin and (newest := channels.troubled().order_by("-tried_at").first()):
        title = Phrase.plural(
            "{n:,} notice not delivered", "{n:,} notices not delivered", n=channels.troubled().count()
        )
        yield Concern("deliveries", "red", "mail-warning", title, newest.error, "delivery", "?show=failures")


def _carbon_feeds(rights: Rights) -> Iterator[Concern]:
    failing = CarbonSource.objects.exclude(error="").values_list("site__name", flat=True)
    if rights.is_admin and (names := list(failing)):
        title = Phrase.plural("{n:,} carbon feed failing", "{n:,} carbon feeds failing", n=len(names))
        yield Concern("carbon_feeds", "amber", "leaf", title, _listed(names), "carbon")


CHECKS: list[Callable[[Rights], Iterator[Concern]]] = [
    _scheduler,
    _backends,
    _requests,
    _conflicts,
    _idle,
    _misuse,
    _nodes,
    _agents,
    _deliveries,
    _carbon_feeds,
]


def _listed(names: list[str]) -> str:
    more = len(names) - MAX_LISTED_NAMES
    return Message("and_more", first=names[:MAX_LISTED_NAMES], n=more) if more > 0 else joined(names)
