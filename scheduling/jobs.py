"""The scheduler's Celery tasks. Each calls one service."""

from django.conf import settings

from scheduling.core.jobs import job, request_tick
from scheduling.services import tick as ticking
from scheduling.services.admin import retention
from scheduling.services.carbon import outside_jobs, receipts, sources
from scheduling.services.notifications import deliveries
from scheduling.services.queue import what_if
from scheduling.services.reports import summary
from scheduling.services.sync import delegation, loop
from scheduling.services.sync.usage import gpu_checks, idle_sessions, metering

job("backends.reconcile")(loop.sync)
job("backends.check_gpus")(gpu_checks.check_this_host)
job("backends.notice_outages", every_s=30)(delegation.notice_outages)
job("notices.deliver")(deliveries.deliver)
job("carbon.refresh")(sources.refresh)
job("carbon.request_refreshes", every_s=60)(sources.request_refreshes)
job("carbon.catch_up", every_s=900)(receipts.catch_up)
job("carbon.price_outside_jobs", every_s=900)(outside_jobs.price)
job("usage.correct_receipts", every_s=300)(metering.correct_receipts)
job("usage.request_gpu_checks", every_s=300)(gpu_checks.request_local_checks)
job("usage.follow_notebooks", every_s=30)(idle_sessions.follow_logs)
job("queue.answer_what_ifs", every_s=60)(what_if.answer_all)
job("retention.forget_old", every_s=3600)(retention.forget_old)
job("reports.summarise", every_s=summary.REFRESH_S)(summary.refresh)


@job("scheduling.tick", every_s=settings.TIDE_TICK_SECONDS, may_overlap=True)  # it has a lease
def tick() -> None:
    ticking.rest()
    ticking.tick()


@job("backends.sync")
@job("backends.sync_cluster")
def sync_soon(_: object) -> None:
    """Messages with these names may still be queued after an upgrade."""
    request_tick()


@job("backends.forget_logs")
def forget_local_logs(host: str) -> None:  # an argument, so that hosts do not wait for each other
    retention.forget_local_logs()
