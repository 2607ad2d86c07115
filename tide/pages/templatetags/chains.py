"""A task's or a sweep's place in its chain."""

from typing import Any

from django import template

from hardware.phrases import Phrase
from scheduling.models import Step, Sweep, TaskState, User
from scheduling.services.tasks import chains, retries, sweeps

register = template.Library()

MAX_FOLLOWERS = 20


@register.inclusion_tag("tasks/_chain.html")
def chain_card(step: Step) -> dict[str, Any]:
    earlier = retries.whole_of(step).dependencies.select_related(*chains.STEPS)
    later = step.followers.select_related(*chains.STEPS)[:MAX_FOLLOWERS]
    links = [
        *(
            (
                each.predecessor,
                Phrase("Must succeed first") if each.needs_success else Phrase("Must end first"),
            )
            for each in earlier
        ),
        *(
            (
                each.follower,
                Phrase("Follows its success") if each.needs_success else Phrase("Follows its end"),
            )
            for each in later
        ),
    ]
    progress = sweeps.progress(other.pk for other, _ in links if isinstance(other, Sweep))
    return {
        "links": [
            (other, how, progress[other.pk].state if isinstance(other, Sweep) else TaskState(other.state))
            for other, how in links
        ]
    }


@register.filter
def may_retry(user: User, step: Step) -> bool:
    return retries.may_retry(user, step)


@register.filter
def why_no_retry(step: Step) -> str:
    return retries.why_not(step)
