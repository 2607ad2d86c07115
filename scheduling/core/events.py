"""The audit trail. Recording an event is the last step of every change."""

from operator import attrgetter

from django.db.models import Max

from hardware.characters import plain, plain_line
from hardware.models import Node, Pool
from hardware.phrases import Phrase
from scheduling.core import bulk, holdings, ledger
from scheduling.core.jobs import request_tick
from scheduling.core.recipients import notify
from scheduling.models import Event, EventKind, Project, Reservation, Task, User

Subject = Reservation | Task | Node | Pool | Project | None

_FIELDS = [field for field in Event._meta.fields if not field.primary_key]
COLUMNS = [field.name for field in _FIELDS]
_row_of = attrgetter(*(field.attname for field in _FIELDS))


def draft(
    kind: EventKind,
    about: Subject,
    message: str,
    *,
    by: User | None = None,
    note: str = "",
    person: User | None = None,
) -> Event:
    """An unsaved event. `by` is None for the scheduler; private words belong in `note`, not `message`."""
    said = message if isinstance(message, Phrase) else plain_line(message)
    noted = note if isinstance(note, Phrase) else plain(note)
    event = Event(kind=kind.value, actor=by, message=said, note=noted, person=person)
    if about is not None:
        setattr(event, str(about._meta.model_name), about)
    if isinstance(about, Reservation | Task | Node):
        event.pool_id = about.pool_id
    if isinstance(about, Reservation | Task):
        event.project_id = about.project_id
    return event


def record(
    kind: EventKind,
    about: Subject,
    message: str,
    *,
    by: User | None = None,
    note: str = "",
    person: User | None = None,
) -> None:
    record_all([draft(kind, about, message, by=by, note=note, person=person)])


def record_all(drafts: list[Event]) -> None:
    """Save events and their notices as part of the change under way, and ask for a tick after it."""
    if not drafts:
        return
    now = ledger.now()
    for event in drafts:
        event.at = now
        if event.reservation:  # a request's event is drafted before the reservation has an id
            event.reservation = event.reservation  # setting only its id would have it read again
    _freeze_terms(drafts)
    for event, pk in zip(drafts, bulk.insert(Event, COLUMNS, list(map(_row_of, drafts))), strict=True):
        event.pk = pk
    notify(drafts)
    request_tick()


def _freeze_terms(drafts: list[Event]) -> None:
    about = [(event, event.reservation) for event in drafts if event.reservation]
    started = [each.pk for _, each in about if each.started_at]
    held = (
        holdings.held_gpus_by_id(Reservation.objects.filter(pk__in=started), ledger.now()) if started else {}
    )
    for event, each in about:
        gpus = held.get(each.pk, 0) if each.started_at else each.gpus
        event.terms = {
            "gpus": gpus if each.gpus else None,
            "model": each.given_model or each.gpu_model,
            "period": [each.start.timestamp(), each.end.timestamp()],
        }


def latest() -> int:
    """A number that rises with every committed change."""
    return Event.objects.aggregate(id=Max("id"))["id"] or 0
