"""Applying a file. A dry run takes the same path and is then undone, so a real one does the same."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import PurePath
from typing import Any

from django.db import transaction

from hardware.errors import BadFile
from scheduling.core import events, ledger
from scheduling.engine.messages import Message
from scheduling.errors import Conflict, Refusal
from scheduling.models import EventKind
from scheduling.services.nodes import evictions
from tide.configuration import reader
from tide.configuration.reader import Entry
from tide.configuration.section import Secret, Values
from tide.configuration.writer import Snapshot, snapshot


@dataclass
class Outcome:
    changes: list[str] = field(default_factory=list)  # some lines for each entry that changed
    remarks: list[str] = field(default_factory=list)


def apply(data: bytes, file: str, *, dry_run: bool = False, confirm_evictions: bool = False) -> Outcome:
    """All or nothing. Raises BadFile."""
    entries, outcome = reader.read(data, file), Outcome()
    seen: dict[tuple[str, Any], Entry] = {}
    with ledger.locked():
        before = snapshot()
        try:
            with evictions.confirming(confirm_evictions):
                for entry in entries:
                    outcome.remarks += [
                        f"{'.'.join(entry.place.path)}: {each}" for each in _apply(entry, seen)
                    ]
        except Conflict as conflict:
            raise BadFile(f"{conflict.fields[evictions.FIELD][0]} Add --confirm-evictions.", file) from None
        outcome.changes = list(_differences(before, snapshot()))
        if outcome.changes:
            events.record(
                EventKind.SETTINGS_CHANGED, None, Message("configuration_applied", file=PurePath(file).name)
            )
        transaction.set_rollback(dry_run)
    return outcome


def _apply(entry: Entry, seen: dict[tuple[str, Any], Entry]) -> list[str]:
    """Returns remarks. `seen` has the rows of earlier entries, since two spellings may name one row."""
    section = entry.section
    try:
        row = section.find(*entry.names)
        if row and (twin := seen.get((section.key, row.pk))):
            raise entry.place.error(f"This is the same as the entry on {twin.place.line}.")
        remarks = list(_save(entry, row))
        if saved := section.find(*entry.names):
            seen[section.key, saved.pk] = entry
    except Refusal as refusal:
        places = entry.place.children()
        for name, problems in refusal.fields.items():
            if place := places.get(name) or places.get(name.removeprefix(f"{section.key}_")):
                raise place.error(problems[0]) from None
        unnamed = [name for name in refusal.fields if name in section.fields and name not in refusal.message]
        raise entry.place.error(": ".join([*unnamed[:1], refusal.message])) from None
    return remarks


def _save(entry: Entry, row: Any) -> Iterator[str]:
    section = entry.section
    stored = section.read(row) if row else {}
    wanted = {**section.defaults, **stored, **entry.values}
    unset = {key: each for key, each in entry.values.items() if isinstance(each, Secret) and not each.value}
    for key, secret in unset.items():
        if key not in stored:
            raise entry.error_at(key, f"The variable {secret.variable} is not set.")
        wanted[key] = stored[key]
        yield f"{secret.variable} is not set, so the stored {key} is kept."
    if row and wanted == stored:
        return
    for key, each in section.fields.items():
        if key not in wanted and not (each.blank or each.has_default()):
            raise entry.place.error(f"It is new, so it needs `{key}`.")
    # A stored secret is never passed on: the service knows whether it still belongs to the same provider.
    values = {key: value for key, value in wanted.items() if not isinstance(value, Secret)}
    values |= {key: value.value for key, value in entry.values.items() if isinstance(value, Secret)}
    with transaction.atomic():
        remark = section.save(entry.names, row, values)
        saved = section.read(section.find(*entry.names)) if row else {}
        # If the file only spelt a value differently, undo the call: some services record every one.
        transaction.set_rollback(bool(row) and saved == stored)
    for key in unset.keys() - saved.keys():
        lost = f"The variable {unset[key].variable} is not set, and this change would clear the stored {key}."
        raise entry.error_at(key, f"{lost} Set it, or remove this line.")
    if remark:
        yield remark


def _differences(before: Snapshot, after: Snapshot) -> Iterator[str]:
    for path in after | before:
        name, old, new = ".".join(path), before.get(path), after.get(path)
        if old is None:
            yield "\n    ".join([f"+ {name}", *_listed(after[path])])
        elif new is None:
            yield "\n    ".join([f"- {name}", *_listed(old)])
        elif changed := [key for key in old | new if old.get(key) != new.get(key)]:
            lines = (f"{key}: {_shown(old.get(key))} -> {_shown(new.get(key))}" for key in changed)
            yield "\n    ".join([f"~ {name}", *lines])


def _listed(values: Values) -> list[str]:
    """A line for each value that is neither empty nor off."""
    return [
        f"{key}: {_shown(value)}"
        for key, value in values.items()
        if value is not False and value not in (None, "", [], {})
    ]


def _shown(value: Any) -> str:
    if isinstance(value, Secret):
        return "(a secret)"
    return f"{value:f}" if isinstance(value, Decimal) else json.dumps(value, ensure_ascii=False)
