"""Keeping the nodes on record in step with an inventory. Gains count at once, and losses after the grace."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from django.utils import timezone, translation

from hardware.errors import BadFile
from hardware.importers.description import NodeDescription
from hardware.models import Node, Pool
from scheduling.backends.state import Inventory, ObservedNode
from scheduling.core import events, ledger
from scheduling.core.bulk import Seconds
from scheduling.engine import timeline
from scheduling.engine.messages import Message
from scheduling.models import Allocation, EventKind, NodeHealth
from scheduling.services.nodes import lifecycle, stored_nodes
from scheduling.services.nodes.capacity import change_nodes
from scheduling.services.nodes.changes import Change
from scheduling.services.nodes.impact import Handling
from scheduling.services.nodes.merge import add_discovered
from scheduling.services.nodes.merge.matching import Outcome
from scheduling.services.nodes.stored_nodes import StoredNode

Problem = NodeHealth.Problem

AMOUNTS = ("cpus", "memory_gib")
HEALTH_FIELDS = ("problem", "since", "withdrawn")
NODES_PER_LOCK = 150  # so that a large inventory keeps no booking waiting
NODES_PER_ALLOCATION = 10  # moving an allocation, or restoring a node, costs as much as writing so many


def record(inventory: Inventory) -> tuple[list[str], bool]:
    """Add, update, withdraw and restore nodes. Returns notes on what was left out, and whether any is new."""
    update = Update(inventory)
    for pool, descriptions in inventory.new.items():
        update.add(pool, descriptions)
    known = Node.objects.filter(pk__in=inventory.known).exclude(state=Node.State.RETIRED)
    healths = NodeHealth.objects.filter(node__in=known).in_bulk()
    for old in stored_nodes.stored(known):
        pk = old.fields["id"]
        update.compare(healths.get(pk) or NodeHealth(node_id=pk), old, inventory.known[pk])
    update.write()
    for node in known.filter(pk__in=inventory.moved, drain=None) if inventory.moved else ():
        target = Pool.objects.get(pk=inventory.moved[node.pk])
        lifecycle.migrate(None, node, target, handling=Handling.WAIT, confirm_evictions=True)
    return update.notes, update.has_added


class Update:
    """Changes are worked out before the ledger lock, which an inventory without news never takes."""

    def __init__(self, inventory: Inventory) -> None:
        self.now, self.grace = timezone.now(), timedelta(seconds=inventory.grace_s)
        self.notes, self.has_added = list(inventory.notes), False
        self.changes: dict[int, Change] = {}
        self.shrinking: set[int] = set()
        self.short_of_gpus: list[tuple[NodeHealth, str]] = []
        self.leaving: list[NodeHealth] = []
        self.returning: list[NodeHealth] = []
        self.touched: list[NodeHealth] = []

    def add(self, pool: str, descriptions: Sequence[NodeDescription]) -> None:
        valid = [each for each in descriptions if self._read(each, "is left out")]
        for first in range(0, len(valid), NODES_PER_LOCK):
            report = add_discovered(pool, valid[first : first + NODES_PER_LOCK])
            self.has_added |= bool(report.having(Outcome.ADDED))
            for entry in report.having(Outcome.SKIPPED):
                self.notes.append(f"{entry.description.name} is left out. {' '.join(entry.warnings)}")

    def compare(self, health: NodeHealth, old: StoredNode, seen: ObservedNode | None) -> None:
        before = [getattr(health, name) for name in HEALTH_FIELDS]
        new = self._read(seen.description, "is kept as it was") if seen and seen.description else None
        _set_problem(health, _problem(seen, old, new), self.now)
        overdue = health.since is not None and self.now - health.since >= self.grace
        has_shrunk = overdue and health.problem == Problem.SHRUNK
        if seen and new:
            new = _less_system(old, new, seen, self.now)
            if health.problem and not has_shrunk:
                fields = {key: value for key, value in new.fields.items() if key not in AMOUNTS}
                new = StoredNode(fields, gpus=None)  # until the grace ends, it keeps what it had
        if new and (change := stored_nodes.difference(old, new)[0]):
            self.changes[health.pk] = change
            if has_shrunk:
                self.shrinking.add(health.pk)
                if (has := len(change.gpus or ())) < (had := len(old.gpus or ())) and change.gpus is not None:
                    self.short_of_gpus.append((health, Message("some_of_its_gpus", has=has, had=had)))

        is_down = health.problem in (Problem.MISSING, Problem.NOT_READY)
        if is_down and overdue and old.fields["state"] != Node.State.OUT_OF_SERVICE:
            health.withdrawn = True
            self.leaving.append(health)
        elif health.withdrawn and not is_down:
            health.withdrawn = False
            self.returning.append(health)
        if before != [getattr(health, name) for name in HEALTH_FIELDS]:
            self.touched.append(health)

    def _read(self, description: NodeDescription, otherwise: str) -> StoredNode | None:
        """A description that cannot be used becomes a note, so that the other nodes are still recorded."""
        try:
            return stored_nodes.described(description)
        except BadFile as error:
            self.notes.append(f"{description.name} {otherwise}: {error}")
            return None

    def write(self) -> None:
        """A few nodes at a time, gains first. No work is moved onto a node that a later batch takes away."""
        failing = {row.pk for row in self.leaving} | self.shrinking
        back = {row.pk for row in self.returning}
        nodes = {*self.changes, *failing, *back, *(row.pk for row in self.touched)}
        live = Allocation.objects.filter(node__in=self.changes.keys() | failing).overlapping(self.now)
        work = Counter(live.values_list("node", flat=True))
        batch, weight = set(), 0
        for node in sorted(nodes, key=lambda node: (node in failing, node)):
            batch.add(node)
            weight += 1 + NODES_PER_ALLOCATION * (work[node] + (node in back))
            if weight >= NODES_PER_LOCK:
                failing -= batch
                self._write(batch, avoiding=failing)
                batch, weight = set(), 0
        if batch:
            self._write(batch, avoiding=set())

    def _write(self, nodes: set[int], avoiding: set[int]) -> None:
        leaving, returning, touched = (
            [row for row in rows if row.pk in nodes] for rows in (self.leaving, self.returning, self.touched)
        )
        changes = {node: change for node, change in self.changes.items() if node in nodes}
        with ledger.locked():
            for row in leaving:
                if row.node.state in (Node.State.IN_SERVICE, Node.State.DRAINING):
                    with translation.override(None):  # the column holds only English
                        why = str(Problem(row.problem).label)
                    fields = {"state": Node.State.OUT_OF_SERVICE.value, "state_reason": why}
                    changes[row.pk] = Change(Message(f"node_{row.problem}"), fields)
                else:  # an admin was quicker
                    row.withdrawn = False
            for row in returning:
                if row.node.state == Node.State.OUT_OF_SERVICE:
                    lifecycle.return_to_service(None, row.node)
            alerts = [
                events.draft(
                    EventKind.NODE_GPUS_DIFFER, row.node, Message("offers_fewer", node=row.node, gpus=gpus)
                )
                for row, gpus in self.short_of_gpus
                if row.pk in nodes
            ]
            events.record_all(alerts)
            change_nodes(None, changes, Handling.FORCE, avoiding=avoiding)
            NodeHealth.objects.bulk_create(
                touched, update_conflicts=True, unique_fields=["node"], update_fields=HEALTH_FIELDS
            )


def _problem(seen: ObservedNode | None, old: StoredNode, new: StoredNode | None) -> str:
    if seen is None:
        return Problem.MISSING
    if not seen.ready:
        return Problem.NOT_READY
    return Problem.SHRUNK if new and _is_smaller(new, old) else ""


def _is_smaller(new: StoredNode, old: StoredNode) -> bool:
    lists = (old.gpus or [], stored_nodes.gpus_after(old, new))
    had, has = ({(gpu["index"], gpu["model"]) for gpu in gpus} for gpus in lists)
    return not had <= has or any(new.fields.get(name, 0) < (old.fields[name] or 0) for name in AMOUNTS)


def _set_problem(health: NodeHealth, problem: str, now: datetime) -> None:
    """The grace period starts again when a node comes back without its GPUs, which may yet appear."""
    if problem != health.problem and (problem == Problem.SHRUNK or not health.problem or not problem):
        health.since = now if problem else None
    health.problem = problem


def _less_system(old: StoredNode, new: StoredNode, seen: ObservedNode, now: datetime) -> StoredNode:
    """Deduct the system's use, but never below what is allocated: a new log agent must cost no booking."""
    fields = dict(new.fields)
    for name, taken in zip(AMOUNTS, (seen.system_cpus, seen.system_memory_gib), strict=True):
        if taken and (whole := fields.get(name)):
            left = max(math.floor(whole - taken), 0)
            allocated = _peak(old.fields["id"], name, now) if left < (old.fields[name] or 0) else 0
            fields[name] = min(max(left, allocated), whole)
    return replace(new, fields=fields)


def _peak(node: int, amount: str, now: datetime) -> int:
    held = Allocation.objects.overlapping(now).filter(node=node, parent=None).exclude(kind="maintenance")
    return timeline.peak(held.values_list(Seconds("start"), Seconds("end"), amount))
