"""How far a new installation is on the way to its first booking."""

from dataclasses import dataclass

from django.db.models import Q

from hardware.models import Node
from scheduling.models import Reservation, ReservationState, Task, User
from scheduling.models.reservation import LIVE


@dataclass(frozen=True)
class FirstSteps:
    machines: bool
    people: bool  # this step can wait, so it is never the next
    request: bool
    approved: Reservation | None

    @property
    def next(self) -> str:
        done = {"machines": self.machines, "request": self.request, "approval": self.approved}
        return next((step for step, is_done in done.items() if not is_done), "start")


def first_steps() -> FirstSteps | None:
    """None once a reservation or a task has started."""
    has_run = Q(started_at__isnull=False)
    if (
        Reservation.objects.filter(has_run | Q(state=ReservationState.ENDED)).exists()
        or Task.objects.filter(has_run).exists()
    ):
        return None
    return FirstSteps(
        machines=Node.objects.exclude(state=Node.State.RETIRED).exists(),
        people=User.objects.count() > 1,
        request=Reservation.objects.filter(state__in=LIVE).exists(),
        approved=Reservation.objects.filter(state=ReservationState.APPROVED).order_by("start").first(),
    )
