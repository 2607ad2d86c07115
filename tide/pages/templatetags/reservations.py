"""A reservation's terms in words."""

from datetime import datetime
from typing import Any

from django import template
from django.utils.text import capfirst

from hardware import mig
from hardware.phrases import Phrase
from scheduling.core import holdings
from scheduling.engine.messages import Message
from scheduling.models import Amendment
from scheduling.models.reservation import Reservation, Terms
from tide.common import formats
from tide.pages.reservations import offers

register = template.Library()
register.filter(offers.as_query)
register.filter(holdings.held_gpus)
register.filter(holdings.gpu_hours)

EVENT_STATES = {"requested": "pending", "reopened": "pending", "started": "running", "lost_node": "conflict"}


@register.filter
def shape(terms: Any) -> str:
    """The size of a reservation or a spec: 16 × A100 on 2 nodes."""
    nodes = Message("nodes", n=terms.node_count)
    if not terms.gpus:
        cpus = terms.cpus and Phrase.plural("{n:,} CPU", "{n:,} CPUs", n=terms.cpus)
        return Phrase("{size} on {nodes}", size=cpus, nodes=nodes) if cpus else nodes
    model = getattr(terms, "given_model", "") or terms.gpu_model
    if mig.profile_of(model):
        return f"1 × {model}"
    gpus = f"{terms.gpus:,} × {model}" if model else Message("gpus", n=terms.gpus)
    return Phrase("{size} on {nodes}", size=gpus, nodes=nodes) if terms.node_count > 1 else gpus


@register.filter
def held_shape(reservation: Reservation) -> str:
    """Its `shape`, unless it has lost some of that: 3 × A100 (4 booked)."""
    if (held := holdings.held_gpus(reservation)) == reservation.gpus:
        return shape(reservation)
    model = reservation.given_model or reservation.gpu_model
    gpus = f"{held:,} × {model}" if model else Message("gpus", n=held)
    return Phrase("{held} ({booked:,} booked)", held=gpus, booked=reservation.gpus)


@register.filter
def span(terms: Any) -> str:
    return formats.duration(terms.end.timestamp() - terms.start.timestamp())


@register.filter
def event_tone(kind: str) -> str:
    """The class of the state that an event led to. Other events get one that has no colour."""
    outcome = kind.partition(".")[2]
    return f"state-{EVENT_STATES.get(outcome, outcome)}"


@register.filter
def differences(amendment: Amendment) -> list[tuple[str, str, str]]:
    """Each term that it would change, with the old and the new value."""
    found = []
    for field in Terms._meta.fields:
        old, new = (_words(getattr(each, field.name)) for each in (amendment.reservation, amendment))
        if old != new:
            found.append((str(capfirst(field.verbose_name)), old, new))
    return found


def _words(value: object) -> str:
    if isinstance(value, datetime):
        return formats.when(value)
    return (", ".join(map(str, value)) if isinstance(value, list) else f"{value}") or Phrase("any")
