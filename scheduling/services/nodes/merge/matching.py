"""Which stored node, if any, each described node is. Only names decide: sources repeat their ids."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import count
from pathlib import PurePath

from hardware.importers.description import NodeDescription
from hardware.models import Node, Pool
from hardware.names import caseless, name_key
from hardware.phrases import Phrase
from scheduling.services.nodes import stored_nodes
from scheduling.services.nodes.changes import Change
from scheduling.services.nodes.stored_nodes import StoredNode


class Outcome(StrEnum):
    ADDED = "added"
    CHANGED = "changed"
    UNCHANGED = "unchanged"
    SKIPPED = "skipped"


@dataclass
class Entry:
    """What an import does with one described node."""

    description: NodeDescription
    wanted: StoredNode
    pool: Pool  # unsaved, if it is new
    name: str = ""
    outcome: Outcome = Outcome.ADDED
    node_id: int | None = None
    change: Change | None = None
    differences: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def gpus(self) -> str:
        return stored_nodes.summary(self.wanted.gpus or [])


def match(entries: list[Entry], stored: list[StoredNode]) -> None:
    """Name each entry and decide its outcome, in a way that does not depend on the order of the files."""
    # Stored nodes whose names differ only in case each go by their exact name. Otherwise case is ignored.
    by_name = {name_key(each.fields["name"]): each for each in stored}
    spellings = {caseless(name): name for name in sorted(by_name, reverse=True)}

    def key_of(name: str) -> str:
        return (
            name_key(name)
            if name_key(name) in by_name
            else spellings.setdefault(caseless(name), name_key(name))
        )

    namesakes: dict[str, list[Entry]] = defaultdict(list)
    for entry in sorted(entries, key=lambda entry: (_file_name(entry), entry.description.file)):
        namesakes[key_of(entry.description.name)].append(entry)
    taken = set(namesakes)
    for key, group in namesakes.items():
        occurrences = Counter[str]()
        for entry in group:
            occurrences[_file_name(entry)] += 1
            entry.name = _suffixed(entry, occurrences[_file_name(entry)], taken, by_name, key_of)
        # An entry that an earlier import stored under its suffixed name keeps that name.
        contenders = [entry for entry in group if key_of(entry.name) not in by_name]
        if winner := _gets_plain_name(contenders, by_name.get(key)):
            winner.name = winner.description.name
        for entry in group:
            if entry is not winner:
                name, other = entry.description.name, entry.name
                entry.warnings.append(
                    Phrase("Another node is called {name}, so this is {other}.", name=name, other=other)
                )
            if existing := by_name.get(key_of(entry.name)):
                _compare(entry, existing)


def _file_name(entry: Entry) -> str:
    return PurePath(entry.description.file).name


def _suffixed(
    entry: Entry,
    occurrence: int,
    taken: set[str],
    by_name: dict[str, StoredNode],
    key_of: Callable[[str], str],
) -> str:
    """The name that it gets if it cannot have its own. The same file always gives the same one."""
    for attempt in count():
        seed = ascii((_file_name(entry), occurrence, attempt)).encode()
        name = f"{entry.description.name}-{hashlib.sha256(seed).hexdigest()[:6]}"
        holder = by_name.get(key_of(name))
        if key_of(name) not in taken and (holder is None or _could_be(entry, holder)):
            taken.add(key_of(name))
            return name
    raise AssertionError


def _gets_plain_name(entries: list[Entry], existing: StoredNode | None) -> Entry | None:
    """The one most like the node that has the name now, or else the first."""
    if existing is None:
        return next(iter(entries), None)
    able = [entry for entry in entries if _could_be(entry, existing)]
    return max(able, key=lambda entry: _looks_like(entry, existing), default=None)


def _is_of_its_pool(entry: Entry, existing: StoredNode) -> bool:
    """Whether the stored node is in the entry's pool, or was imported into it and has been migrated."""
    pools = existing.fields["pool_id"], existing.fields["imported_into"]
    return bool(entry.pool.pk) and entry.pool.pk in pools


def _could_be(entry: Entry, existing: StoredNode) -> bool:
    """A namesake in another pool is another machine, unless it is at this site and looks the same."""
    same_site = existing.fields["pool__site__name"] == entry.pool.site.name
    return _is_of_its_pool(entry, existing) or (same_site and _looks_like(entry, existing))


def _looks_like(entry: Entry, existing: StoredNode) -> bool:
    new, old = entry.wanted, existing
    given = [name for name in ("source_id", "address", "cpus", "memory_gib") if name in new.fields]
    same_gpus = new.gpus is None or stored_nodes.summary(new.gpus) == stored_nodes.summary(old.gpus or [])
    return same_gpus and all(new.fields[name] == old.fields[name] for name in given)


def _compare(entry: Entry, existing: StoredNode) -> None:
    entry.name, entry.node_id = existing.fields["name"], existing.fields["id"]
    pool = existing.fields["pool__name"]
    if existing.fields["state"] == Node.State.RETIRED:
        entry.outcome = Outcome.SKIPPED
        entry.warnings.append(Phrase("It is retired. Return it to service to import it again."))
    elif not _is_of_its_pool(entry, existing):
        entry.outcome = Outcome.SKIPPED
        entry.warnings.append(
            Phrase("It is already in {pool}. Migrate it, or rename it if it is another machine.", pool=pool)
        )
    else:
        entry.change, entry.differences = stored_nodes.difference(existing, entry.wanted)
        entry.outcome = Outcome.CHANGED if entry.change else Outcome.UNCHANGED
        if existing.fields["pool_id"] != entry.pool.pk:
            entry.warnings.append(Phrase("It was migrated to {pool}, and stays there.", pool=pool))
