"""Bringing an inventory into the catalogue: all of it, or none."""

import socket
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from hardware.errors import BadFile
from hardware.importers.description import NodeDescription
from hardware.models import Node, Pool, Site
from hardware.names import name_key
from scheduling.errors import Invalid
from scheduling.models import Event, Happened
from scheduling.services import bulk, events
from scheduling.services.access import require_admin
from scheduling.services.nodes import changes, stock
from scheduling.services.nodes.capacity import change_nodes, changing
from scheduling.services.nodes.impact import Handling, Impact
from scheduling.services.nodes.matching import Entry, Outcome, match
from scheduling.services.validation import line, validate
from scheduling.words import counted

if TYPE_CHECKING:
    from tide.accounts.models import User

DEFAULT_SITE = "default"
HARDWARE_EVENTS = (
    Happened.NODES_IMPORTED,
    Happened.NODE_CHANGED,
    Happened.NODE_MIGRATED,
    Happened.POOL_CHANGED,
)


@dataclass(frozen=True)
class Destination:
    """Where nodes go. With no pool, each goes to the one in its own row. New pools and sites are created."""

    pool: str = ""
    site: str = ""
    backend: str = ""


@dataclass
class Report:
    entries: list[Entry]
    new_pools: list[Pool]
    impact: Impact = field(default_factory=Impact)

    def having(self, outcome: Outcome) -> list[Entry]:
        return [entry for entry in self.entries if entry.outcome is outcome]

    @property
    def counts(self) -> dict[str, int]:
        return {outcome.value: len(self.having(outcome)) for outcome in Outcome}

    @property
    def gpus(self) -> int:
        return sum(len(entry.stock.gpus or ()) for entry in self.entries)

    def __str__(self) -> str:
        return f"{counted(len(self.entries), 'node')}, {counted(self.gpus, 'GPU')}: {_tally(self.entries)}."


def _tally(entries: Iterable[Entry]) -> str:
    counts = Counter(entry.outcome for entry in entries)
    return ", ".join(f"{counts[outcome]} {outcome}" for outcome in Outcome)


def import_nodes(
    by: "User | None",
    nodes: Sequence[NodeDescription],
    to: Destination,
    *,
    ignore_reserve: bool = False,
    max_gpus: int | None = None,
    handling: Handling = Handling.REFUSE,
    preview: bool = False,
) -> Report:
    """Add and update nodes. Those that the inventory leaves out are left alone."""
    if by:
        require_admin(by, "import nodes")
    if ignore_reserve:
        nodes = [node.without_reserve() for node in nodes]
    if max_gpus is not None:
        if max_gpus < 0:
            raise Invalid.at("max_gpus", "The most GPUs to take from a node cannot be negative.")
        nodes = [node.with_at_most(max_gpus) for node in nodes]
    seen = events.latest()
    report = _plan(nodes, to)
    if preview and not report.having(Outcome.CHANGED):
        return report
    if not report.having(Outcome.ADDED) and not report.having(Outcome.CHANGED):
        return report
    with changing(preview):
        if Event.objects.filter(id__gt=seen, kind__in=HARDWARE_EVENTS).exists():
            report = _plan(nodes, to)
        _write(by, report, handling, preview)
    return report


def _plan(nodes: Sequence[NodeDescription], to: Destination) -> Report:
    pools: dict[str, Pool] = {}
    sites: dict[str, Site] = {}
    entries = []
    try:
        for node in nodes:
            name = to.pool or node.pool
            if not name_key(name):
                raise Invalid.at("pool", f"Name a pool for {node.name}. A new name creates one.")
            if name_key(name) not in pools:
                site = to.site if to.pool else to.site or node.site
                pools[name_key(name)] = _pool(line("pool", name), line("site", site), to.backend, sites)
            entries.append(Entry(node, stock.described(node), pools[name_key(name)]))
    except BadFile as error:
        raise Invalid(str(error)) from None
    match(entries, stock.stored(Node.objects.all()))
    used = {id(entry.pool): entry.pool for entry in entries if entry.outcome is Outcome.ADDED}
    return Report(entries, [pool for pool in used.values() if not pool.pk])


def _pool(name: str, site_name: str, backend: str, sites: dict[str, Site]) -> Pool:
    if pool := Pool.find(name):
        if site_name and name_key(site_name) != pool.site.key:
            raise Invalid.at("site", f"{pool} is at {pool.site}, not {site_name}. Name another pool.")
        if backend and backend != pool.backend:
            raise Invalid.at("backend", f"{pool} has the {pool.backend} backend. Name another pool.")
        return pool
    site_name = site_name or DEFAULT_SITE
    site = sites.setdefault(name_key(site_name), Site.named(site_name) or Site(name=site_name))
    pool = Pool(name=name, site=site, backend=backend or Pool.Backend.MANUAL)
    if pool.backend == Pool.Backend.LOCAL:
        pool.host = socket.gethostname()
    validate(site, exclude=["key"])
    validate(pool, exclude=["id", "key", "site"])
    return pool


def _write(by: "User | None", report: Report, handling: Handling, preview: bool) -> None:
    for pool in report.new_pools:
        if not pool.site.pk:
            pool.site.save()
        pool.save()
        events.record(Happened.POOL_CHANGED, pool, f"Created the pool {pool} at {pool.site}.", by=by)
    _add(report.having(Outcome.ADDED))
    wanted = {entry.node_id: entry.change for entry in report.entries if entry.node_id and entry.change}
    report.impact = change_nodes(by, wanted, handling, preview)
    for pool in {entry.pool.pk: entry.pool for entry in report.entries if entry.pool.pk}.values():
        tally = _tally(entry for entry in report.entries if entry.pool.pk == pool.pk)
        events.record(Happened.NODES_IMPORTED, pool, f"Imported nodes into {pool}: {tally}.", by=by)


def _add(entries: list[Entry]) -> None:
    blank = Node()
    defaults = {name: getattr(blank, name) for name in stock.DESCRIBED}
    rows = [(e.name, e.pool.pk, e.pool.pk, *(defaults | e.stock.fields).values()) for e in entries]
    added = dict(
        zip(bulk.insert(Node, ("name", "pool", "imported_into", *defaults), rows), entries, strict=True)
    )
    for node, entry in added.items():
        entry.node_id = node
    changes.add_gpus((node, board) for node, entry in added.items() for board in entry.stock.gpus or ())
    changes.write_access({node: entry.stock.access for node, entry in added.items() if entry.stock.access})
