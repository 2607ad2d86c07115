"""A task that ended at 09:00, which is first seen at 19:00."""

import pytest

from scheduling.core.snapshots.groups import group_states
from scheduling.engine.queue import DEFAULT_POLICY
from scheduling.models import Receipt, ShareSample, UsageSummary
from scheduling.services.carbon import receipts
from scheduling.services.queue import shares
from scheduling.services.reports import summary
from scheduling.services.reservations import Allowance
from tests.support.attempts import outcome, start, task
from tests.support.build import at

HOUR_S = 3600


@pytest.mark.parametrize("limit_h", [4, 24])
def test_every_figure_stops_at_the_real_end(backend, owner, pool, clock, limit_h):
    work = start(task(owner, pool, gpus=2, limit_s=limit_h * HOUR_S))
    backend.turn()
    clock.move_to(at(19))
    shares.sample_shares()  # the first tick comes before the first look at the backend
    summary.refresh()
    backend.turn()
    backend.exits(work, 0, interrupted=False, ended_at=at(9))
    receipts.issue_receipts()

    assert (outcome(work), work.ended_at) == (("finished", "finished"), at(9))
    assert (work.allocations.get().end, work.attempts.get().ended_at) == (at(9), at(9))
    assert Receipt.objects.get().gpu_hours == pytest.approx(2)
    work.group.monthly_gpu_hours = 100
    assert Allowance(work.group, at(19)).balance().left == pytest.approx(98)
    recent_gpus = DEFAULT_POLICY.decayed(DEFAULT_POLICY.decayed(0, HOUR_S, 2), 10 * HOUR_S)
    assert group_states(at(19))[work.group_id].recent_gpus == pytest.approx(recent_gpus)
    assert (ShareSample.objects.get().held_gpus, UsageSummary.objects.count()) == (0, 0)


def test_each_replica_is_charged_to_its_own_end(backend, owner, pool, clock):
    work = start(task(owner, pool, replicas=2, limit_s=24 * HOUR_S))
    backend.turn()
    clock.move_to(at(19))
    backend.exits(work, 0, rank=0, ended_at=at(9))
    backend.exits(work, 0, rank=1, ended_at=at(10))
    assert [hold.end for hold in work.allocations.order_by("id")] == [at(9), at(10)]


@pytest.mark.parametrize("said", [at(7), at(23)])
def test_an_end_from_a_wrong_clock_is_not_believed(backend, owner, pool, clock, said):
    work = start(task(owner, pool, limit_s=24 * HOUR_S))
    backend.turn()
    clock.move_to(at(9))
    backend.exits(work, 0, ended_at=said)
    assert work.allocations.get().end == at(9)
