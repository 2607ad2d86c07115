"""Whose a login name is: who proved it, or whom an admin named, or else the user of the same name."""

from collections.abc import Collection

from django.contrib.auth import get_user_model
from django.db.models import F, QuerySet

from hardware.models import Node
from scheduling.models import ExternalWorkload, Login, Reservation, User
from scheduling.models.login import ASSIGNED

ANONYMOUS = frozenset({"", "root"})  # a container runs as root, whoever started it


def users_of(logins: Collection[str]) -> dict[str, User]:
    logins = set(logins) - ANONYMOUS
    namesakes = {user.username: user for user in get_user_model().objects.filter(username__in=logins)}
    assigned = Login.objects.filter(ASSIGNED, name__in=logins).select_related("user")
    return namesakes | {row.name: row.user for row in assigned}


def proved_on(nodes: Collection[int | None]) -> dict[tuple[int | None, str | None], User]:
    """By node id and login name. These come before `users_of`."""
    proved = Login.objects.select_related("user").order_by("id")
    shared = proved.filter(node__pool__shared_accounts=True, node__pool__nodes__in=nodes)
    found = {(row.sibling, row.name): row.user for row in shared.annotate(sibling=F("node__pool__nodes"))}
    return found | {(row.node_id, row.name): row.user for row in proved.filter(node__in=nodes)}


def of_cluster(nodes: QuerySet[Node], logins: Collection[str]) -> dict[str, User]:
    """`users_of`, with the proofs that were given to the agent of these nodes' cluster."""
    proved = Login.objects.filter(cluster__in=nodes.values("pool__partition__cluster")).select_related("user")
    return users_of(logins) | {row.name: row.user for row in proved}


def is_on_team(row: ExternalWorkload, reservation: Reservation | None) -> bool:
    """Whether the work's user holds the reservation or is in its project. Prefetch the members."""
    if reservation is None:
        return False
    return row.user_id in {reservation.owner_id, *(member.pk for member in reservation.project.members.all())}


def unknown_logins() -> list[str]:
    """Those in the latest readings that belong to nobody."""
    logins = ExternalWorkload.objects.filter(user=None).order_by().values_list("login", flat=True).distinct()
    seen = {login for login in logins if login} - ANONYMOUS
    return sorted(seen - users_of(seen).keys())
