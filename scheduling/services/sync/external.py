"""Recording outside work, and what follows from it: alerts, loans called back, and reservations' use."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from operator import attrgetter

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from hardware.models import Node
from scheduling.core import bulk, events, eviction, external, ledger, snapshots
from scheduling.core.jobs import request_tick
from scheduling.engine.attribution import Attribution, ExternalWork
from scheduling.engine.messages import Message
from scheduling.models import Allocation, EventKind, ExternalWorkload, Reservation, ReservationState, Task
from scheduling.models.external import FRESH_FOR
from scheduling.models.reservation import LIVE, UNDECIDED
from scheduling.services.carbon import outside_jobs
from scheduling.services.sync import alerts
from scheduling.services.sync.usage import owners

Verdict = ExternalWorkload.Verdict

CHANGING = (
    *("node_id", "gpus", "gpu_indices", "cpus", "memory_gib"),
    *("user_id", "reservation_id", "verdict", "verdict_since", "start", "end"),
)
ROWS_PER_WRITE = 1000  # on SQLite every write holds up all others


def record(
    nodes: QuerySet[Node],
    found: Iterable[ExternalWork],
    *,
    sees_all: bool = True,
    ended: Iterable[ExternalWork] = (),
) -> None:
    """Replace what is known of the outside work on these nodes with what one successful look found.

    Without `sees_all`, the look does not show that the nodes' other GPUs are idle. Only one caller at a
    time looks at a node, so the ledger lock is taken just for what follows from the rows. `ended` are jobs
    that a cluster's own scheduler says are over.
    """
    now = timezone.now()
    known = {row.key: row for row in ExternalWorkload.objects.on(nodes)}
    rows = [_row(work, known.get(work.key), now) for work in found]
    rows.sort(key=lambda row: (row.pk is None, row.pk))  # the oldest work is attributed first
    in_use = _entitle_logins(rows, now)
    over = [_row(work, None, now) for work in ended]
    _identify_jobs(nodes, [row for row in (*rows, *over) if row.end and row.login])
    attributions = external.attribute(rows, now)
    _set_verdicts(rows, attributions, known, now)
    _keep_history(_store(nodes, rows, known, now), over)
    conflicts = {row: each.conflicts_with for row, each in zip(rows, attributions, strict=True) if each}
    _store_conflicts(nodes, conflicts)
    alerts.send(alerts.about_workloads(conflicts, now), now)
    _recall_loans({task for each in attributions if each for task in each.displaces})
    _note_use(nodes, in_use, now, sees_all)


def _row(work: ExternalWork, old: ExternalWorkload | None, now: datetime) -> ExternalWorkload:
    fields = work._asdict()
    if work.start and work.end:
        fields |= {"start": snapshots.moment(work.start), "end": snapshots.moment(work.end)}
    return ExternalWorkload(
        pk=old.pk if old else None,
        node_id=fields.pop("node"),
        reservation_id=fields.pop("reservation"),
        knows_devices=bool(work.gpu_indices),
        first_seen_at=now,
        seen_at=now,
        **fields,
    )


def _identify_jobs(nodes: QuerySet[Node], jobs: Sequence[ExternalWorkload]) -> None:
    """A cluster may remember a reservation of which we have no record, as after a restore."""
    if not jobs:
        return
    users = owners.of_cluster(nodes, {row.login or "" for row in jobs})
    named = Reservation.objects.filter(pk__in={row.reservation_id for row in jobs})
    reservations = set(named.values_list("pk", flat=True))
    for row in jobs:
        row.user = users.get(row.login or "")
        row.reservation_id = row.reservation_id if row.reservation_id in reservations else None


def _entitle_logins(rows: Sequence[ExternalWorkload], now: datetime) -> set[int]:
    """A process carries no label. It is entitled to a reservation of its GPU whose team its user is on.

    Returns all such reservations, since on a shared GPU there is no telling which of them it uses.
    """
    entitled: set[int] = set()
    processes = [row for row in rows if row.knows_devices and not row.reservation_id]
    if not processes:
        return entitled
    users = owners.users_of({row.login for row in processes if row.login})
    proved = owners.proved_on({row.node_id for row in processes})
    held = Allocation.objects.at(now).filter(node__in={row.node_id for row in processes})
    holders = defaultdict[tuple[int | None, int], list[Reservation]](list)
    for allocation in held.exclude(reservation=None).prefetch_related("reservation__project__members"):
        assert allocation.reservation
        for index in allocation.gpu_indices:
            holders[allocation.node_id, index].append(allocation.reservation)
    for row in processes:
        row.user = proved.get((row.node_id, row.login)) or users.get(row.login or "")
        for holder in holders[row.node_id, row.gpu_indices[0]]:
            if owners.is_on_team(row, holder) or (row.login or "") in owners.ANONYMOUS:
                row.reservation = holder
                entitled.add(holder.pk)
    return entitled


def _set_verdicts(
    rows: Sequence[ExternalWorkload],
    attributions: Sequence[Attribution | None],
    known: Mapping[str, ExternalWorkload],
    now: datetime,
) -> None:
    claimed = Reservation.objects.filter(pk__in={row.reservation_id for row in rows})
    live = dict(claimed.filter(state__in=LIVE).values_list("pk", "owner"))
    for row, found in zip(rows, attributions, strict=True):
        if row.name and row.reservation_id and not row.end:
            row.user_id = live.get(row.reservation_id)
        row.gpu_indices = found.gpu_indices if found else []
        row.verdict = _verdict(row, found, row.reservation_id in live)
        old = known.get(row.key)
        stands = old and old.verdict == row.verdict and now - old.seen_at <= FRESH_FOR
        row.verdict_since = old.verdict_since if old and stands else now


def _verdict(row: ExternalWorkload, found: Attribution | None, is_live: bool) -> str:
    if row.node_id is None or found is None:
        return Verdict.WAITING
    if found.is_booked:
        return Verdict.USE
    if row.knows_devices and found.conflicts_with:
        return Verdict.INTRUDER
    if row.knows_devices and found.in_maintenance:  # an admin may be running a burn-in test
        return Verdict.MAINTENANCE
    if row.reservation_id is None:
        return Verdict.UNBOOKED
    return Verdict.OUTSIDE if is_live else Verdict.OVERSTAYING


def _store(
    nodes: QuerySet[Node],
    rows: Sequence[ExternalWorkload],
    known: Mapping[str, ExternalWorkload],
    now: datetime,
) -> list[ExternalWorkload]:
    """Returns those that have gone. What is new is written first, so that no reader sees a gap."""
    values = attrgetter(*CHANGING)
    changed = [row for row in rows if row.pk and values(row) != values(known[row.key])]
    new = [row for row in rows if not row.pk]
    gone = [known[key] for key in known.keys() - {row.key for row in rows}]
    ExternalWorkload.objects.on(nodes).update(seen_at=now)
    for first in range(0, max(len(new), len(changed), len(gone)), ROWS_PER_WRITE):
        batch = slice(first, first + ROWS_PER_WRITE)
        with transaction.atomic():
            bulk.create(new[batch])
            if changed[batch]:
                columns = [name.removesuffix("_id") for name in CHANGING]
                bulk.update(ExternalWorkload, columns, [(*values(row), row.pk) for row in changed[batch]])
            ExternalWorkload.objects.filter(pk__in=[row.pk for row in gone[batch]]).delete()
    is_rescheduled = any(row.end for row in (*new, *changed, *gone))
    if is_rescheduled:  # other requests may fit now, and no event will prompt their review
        undecided = Reservation.objects.filter(pool__in=nodes.values("pool"), state__in=UNDECIDED)
        undecided.update(reviewed_event=0)
    if gone or is_rescheduled:
        request_tick()
    return gone


def _keep_history(gone: Sequence[ExternalWorkload], ended: Sequence[ExternalWorkload]) -> None:
    """A job that vanished without a reported end is taken to have ended when it was last seen."""
    reported = {row.key for row in ended}
    vanished = [row for row in gone if row.end and row.key not in reported]
    for row in vanished:
        row.end = max(row.seen_at, row.start or row.seen_at)
    outside_jobs.keep([*ended, *vanished])


def _store_conflicts(nodes: QuerySet[Node], conflicts: Mapping[ExternalWorkload, frozenset[int]]) -> None:
    stored = defaultdict(set)
    in_conflict = ExternalWorkload.objects.on(nodes).filter(conflicts_with__isnull=False)
    for pk, reservation in in_conflict.values_list("pk", "conflicts_with"):
        stored[pk].add(reservation)
    for row, reservations in conflicts.items():
        if reservations != stored[row.pk]:
            row.conflicts_with.set(reservations)


def _recall_loans(tasks: set[int]) -> None:
    """A team's own outside work has the same claim on lent GPUs as its tasks have."""
    if not tasks:
        return
    with ledger.locked():
        for task in Task.objects.filter(pk__in=tasks):
            if eviction.recall(task):
                events.record(EventKind.TASK_STOPPING, task, Message("lender_needs_gpus"))


def _note_use(nodes: QuerySet[Node], in_use: set[int], now: datetime, sees_all: bool) -> None:
    """For the idle release. An intruder counts as use: a holder who is kept off GPUs must not lose them."""
    running = Reservation.objects.filter(state=ReservationState.RUNNING)
    work = ExternalWorkload.objects.filter(node__in=nodes)
    used = Q(pk__in=work.values("reservation")) | Q(pk__in=work.values("conflicts_with"))
    running.filter(used | Q(pk__in=in_use)).update(last_used_at=now)
    if sees_all:
        holding = Allocation.objects.at(now).filter(reservation=OuterRef("pk"), node__in=nodes)
        running.filter(Exists(holding)).update(last_seen_at=now)  # maintenance is not idleness
