"""The tick's step that lets held tasks into the queue."""

from scheduling.core.batch import change_each
from scheduling.services.tasks import chains, sweeps


def release_held() -> None:
    """Sweeps come first, since the end of one may be what a follower waits for."""
    change_each(sweeps.due(), sweeps.advance)
    seen: set[int] = set()
    # A follower that is stopped may have followers of its own.
    while due := set(chains.due().values_list("id", flat=True)) - seen:
        seen |= due
        change_each(chains.due().filter(id__in=due), lambda each: chains.advance(each.follower))
