"""Whether each pool's backend is answering. An outage is shown, and fails no task."""

from datetime import datetime, timedelta

from django.db.models import Min
from django.utils import timezone

from hardware.models import Pool
from hardware.phrases import Phrase, sentences
from scheduling.backends import registry
from scheduling.models import BackendHealth, Replica
from scheduling.models.attempt import PRESENT

RECORD_EVERY = timedelta(seconds=10)
MAX_SILENCE = timedelta(seconds=60)


def record(pool: str, error: str) -> datetime:
    """Record an answer, or the lack of one. Returns the time since which the backend has been healthy."""
    now = timezone.now()
    last = BackendHealth.objects.filter(pool=pool).first()
    if last and last.error == error and now - last.asked_at < RECORD_EVERY:
        return last.steady_since
    since = (
        last.steady_since if last and not (error or last.error) and now - last.asked_at < MAX_SILENCE else now
    )
    BackendHealth(pool_id=pool, asked_at=now, steady_since=since, error=error).save()
    return since


def outages() -> dict[str, str]:
    """A sentence, by pool id, for each pool whose live replicas cannot be followed just now."""
    live = Replica.objects.filter(state__in=PRESENT).order_by()
    busy_since = dict(live.values_list("allocation__pool").annotate(since=Min("allocation__start")))
    found, now = {}, timezone.now()
    for pool in Pool.objects.filter(id__in=busy_since).select_related("health"):
        health = getattr(pool, "health", None)
        asked_at = max(busy_since[pool.pk], health.asked_at) if health else busy_since[pool.pk]
        if now - asked_at > MAX_SILENCE:
            found[pool.pk] = _unwatched(pool)
        elif health and health.error:
            error = Phrase.make("text", health.error, {})  # stored in English
            found[pool.pk] = sentences(Phrase("{pool} cannot be reached.", pool=pool), error)
    return found


def _unwatched(pool: Pool) -> str:
    if registry.capabilities(pool).runs_on_one_host and pool.host:
        return Phrase(
            "No worker on {host} has looked at the tasks of {pool} for over a minute.",
            host=pool.host,
            pool=pool,
        )
    return Phrase("No worker has looked at the tasks of {pool} for over a minute.", pool=pool)
