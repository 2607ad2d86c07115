from dataclasses import replace

import pytest

from scheduling.backends.state import ReplicaStatus
from scheduling.core import consistency
from scheduling.models import ReplicaState, Task
from scheduling.services.sync import timeouts
from tests.support import build
from tests.support.attempts import sync_all
from tests.support.backends import StandIn


class Scripted(StandIn):
    """A backend that does as the test says, for what real processes cannot show on a clock that jumps."""

    def __init__(self):
        self.seen, self.started, self.stopped = {}, [], set()
        self.comes_up_as = ReplicaStatus(ReplicaState.RUNNING)
        self.start_raises = self.observe_raises = None

    def start(self, attempt, replica, launch):
        if self.start_raises:
            raise self.start_raises
        self.started.append(Task.objects.get(attempts=attempt.id))
        self.seen[replica.id] = replace(self.comes_up_as, handle=str(replica.id))

    def stop(self, attempt, replica):
        self.stopped.add(Task.objects.get(attempts=attempt.id))

    def observe(self, attempts):
        if self.observe_raises:
            raise self.observe_raises
        return self.seen

    def exits(self, task, code, rank=None, **facts):
        for replica in task.attempts.last().replicas.all():
            if rank in (None, replica.rank):
                self.seen[replica.pk] = ReplicaStatus(ReplicaState.GONE, code, **facts)
        self.turn()

    def turn(self):
        timeouts.stop_expiring_attempts()
        sync_all()
        assert consistency.ledger_faults() == []


@pytest.fixture
def pool(db):
    return build.pool("main", nodes=[8], backend="local")


@pytest.fixture
def backend(monkeypatch, clock):
    return Scripted().install(monkeypatch)
