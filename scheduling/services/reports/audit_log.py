"""Searching the audit log."""

import re

from django.contrib.auth import get_user_model
from django.db.models import Q, QuerySet
from django.utils.translation import gettext_lazy as _

from hardware.models import Node, Pool
from scheduling.core.access import Rights
from scheduling.models import EventKind, Project, Task

AREAS = {  # what an event's kind begins with
    "amendment": _("Amendment"),
    "cluster": _("Cluster"),
    "node": _("Node"),
    "people": _("People"),
    "pool": _("Pool"),
    "reservation": _("Reservation"),
    "settings": _("Settings"),
    "task": _("Task"),
    "usage": _("Usage"),
}
MAX_WORDS = 8
LISTED_IDS = 500
SUBJECTS = ("reservation", "task", "node", "pool", "project")
RESERVATION = re.compile(r"(?:\breservation\s*#?|(?<!\S)#)(\d{1,9})\b:?", re.IGNORECASE)


def kinds_of(kind_or_area: str) -> list[EventKind]:
    return [each for each in EventKind if kind_or_area in (each, each.partition(".")[0])]


def mentioning(rights: Rights, text: str) -> Q:
    """Matches the events in which every word occurs. "Reservation 12" and "#12" each count as one word."""
    found = Q()
    if named := RESERVATION.search(text):
        found, text = _about_reservation(int(named[1])), text.replace(named[0], " ", 1)
    for word in text.split(maxsplit=MAX_WORDS - 1):
        found &= _mentions(word, rights)
    return found


def _about_reservation(number: int) -> Q:
    name = f"reservation {number}"
    # The slow expression, which leaves out longer numbers, is tried only where the quick test passes.
    return Q(reservation=number) | (
        Q(message__english__icontains=name) & Q(message__english__iregex=f"{name}([^0-9]|$)")
    )


def _mentions(word: str, rights: Rights) -> Q:
    # An outsider's search must not match a note, or they could read it out by guessing.
    found = Q(message__english__icontains=word) | Q(
        ~Q(note=""), rights.inside(), note__english__icontains=word
    )
    found |= _among("actor", get_user_model().objects.filter(username__icontains=word))
    for field, model in (("task", Task), ("node", Node), ("pool", Pool), ("project", Project)):
        found |= _among(field, model.objects.filter(name__icontains=word))
    if word.lower() in SUBJECTS:  # the log shows each subject with its noun, as in "Task train"
        found |= Q(**{f"{word.lower()}__isnull": False})
    if word.isdecimal() and len(word) < 10:
        found |= Q(reservation=int(word))
    return found


def _among(field: str, named: QuerySet) -> Q:
    """A rare word means reading every event, which is far quicker against a list than against a subquery."""
    ids = list(named.order_by().values_list("pk", flat=True)[:LISTED_IDS])
    return Q(**{f"{field}__in": ids if len(ids) < LISTED_IDS else named})
