"""Forgetting old logs, events and readings. Reservations, tasks and allocations are kept, for reports."""

from importlib import import_module

from django.conf import settings
from django.db.models import Q, QuerySet

from hardware.models import Pool
from scheduling.backends import registry, runs
from scheduling.core import events, expiry, jobs
from scheduling.models import Event, Replica, StoredLogChunk
from scheduling.models.reading import KEPT_FOR
from scheduling.models.reservation import LIVE
from scheduling.services.sync.usage import history
from scheduling.services.tasks import captured

DELETE_BATCH_SIZE = 500  # on SQLite every delete holds up all other writers


def forget_old() -> None:
    of_live_work = Q(reservation__state__in=LIVE) | Q(task__isnull=False, task__ended_at=None)
    old = Event.objects.filter(at__lt=expiry.cutoff(settings.TIDE_KEEP_EVENTS_DAYS)).exclude(of_live_work)
    _delete(old.exclude(id=events.latest()))  # caches take their version from the latest
    logs_until = expiry.cutoff(settings.TIDE_KEEP_LOGS_DAYS)
    _delete(StoredLogChunk.objects.filter(replica__attempt__ended_at__lt=logs_until))
    for step_s in KEPT_FOR:
        _delete(history.expired(step_s))
    _delete(captured.kept_for_retries(captured.KEPT_FOR))
    import_module(settings.SESSION_ENGINE).SessionStore.clear_expired()
    on_one_host = Pool.objects.filter(backend__in=registry.backends_with(runs_on_one_host=True))
    for host in set(on_one_host.values_list("host", flat=True)) - {""}:
        jobs.send("backends.forget_logs", host, queue=jobs.host_queue(host))


def forget_local_logs() -> None:
    cutoff = expiry.cutoff(settings.TIDE_KEEP_LOGS_DAYS)
    wanted = Replica.objects.filter(attempt__started_at__lt=cutoff).exclude(attempt__ended_at__lt=cutoff)
    runs.remove(begun_before=cutoff, keep=set(wanted.values_list("id", flat=True)))


def _delete(rows: QuerySet) -> None:
    while ids := list(rows.order_by().values_list("pk", flat=True)[:DELETE_BATCH_SIZE]):
        rows.model.objects.filter(pk__in=ids).only("pk").delete()
