"""Deleting a row, and saying what went with it."""

from django.apps import apps
from django.db.models import Model

from hardware.phrases import Phrase
from scheduling.engine.messages import Message


def delete(row: Model) -> str:
    """Returns a sentence for the event and the admin, or nothing if the row had already gone."""
    _, counts = type(row)._default_manager.filter(pk=row.pk).delete()
    if not counts.pop(row._meta.label, 0):
        return ""
    others = []
    for label, count in sorted(counts.items()):
        kind = apps.get_model(label)._meta
        noun = kind.verbose_name if count == 1 else kind.verbose_name_plural
        others.append(Phrase("{count:,} {kind}", count=count, kind=noun))
    return Message(
        "deleted_with" if others else "deleted", kind=row._meta.verbose_name, name=row, others=others
    )
