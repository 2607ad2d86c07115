"""A week of history, lived through on a clock that jumps. Only its tasks are pretended."""

import random
from datetime import datetime, timedelta
from itertools import count
from typing import Any

from django.utils import timezone
from time_machine import Traveller

from scheduling.backends.base import Sighting
from scheduling.models import Replica, ReplicaState, Reservation, ShareSample, Task, TaskState
from scheduling.models.attempt import PRESENT
from scheduling.models.reservation import HOLDING
from scheduling.services import fleet, reservations, tasks, tick
from scheduling.services.attempts import sightings
from scheduling.services.queue.shares import SAMPLE_EVERY_S
from tide.demo import work
from tide.demo.people import PROJECTS, Cast

STEP = timedelta(hours=4)
NAMES = ["sweep", "ablation", "finetune", "evaluate", "embed", "distil"]
PLACES = [["Training"], ["Training", "Batch North"], ["Batch North"], ["Inference"]]


def live_through(clock: Traveller, start: datetime, end: datetime, cast: Cast, chance: random.Random) -> None:
    numbers = count(1)
    for moment in (start + STEP * step for step in range(int((end - start) / STEP))):
        clock.move_to(moment)
        _play_backend(chance)
        work.book_something(cast, moment + STEP * chance.randint(1, 2), chance)
        for _ in range(chance.randint(1, 3)):
            name, project = f"{chance.choice(NAMES)}-{next(numbers)}", chance.choice(list(PROJECTS))
            flexible = chance.random() < 0.6
            options: dict[str, Any] = {"deferrable": flexible, "priority": "low" if flexible else "normal"}
            options["pools"] = chance.choice(PLACES)
            work.submit(cast, name, project, chance.choice([2, 4, 8]), chance.choice([3.9, 7.9]), **options)
        tick.tick()
        _play_backend(chance)
        _hold_shares_until(moment + STEP if moment + 2 * STEP <= end else end)
    clock.move_to(end - timedelta(minutes=1))
    for task in Task.objects.filter(state=TaskState.PENDING):
        tasks.stop(task.owner, task)
    _play_backend(chance, finish_all=True)
    tick.tick()
    for reservation in Reservation.objects.filter(state__in=HOLDING):  # the present starts from a clear desk
        reservations.act(reservation.owner, reservation.pk, reservations.Action.END)


def _hold_shares_until(end: datetime) -> None:
    """Nothing changes between two jumps of the clock, so the samples of that time are copies of the last."""
    now = timezone.now()
    period = int(now.timestamp() // SAMPLE_EVERY_S)
    samples = list(ShareSample.objects.filter(period=period).values())
    ShareSample.objects.bulk_create(
        ShareSample(**sample | {"id": None, "period": later, "at": fleet.moment(later * SAMPLE_EVERY_S)})
        for later in range(period + 1, int(end.timestamp() // SAMPLE_EVERY_S))
        for sample in samples
    )


def _play_backend(chance: random.Random, finish_all: bool = False) -> None:
    seen = {}
    for replica in Replica.objects.filter(state__in=PRESENT).select_related("attempt__task"):
        ran_s = (timezone.now() - replica.attempt.started_at).total_seconds()
        if finish_all or ran_s > replica.attempt.task.limit_s / 1.5:
            seen[replica] = Sighting(ReplicaState.GONE, exit_code=int(chance.random() < 0.06))
        else:
            seen[replica] = Sighting(ReplicaState.RUNNING)
    sightings.record(seen)
