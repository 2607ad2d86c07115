"""A retry or a double click makes one thing, not two."""

import hashlib
from collections.abc import Callable
from datetime import timedelta
from typing import TypeVar

from django.db.models import Model

from hardware.phrases import Phrase
from scheduling.core import ledger
from scheduling.errors import Conflict, Invalid
from scheduling.models import IdempotencyKey, User

Made = TypeVar("Made", bound=Model)
KEY_LIFETIME = timedelta(days=1)


def idempotent(user: User, key: str, model: type[Made], asked: object, make: Callable[[], Made]) -> Made:
    """What `make` returns, or returned when this user last sent this key. A refusal is not remembered."""
    if not key:
        return make()
    if len(key) > 255 or not key.isprintable():
        raise Invalid(Phrase("An idempotency key is at most 255 printable characters."))
    with ledger.locked() as now:
        IdempotencyKey.objects.filter(at__lt=now - KEY_LIFETIME).delete()
        if earlier := IdempotencyKey.objects.filter(user=user, key=key).first():
            if earlier.fingerprint != _fingerprint(model, asked):
                raise Conflict(
                    Phrase("This idempotency key was used for a different request. Use a new one.")
                )
            return model._default_manager.get(pk=earlier.made_id)
        made = make()
        IdempotencyKey.objects.create(
            user=user, key=key, fingerprint=_fingerprint(model, asked), made_id=made.pk, at=now
        )
    return made


def idempotent_form(user: User, key: str, model: type[Made], asked: object, make: Callable[[], Made]) -> Made:
    """Going back to a form and changing it is a new request, though the form's key is the same."""
    return idempotent(user, key and f"{key}/{_fingerprint(model, asked)}", model, asked, make)


def _fingerprint(model: type[Model], asked: object) -> str:
    return hashlib.sha256(f"{model.__name__} {asked!r}".encode()).hexdigest()
