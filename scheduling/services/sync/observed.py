"""Recording what a backend observed."""

from collections.abc import Sequence
from typing import NamedTuple

from hardware.models import Node
from scheduling.backends import registry
from scheduling.backends.state import BackendEvent, Observed, Target
from scheduling.core import events, ledger
from scheduling.services.sync import desired, external, inventory
from scheduling.services.tasks import statuses

MAX_NOTES = 50


class Changes(NamedTuple):
    replicas: bool
    new_nodes: bool


def record(backend: str, target: Target, observed: Observed) -> Changes:
    """Statuses of other targets' replicas are ignored. The ledger lock is taken only if there is news."""
    changed, added = False, False
    if observed.replicas:
        live = desired.live_replicas(backend, target.pools).filter(pk__in=observed.replicas)
        rows = live.select_related("attempt").only("state", "detail", "attempt__stop_cause")
        changed = bool(statuses.record({r: observed.replicas[r.pk] for r in rows}))
    record_events(observed.events)
    if observed.inventory:
        notes, added = inventory.record(observed.inventory)
        registry.BACKENDS[backend].save_notes(target, first_notes(notes))
    if observed.external is not None:
        external.record(Node.objects.filter(pool__in=target.pools), observed.external)
    return Changes(changed, added)


def record_events(found: Sequence[BackendEvent]) -> None:
    if found:
        nodes = Node.objects.in_bulk([each.node for each in found if each.node])
        drafts = [events.draft(e.kind, nodes.get(e.node), e.message, note=e.note) for e in found]
        with ledger.locked():
            events.record_all(drafts)


def first_notes(notes: list[str]) -> list[str]:
    return [*notes[:MAX_NOTES], f"And {len(notes) - MAX_NOTES} more."] if len(notes) > MAX_NOTES else notes
