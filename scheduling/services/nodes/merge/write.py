"""Writing a planned import, in one transaction."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from hardware.importers.description import NodeDescription
from hardware.models import Node, Pool
from scheduling.core import bulk, events
from scheduling.engine.messages import Message
from scheduling.models import Event, EventKind, User
from scheduling.services.nodes import changes, stored_nodes
from scheduling.services.nodes.capacity import change_nodes, changing
from scheduling.services.nodes.impact import Handling
from scheduling.services.nodes.merge.matching import Entry, Outcome, match
from scheduling.services.nodes.merge.report import Report, tally

HARDWARE_EVENTS = (
    EventKind.NODES_IMPORTED,
    EventKind.NODE_CHANGED,
    EventKind.NODE_MIGRATED,
    EventKind.POOL_CHANGED,
)


def compare(entries: list[Entry]) -> Report:
    """What saving these entries would do to the stored nodes."""
    match(entries, stored_nodes.stored(Node.objects.all()))
    used = {id(entry.pool): entry.pool for entry in entries if entry.outcome is Outcome.ADDED}
    return Report(entries, [pool for pool in used.values() if not pool.pk])


def add_discovered(pool_id: str, nodes: Sequence[NodeDescription]) -> Report:
    """Save the nodes that a backend reports. Work that they can no longer hold is displaced."""
    pool = Pool.objects.get(pk=pool_id)

    def plan() -> Report:
        return compare([Entry(node, stored_nodes.described(node), pool) for node in nodes])

    return save(None, plan, Handling.FORCE, preview=False)


def save(by: User | None, plan: Callable[[], Report], handling: Handling, preview: bool) -> Report:
    """The plan is made before the lock, and again under it if the hardware has changed meanwhile."""
    seen, report = events.latest(), plan()
    changed, added = report.having(Outcome.CHANGED), report.having(Outcome.ADDED)
    if not changed and (preview or not added):
        return report
    with changing(preview):
        if Event.objects.filter(id__gt=seen, kind__in=HARDWARE_EVENTS).exists():
            report = plan()
        _add(report)
        wanted = {entry.node_id: entry.change for entry in report.entries if entry.node_id and entry.change}
        report.impact = change_nodes(by, wanted, handling, preview)
        events.record_all(_summaries(by, report))
    return report


def _add(report: Report) -> None:
    for pool in report.new_pools:
        if not pool.site.pk:
            pool.site.save()
        pool.save()
    entries, blank = report.having(Outcome.ADDED), Node()
    defaults = {name: getattr(blank, name) for name in stored_nodes.DESCRIBED}
    rows = [(e.name, e.pool.pk, e.pool.pk, *(defaults | e.wanted.fields).values()) for e in entries]
    added = dict(
        zip(bulk.insert(Node, ("name", "pool", "imported_into", *defaults), rows), entries, strict=True)
    )
    for node, entry in added.items():
        entry.node_id = node
    changes.put_gpus({node: entry.wanted.gpus or [] for node, entry in added.items()})
    changes.write_access({node: entry.wanted.access for node, entry in added.items() if entry.wanted.access})


def _summaries(by: User | None, report: Report) -> list[Event]:
    """Once the new pools are saved."""
    by_pool = defaultdict(list)
    for entry in report.entries:
        by_pool[entry.pool.pk].append(entry)
    drafts = [
        events.draft(
            EventKind.POOL_CHANGED, pool, Message("pool_created_at", pool=pool, site=pool.site), by=by
        )
        for pool in report.new_pools
    ]
    for entries in by_pool.values():
        if (pool := entries[0].pool).pk:
            message = Message("nodes_imported", pool=pool, tally=tally(entries))
            drafts.append(events.draft(EventKind.NODES_IMPORTED, pool, message, by=by))
    return drafts
