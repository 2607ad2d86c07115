"""Asking for a reservation."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from hardware.models import Pool
from scheduling.engine import booking
from scheduling.errors import Invalid
from scheduling.models import Happened, Project, Reservation
from scheduling.services import access, events, fleet, ledger
from scheduling.services.reservations import review
from scheduling.services.reservations.room import Room, as_request

if TYPE_CHECKING:
    from tide.accounts.models import User

LARGEST_AMOUNT = 100_000_000
FURTHEST_END = timedelta(days=3653)
AMOUNTS = ("node_count", "gpus", "cpus", "memory_gib", "gpu_memory_gib")
TEXTS = {"applicant": 100, "department": 100, "task_type": 100, "gpu_model": 100, "purpose": 2000}


@dataclass(frozen=True, kw_only=True)
class Ask:
    """What an applicant fills in. Errors name these fields."""

    project: str
    pool: str  # an id or a name
    start: datetime
    end: datetime
    gpus: int
    node_count: int = 1
    cpus: int = 0
    memory_gib: int = 0
    gpu_model: str = ""
    gpu_memory_gib: int = 0
    named_nodes: Sequence[int] = ()
    tolerations: Sequence[str] = ()
    lends_idle: bool = True
    applicant: str = ""
    department: str = ""
    task_type: str = ""
    purpose: str = ""


def request(user: "User", ask: Ask) -> Reservation:
    """Store a request: pending if it fits now, and a conflict if only others are in its way."""
    with ledger.locked() as now:
        reservation = draft(user, ask, access.join_project(user, ask.project), now)
        room = Room(reservation.pool_id)
        require_possible(reservation, room)
        reservation.save()
        events.record(Happened.RESERVATION_REQUESTED, reservation, "Requested.", by=user)
        review.settle(reservation, room)
    return reservation


def draft(user: "User", ask: Ask, project: Project, now: datetime) -> Reservation:
    """The unsaved reservation, or a refusal of whatever is wrong with the request itself."""
    _check_fields(ask)
    check_period(ask.start, ask.end, now)
    if (pool := Pool.find(ask.pool)) is None:
        known = ", ".join(Pool.objects.filter(status=Pool.Status.ACTIVE).values_list("name", flat=True)[:20])
        raise Invalid.at("pool", f"There is no pool {ask.pool!r}. The open pools are: {known or 'none yet'}.")
    access.require_pool(user, pool, project.group)
    settled = {
        "project": project,
        "pool": pool,
        "start": max(ask.start, now).astimezone(UTC),
        "end": ask.end.astimezone(UTC),
        "named_nodes": sorted(set(ask.named_nodes)),
        "tolerations": list(ask.tolerations),
    }
    return Reservation(owner=user, group=project.group, created_at=now, **asdict(ask) | settled)


def check_period(start: datetime, end: datetime, now: datetime) -> None:
    # Timestamps, because two times of one zone compare by their clock faces.
    if end.timestamp() <= start.timestamp():
        raise Invalid.at("end", "The end must be after the start.")
    if end <= now:
        raise Invalid.at("end", "The end is in the past.")
    if end > now + FURTHEST_END:
        raise Invalid.at("end", "The end must be within ten years.")


def require_possible(reservation: Reservation, room: Room) -> None:
    """Refuse what the pool could not hold even if it were empty."""
    if misfit := booking.never_fits(as_request(reservation), room.nodes):
        raise Invalid.at("node_count" if misfit.field == "nodes" else misfit.field, misfit.sentence)


def _check_fields(ask: Ask) -> None:
    for field in AMOUNTS:
        if not 0 <= getattr(ask, field) <= LARGEST_AMOUNT:
            raise Invalid.at(field, f"This must be from 0 to {LARGEST_AMOUNT:,}.")
    for field, longest in TEXTS.items():
        if len(getattr(ask, field)) > longest:
            raise Invalid.at(field, f"This may have at most {longest:,} characters.")
    try:
        fleet.tolerations(ask.tolerations)
    except ValueError as error:
        raise Invalid.at("tolerations", str(error)) from None
