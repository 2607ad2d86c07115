"""Deleting a row, and saying what went with it."""

from django.apps import apps
from django.db.models import Model
from django.utils.functional import Promise

from hardware.phrases import Phrase
from scheduling.core import events
from scheduling.engine.messages import Message
from scheduling.models import EventKind, User


def delete(row: Model, event: EventKind, by: User) -> str:
    """Under the ledger lock. Returns the event's sentence, or nothing if the row had already gone."""
    _, counts = type(row)._default_manager.filter(pk=row.pk).delete()
    if not counts.pop(row._meta.label, 0):
        return ""
    others, unnamed = [], 0
    for label, count in sorted(counts.items()):
        kind = apps.get_model(label)._meta
        if not isinstance(kind.verbose_name, Promise):  # bookkeeping, which has no name for people
            unnamed += count
            continue
        noun = kind.verbose_name if count == 1 else kind.verbose_name_plural
        others.append(Phrase("{count:,} {kind}", count=count, kind=noun))
    if unnamed:
        others.append(Phrase.plural("{n:,} related record", "{n:,} related records", n=unnamed))
    said = Message(
        "deleted_with" if others else "deleted", kind=row._meta.verbose_name, name=row, others=others
    )
    events.record(event, None, said, by=by)
    return said
