"""Choosing reservations to show."""

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from scheduling.core.access import Rights
from scheduling.models import Amendment, Reservation, User
from scheduling.models.reservation import UNDECIDED


def mine(user: User) -> Q:
    return Q(owner=user) | Q(project__in=user.projects.all())


def one_per_series(rows: QuerySet[Reservation]) -> QuerySet[Reservation]:
    """Soonest first, with only the next date of each series."""
    earlier = rows.filter(series=OuterRef("series"), start__lt=OuterRef("start"))
    return rows.exclude(Exists(earlier)).order_by("start", "id")


def mentioning(rights: Rights, text: str) -> Q:
    # An outsider's search must not match a purpose, or they could read it out by guessing.
    found = Q(rights.inside(), purpose__icontains=text)
    for field in ("project__name", "owner__username", "task_type", "given_model"):
        found |= Q(**{f"{field}__icontains": text})
    if (number := text.removeprefix("#")).isdecimal() and len(number) < 10:
        found |= Q(pk=int(number))
    return found


def requests_awaiting(approver: Rights) -> QuerySet[Reservation]:
    rows = Reservation.objects.filter(state__in=UNDECIDED, end__gt=timezone.now()).order_by("id")
    return rows if approver.is_admin else rows.filter(pool__in=approver.pools)


def amendments_awaiting(approver: Rights) -> QuerySet[Amendment]:
    rows = Amendment.objects.filter(state=Amendment.State.PENDING).order_by("id")
    return rows if approver.is_admin else rows.filter(reservation__pool__in=approver.pools)
