import multiprocessing
import os
import signal

import pytest
from django.db import connections

from scheduling import jobs
from scheduling.backends.kubernetes import client, names
from scheduling.models import Replica
from scheduling.services import audit
from scheduling.services.attempts import stopping
from scheduling.services.tick import tick
from tests.support import kubernetes
from tests.support.booking import states
from tests.support.clusters import later, run_task, sync_clusters, turn


@pytest.fixture
def nodes(kube, cluster):
    for name in ("a", "b", "c", "d"):
        kube.add_node(name)
    turn()


def work_until_killed(*, pods_made):
    """Run the pool's job in a process of its own, which dies the moment that so many pods exist."""

    def work():
        client._api.cache_clear()
        create, made = client.Client.create, []

        def create_or_die(self, manifest):
            if manifest["kind"] == "Service":
                return create(self, manifest)
            if pods_made:
                made.append(create(self, manifest))
            if len(made) == pods_made:
                os.kill(os.getpid(), signal.SIGKILL)
            return made[-1]

        client.Client.create = create_or_die
        jobs.sync_backend("main")

    connections.close_all()
    worker = multiprocessing.get_context("fork").Process(target=work)
    worker.start()
    worker.join(60)
    assert worker.exitcode == -signal.SIGKILL


def uids(kube):
    return {name: pod["metadata"]["uid"] for name, pod in kube.pods().items()}


def assert_one_pod_per_replica(kube):
    replicas = [names.id_in(pod, names.REPLICA) for pod in kube.pods().values()]
    assert sorted(replicas) == sorted(Replica.objects.values_list("pk", flat=True))
    assert audit.ledger_faults() == []


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("pods_made", [0, 1, 2])
def test_a_worker_killed_after_recording_a_launch_leaves_one_pod_per_replica(kube, nodes, owner, pods_made):
    task = run_task(owner, replicas=2)
    tick()
    work_until_killed(pods_made=pods_made)
    before = uids(kube)
    assert (Replica.objects.count(), len(before)) == (2, pods_made)

    turn()
    turn()
    assert_one_pod_per_replica(kube)
    assert before.items() <= uids(kube).items()
    assert (task.attempts.count(), len(kube.services())) == (1, 1)


@pytest.mark.django_db(transaction=True)
def test_a_task_stopped_while_its_worker_is_dead_leaves_no_orphan(kube, nodes, owner):
    task = run_task(owner, replicas=2)
    tick()
    work_until_killed(pods_made=1)
    (name,) = kube.pods()
    kube.verdict(name)
    stopping.stop_by(owner, task)
    turn()
    assert "deletionTimestamp" in kube.pods()[name]["metadata"]
    kube.remove(name)
    turn()
    turn()
    assert (states(task), kube.pods(), kube.services()) == (["stopped"], {}, [])


def test_an_outage_of_the_api_server_fails_nothing_and_doubles_nothing(kube, nodes, cluster, pool, owner):
    running = run_task(owner, replicas=2)
    turn()
    for name in kube.pods():
        kube.run(name)
    turn()
    recorded, before = run_task(owner), uids(kube)
    tick()

    kube.stop_api_server()
    jobs.sync_backend(pool.pk)
    waiting = run_task(owner)
    turn()
    with later(minutes=30):
        turn()
        tasks = [running, recorded, waiting]
        cluster.refresh_from_db()
        assert states(*tasks) == ["running", "starting", "pending"]
        assert (cluster.error, waiting.reason) == (
            "The API server does not answer.",
            "The cluster lab cannot be reached.",
        )
        assert pool.nodes.filter(state="in_service").count() == 4

        kube.start_api_server()
        turn()
        turn()
    assert_one_pod_per_replica(kube)
    assert before.items() <= uids(kube).items()
    assert [task.attempts.get().stop_cause for task in tasks] == ["", "", ""]


def test_the_sweep_removes_our_orphans_and_not_another_installations(kube, cluster):
    kube.create(kubernetes.pod("ours", labels={names.INSTALLATION: cluster.stamp, names.REPLICA: "999"}))
    kube.create(kubernetes.pod("theirs", labels={names.INSTALLATION: "other", names.REPLICA: "999"}))
    sync_clusters()
    assert list(kube.pods()) == ["theirs"]
