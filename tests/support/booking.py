"""Reservations made the way people make them."""

from scheduling.services import reservations
from scheduling.services.reservations import Action, Ask


def ask(user, gpus, start, end, *, pool="main", project="vision", **fields):
    return reservations.request(
        user, Ask(project=project, pool=pool, gpus=gpus, start=start, end=end, **fields)
    )


def book(user, approver, gpus, start, end, **fields):
    return reservations.act(approver, ask(user, gpus, start, end, **fields).pk, Action.APPROVE)


def states(*rows):
    for row in rows:
        row.refresh_from_db()
    return [row.state for row in rows]
