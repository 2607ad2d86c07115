"""Tasks as jobs. They hold nothing while Slurm has them waiting, and what is free once it runs them."""

import random
from datetime import timedelta
from itertools import combinations

import pytest
from django.utils import timezone

from hardware.models import Pool, Site
from scheduling.errors import Conflict, Invalid
from scheduling.models import Allocation, Entitlement, Group, Handover, SlurmCluster, Task
from scheduling.services.carbon import deferrals
from scheduling.services.queue import overview, shares
from scheduling.services.queue.cycle import plan_queue
from scheduling.services.tasks import results, timekeeping
from tests.support import booking, build, carbon, queueing, slurm_looks
from tests.support.booking import holds, states
from tests.support.build import at


@pytest.fixture
def submit(cluster, owner):
    def submit(**fields):
        task = queueing.submit(owner, **{"pools": ["gpu"]} | fields)
        plan_queue()
        task.orders = cluster.look()
        return task

    return submit


def assert_sound():
    """In the past too, which is what groups are charged for."""
    for one, other in combinations(Allocation.objects.all(), 2):
        at_once = max(one.start, other.start) < min(one.end, other.end)
        assert not (at_once and one.node_id == other.node_id and {*one.gpu_indices} & {*other.gpu_indices})


def test_a_task_holds_nothing_until_slurm_runs_it_wherever_that_is(cluster, submit, clock):
    task = submit(gpus=2, cpus=4, sbatch_options="--account=lab")
    (submission,) = task.orders["submissions"].values()
    expected = {"--partition=gpu", "--gres=gpu:2", "--time=60", "--cpus-per-task=4", "--account=lab"}
    assert expected <= set(submission["options"])

    clock.move_to(at(8, day=3))
    assert not cluster.look()["submissions"]
    assert (states(task), holds(task)) == (["pending"], [])

    cluster.start(task, "gpu2")
    cluster.look()
    assert (states(task), holds(task)) == (["running"], [("gpu2", [0, 1], at(8, day=3), at(9, day=3))])


def test_tasks_that_are_handed_over_count_once_as_waiting(cluster, owner):
    for _ in range(6):
        queueing.submit(owner, pools=["gpu"], gpus=2)
    plan_queue()
    assert (set(queueing.reasons().values()), Entitlement.objects.count()) == ({"handed_over"}, 0)
    [pool] = shares.by_pool(overview.summary().task_pools)
    assert [(row.held, row.waiting) for _, row in pool.groups] == [(0, 12)]
    assert shares.waiting_gpus() == {owner.profile.group_id: 12}


def test_a_waiting_task_shows_slurms_reason_and_estimate_and_is_not_ours_to_defer(
    cluster, submit, owner, client
):
    task = submit()
    cluster.set(cluster.job_of(task), reason="Priority", start_time=slurm_looks.seconds(at(15)))
    cluster.look()
    client.force_login(owner)

    page = client.get(task.get_absolute_url()).text

    assert all(each in page for each in ("job 1: Priority", "Likely to start", "15:00"))
    assert "cleaner hours" not in page
    with pytest.raises(Conflict):
        deferrals.set_deferrable(owner, task, True)


def test_a_job_gives_up_only_if_slurm_still_has_it_waiting_after_its_limit(cluster, submit, clock):
    late, started, patient = (submit(wait_limit_s=wait_s) for wait_s in (60, 60, 600))
    cluster.start(started, "gpu1")
    clock.shift(timedelta(minutes=2))

    timekeeping.give_up_waiting()
    cluster.look()

    assert states(late, started, patient) == ["stopped", "running", "pending"]
    assert Task.objects.get(pk=late.pk).reason_code == "wait_limit"
    assert not Handover.objects.filter(task=late).exists()  # so its job is cancelled


def test_a_job_holds_its_gpus_only_until_a_booking_that_slurm_had_not_heard_of(cluster, submit, owner, admin):
    task = submit(hours=5)
    booking.book(owner, admin, 4, at(10), at(12), pool="gpu", node_count=2)

    cluster.start(task, "gpu1")
    cluster.look()

    assert holds(task) == [("gpu1", [0], at(8), at(10))]


@pytest.mark.parametrize("seed", range(3))
def test_whatever_slurm_starts_no_gpu_is_promised_twice(cluster, submit, clock, owner, admin, seed):
    rng, waiting, running = random.Random(seed), [submit(gpus=1 + n % 2) for n in range(6)], []
    booking.book(owner, admin, 2, at(8, 40), at(9, 20), pool="gpu")
    while waiting or running:
        clock.shift(timedelta(minutes=rng.randint(0, 9)))
        if waiting and (not running or rng.random() < 0.6):
            running.append(cluster.job_of(waiting[-1]))
            cluster.start(waiting.pop(), rng.choice(["gpu1", "gpu2"]))
        else:
            cluster.end(running.pop(rng.randrange(len(running))))
        if rng.random() < 0.6:
            cluster.look()
            assert_sound()
    cluster.look()

    assert_sound()
    assert not Task.objects.filter(ended_at=None).exists()
    assert not Allocation.objects.filter(task__isnull=False, end__gt=timezone.now()).exists()


def test_jobs_that_wait_in_slurm_count_against_the_quota(submit):
    Group.objects.update(gpu_quota=3)

    first, _ = submit(gpus=2), submit(gpus=2)

    assert [each.task for each in Handover.objects.all()] == [first]


@pytest.mark.parametrize("is_full", [False, True])
@pytest.mark.parametrize("limit", [{"gpus_per_person": 3}, {"weekly_gpu_hours_per_person": 3}])
def test_jobs_that_wait_in_slurm_count_against_personal_limits(cluster, submit, limit, is_full):
    Pool.objects.update(**limit)
    if is_full:
        cluster.add_job("gpu[1-2]", at(20), gpus=2)
        cluster.look()

    first, second = submit(gpus=2), submit(gpus=2)

    assert [each.task for each in Handover.objects.all()] == [first]
    assert Task.objects.get(pk=second.pk).reason_code.startswith("personal_")


@pytest.mark.parametrize("pools", [["gpu"], ["lab", "gpu"]])
def test_another_groups_guarantee_keeps_no_task_out_of_slurm(submit, pools):
    build.pool("lab", nodes=[2], backend="local")
    Group.objects.create(name="speech", guaranteed_gpus=2)

    task = submit(pools=pools)

    assert Handover.objects.get(task=task).pool_id == "gpu"


def test_someone_elses_job_that_bears_a_tasks_key_is_not_its_job(cluster, owner):
    task = queueing.submit(owner, pools=["gpu"])
    plan_queue()
    key = Handover.objects.get().key
    cluster.add_job("gpu1", at(20), key=key, user="stranger")

    assert key in cluster.look()["submissions"]
    assert states(task) == ["pending"]


def test_a_job_may_have_another_name_than_its_task(submit):
    (submission,) = submit(name="a-2", sbatch_options="--job-name=a").orders["submissions"].values()

    assert [each for each in submission["options"] if "job-name" in each] == ["--job-name=a"]


def test_results_are_fetched_from_the_agents_node(cluster, submit):
    SlurmCluster.objects.update(host="login")
    task = submit(directory="/scratch/run")
    cluster.start(task, "gpu1")
    cluster.set(cluster.job_of(task), user="owner")
    cluster.look()

    (place,) = results.locations(task)

    assert place.copy == f"rsync -a -- owner@login:/scratch/run/ task-{task.pk}/"


def test_a_task_goes_to_the_cluster_with_room_or_else_waits_in_the_first(cluster, submit):
    other = slurm_looks.Cluster(name="far", nodes=1)
    cluster.add_job("gpu[1-2]", at(20), gpus=2)
    cluster.look()
    first = submit(pools=["gpu", "far"])
    other.add_job("far1", at(20), gpus=2)
    other.look()

    second = submit(pools=["gpu", "far"])

    assert [Handover.objects.get(task=each).pool_id for each in (first, second)] == ["far", "gpu"]


def test_a_deferrable_task_goes_to_the_cleaner_site(submit):
    slurm_looks.Cluster(name="far", site="north")
    carbon.give_hours(Site.named("default"), at(7), [500] * 40)
    carbon.give_hours(Site.named("north"), at(7), [20] * 40)

    task = submit(pools=["gpu", "far"], deferrable=True)

    assert Handover.objects.get(task=task).pool_id == "far"


@pytest.mark.parametrize(
    ("state", "printed", "outcome"),
    [
        ("COMPLETED", "0:0", ("finished", 0)),
        ("FAILED", "1792", ("failed", 7)),
        ("FAILED", "7:0", ("failed", 7)),
        ("FAILED", "0:9", ("failed", -9)),
        ("CANCELLED", "0:15", ("stopped", -15)),
    ],
)
def test_exit_codes_of_old_and_new_releases(cluster, submit, clock, state, printed, outcome):
    cluster.start(task := submit(), "gpu1")
    clock.move_to(at(8, 5))
    cluster.end(cluster.job_of(task), state, printed)

    cluster.look()

    assert (*states(task), task.attempts.get().replicas.get().exit_code) == outcome
    assert holds(task) == [("gpu1", [0], at(8), at(8, 5))]


def test_a_job_that_slurm_has_forgotten_is_read_from_its_own_record(cluster, submit, clock):
    task = submit()
    cluster.jobs.clear()
    (note,) = cluster.notes.values()
    note["record"] = f"1 gpu2 {slurm_looks.seconds(at(9))} 0 {slurm_looks.seconds(at(9, 30))}\n"
    clock.move_to(at(15))

    assert not cluster.look()["submissions"]
    assert (states(task), holds(task)) == (["finished"], [("gpu2", [0], at(9), at(9, 30))])


@pytest.mark.parametrize(
    "option", ["--uid=0", "--gres=gpu:8", "--time=900", "-A lab", "'", "--wrap=id", "--qos"]
)
def test_options_that_would_change_what_we_record_are_refused(submit, option):
    with pytest.raises(Invalid):
        submit(sbatch_options=option)
