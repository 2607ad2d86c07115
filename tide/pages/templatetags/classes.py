"""A student's card: when their class meets, and the button that opens their notebook."""

from typing import Any

from django import template

from scheduling.models import Project, Reservation, User
from scheduling.services.tasks import seats

register = template.Library()


@register.inclusion_tag("people/_seat.html")
def seat_card(
    user: User, project: Project, only_for: Reservation | None = None, skip_idle: bool = False
) -> dict[str, Any]:
    """Nothing for anyone but a student, nor for another reservation than `only_for`.

    With `skip_idle`, nor for a class that has none ahead.
    """
    if not project.students.contains(user):
        return {}
    held = seats.next_date(project)
    if only_for not in (None, held) or (skip_idle and not held):
        return {}
    facts = held and {
        "is_open": seats.is_open(held),
        "opens_at": held.start - seats.OPENS_EARLY,
        "gpus": seats.usual_gpus(held),
        "obstacle": seats.obstacles([user], held.pool).get(user.pk),
    }
    return {"project": project, "held": held, **(facts or {"is_asked": seats.awaits_approval(project)})}
