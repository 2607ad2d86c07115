"""The scheduler's Celery tasks. Each calls one service."""

from django.conf import settings

from scheduling.services import tick as ticking
from scheduling.services.background import job
from scheduling.services.notices import deliveries


@job("scheduling.tick", every_s=settings.TIDE_TICK_SECONDS, may_overlap=True)  # it has a lease
def tick() -> None:
    ticking.tick()


@job("notices.deliver")
def deliver_notices(channel: int) -> None:
    deliveries.deliver(channel)
