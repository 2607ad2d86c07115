"""MIG slices and time-sliced shares in a cluster."""

from datetime import time

import pytest
from django.urls import reverse

from hardware.models import Gpu, Node, Pool
from scheduling.backends.kubernetes import instructions, manifests, names, template
from scheduling.errors import Invalid
from scheduling.models import ClusterNode, ExternalWorkload, Project, Replica
from scheduling.services import nodes
from scheduling.services.admin import classes, pools, projects
from scheduling.services.queue.cycle import plan_queue
from scheduling.services.sync import desired
from tests.support import kubernetes
from tests.support.booking import ask
from tests.support.build import at
from tests.support.clusters import connected, run_task, see_pods


def node(name, resources, **labels):
    found = kubernetes.node(name, 0)
    labels = {"gpu.product": "A100", "gpu.memory": "40960"} | labels
    found["metadata"]["labels"] = {f"nvidia.com/{key}": value for key, value in labels.items()}
    for side in ("capacity", "allocatable"):
        found["status"][side] |= {f"nvidia.com/{key}": str(amount) for key, amount in resources.items()}
    return found


SINGLE = node("single", {"gpu": 56}, **{"gpu.product": "A100-MIG-1g.5gb", "gpu.count": "56"})
MIXED = node("mixed", {"gpu": 1, "mig-1g.5gb": 2, "mig-2g.10gb": 1, "mig-3g.20gb": 1}, **{"gpu.count": "2"})
SLICED = node("sliced", {"gpu": 4}, **{"gpu.count": "1", "gpu.replicas": "4"})


def gpus_asked():
    """By each pod that the queue now starts."""
    plan_queue()
    launches = [each.replicas[0].launch for each in desired.attempts(Replica.objects.all(), "kubernetes")[0]]
    limits = (
        manifests._resources(template.parse(""), each, ClusterNode.objects.get(pk=each.node))["limits"]
        for each in launches
    )
    return sorted(pair for each in limits for pair in each.items() if "/" in pair[0])


@pytest.mark.parametrize(
    ("found", "boards", "resource"), [(SINGLE, 8, "nvidia.com/gpu"), (MIXED, 2, "nvidia.com/mig-1g.5gb")]
)
def test_a_slice_is_asked_for_by_its_strategys_resource(
    clock, admin, owner, project, found, boards, resource
):
    connected(admin, project, found)
    assert (nodes.every_node().get().gpu_count, ClusterNode.objects.get().shares_gpus) == (boards, False)
    run_task(owner, gpus=1, mig_profile="1g.5gb")
    assert gpus_asked() == [(resource, "1")]
    Pool.objects.update(auto_approve_gpus=1)
    booked = ask(owner, 1, at(12), at(13), pool="main", mig_profile="1g.5gb")
    assert f"{resource}: 1" in instructions.for_reservation(booked)["snippet"]


def test_an_outside_pod_occupies_what_it_asked_for(clock, admin, project):
    cluster, pods = connected(admin, project, MIXED), []
    for name in ("gpu", "mig-2g.10gb"):
        spec = {"nodeName": "mixed", "containers": [{"resources": {"limits": {f"nvidia.com/{name}": "1"}}}]}
        pods.append({"metadata": {"name": name, "namespace": "other"}, "spec": spec})
    see_pods(cluster, *pods)
    taken = [Gpu.objects.get(index=each.gpu_indices[0]).model for each in ExternalWorkload.objects.all()]
    assert taken == ["A100", "A100 (MIG 2g.10gb)"]
    assert nodes.every_node().get().free_gpus == 5 / 7


def test_a_time_sliced_node_gives_its_own_shares_and_no_more(clock, admin, owner, project):
    connected(admin, project, SLICED)
    Pool.objects.update(gpu_sharing=True)
    tasks = [run_task(owner, gpus=0.1) for _ in range(4)] + [run_task(owner, gpus=1, gpu_slice_gib=8)]
    assert [each.gpus for each in tasks] == [0.25] * 5
    assert gpus_asked() == [("nvidia.com/gpu", "1")] * 4
    assert ask(owner, 0.2, at(12), at(13), pool="main").gpus == 0.25
    for gpus, why in ((0.5, "at most 0.25 of a GPU"), (1, "gives one of its shares")):
        with pytest.raises(Invalid, match=why):
            run_task(owner, gpus=gpus)


def test_a_class_gets_a_share_that_the_cluster_can_deliver(clock, admin, project, client):
    connected(admin, project, SLICED)
    Pool.objects.update(gpu_sharing=True)
    client.force_login(admin)
    terms = {"name": "course", "pool": "main", "gpus": 1, "weekday": 1, "start": "14:00", "end": "17:00"}
    too_many, two = (client.post(reverse("class-new"), terms | {"weeks": 1, "seats": n}).text for n in (5, 2))
    assert "At most 4 seats can share each GPU" in too_many
    assert Project.named("course").student_gpus == 0.25
    assert "course has no namespace" in two
    assert "main has no default image" in two


def test_a_part_never_goes_to_a_node_that_gives_only_whole_gpus(clock, admin, owner, project):
    connected(admin, project, SLICED, node("whole", {"gpu": 1}))
    Pool.objects.update(gpu_sharing=True)
    tasks = [run_task(owner, gpus=gpus) for gpus in [0.25] * 5 + [1]]
    plan_queue()
    assert [each.allocations.values_list("node__name", flat=True).first() for each in tasks] == [
        *["sliced"] * 4,
        *(None, "whole"),
    ]


def test_neighbours_own_pods_each_use_their_own_time_slice(clock, admin, owner, project):
    cluster = connected(admin, project, SLICED)
    Pool.objects.update(gpu_sharing=True, auto_approve_gpus=1)
    first, second = (ask(owner, 0.25, at(8), at(12), pool="main") for _ in range(2))
    spec = {"nodeName": "sliced", "containers": [{"resources": {"limits": {"nvidia.com/gpu": "1"}}}]}
    pods = [
        {
            "metadata": {"name": name, "namespace": "vision", "labels": {names.RESERVATION: str(held.pk)}},
            "spec": spec,
        }
        for name, held in (("a", first), ("b", second), ("c", second))
    ]
    see_pods(cluster, *pods)
    assert [each.verdict for each in ExternalWorkload.objects.order_by("name")] == ["use", "use", "outside"]


def test_a_slice_too_large_for_a_small_gpus_share_takes_a_larger_ones(clock, admin, owner, project):
    labels = {"gpu.product": "T4", "gpu.memory": "16384", "gpu.count": "1", "gpu.replicas": "4"}
    connected(admin, project, node("small", {"gpu": 4}, **labels), SLICED)
    Pool.objects.update(gpu_sharing=True)
    task = run_task(owner, gpus=1, gpu_slice_gib=10)
    plan_queue()
    assert list(task.allocations.values_list("node__name", "gpus")) == [("sliced", 0.25)]
    with pytest.raises(Invalid, match=r"at most 0\.25 of a GPU"):
        run_task(owner, gpus=1, gpu_slice_gib=11)


def test_a_slice_that_fills_a_small_gpu_takes_all_of_a_larger_one_too(clock, admin, owner, project):
    large = node("large", {"gpu": 1}, **{"gpu.product": "H100", "gpu.memory": "81920"})
    connected(admin, project, node("small", {"gpu": 1}), large)
    Pool.objects.update(gpu_sharing=True)
    tasks = [run_task(owner, gpus=1, gpu_slice_gib=40) for _ in range(3)]
    plan_queue()
    assert [list(each.allocations.values_list("gpus", flat=True)) for each in tasks] == [[1], [1], []]
    with pytest.raises(Invalid, match="100 GiB"):
        run_task(owner, gpus=1, gpu_slice_gib=100)


def test_a_slice_that_fills_a_time_sliced_gpu_takes_a_share_of_a_larger_one(clock, admin, owner, project):
    large = {"gpu.product": "H100", "gpu.memory": "81920", "gpu.count": "1", "gpu.replicas": "2"}
    connected(admin, project, SLICED, node("large", {"gpu": 2}, **large))
    Pool.objects.update(gpu_sharing=True, auto_approve_gpus=1)
    task = run_task(owner, gpus=1, gpu_slice_gib=40)
    plan_queue()
    for each in (task, ask(owner, 1, at(12), at(13), pool="main", gpu_slice_gib=40)):
        assert list(each.allocations.values_list("node__name", "gpus")) == [("large", 0.5)]
    with pytest.raises(Invalid, match=r"at most 0\.5 of a GPU"):
        ask(owner, 1, at(12), at(13), pool="main", gpu_slice_gib=41)


def test_sharing_is_not_switched_on_under_a_class_that_would_lose_its_whole_gpus(clock, admin, project):
    connected(admin, project, SLICED)
    Pool.objects.update(auto_approve_gpus=1)
    course = set_up_class(admin, 1, 1)
    with pytest.raises(Invalid, match="students of course get whole GPUs on time-sliced nodes"):
        pools.save_pool(admin, Pool.objects.get(), {"gpu_sharing": True})
    projects.change(course, by=admin, student_gpus=0)
    pools.save_pool(admin, Pool.objects.get(), {"gpu_sharing": True})
    projects.change(course, by=admin, student_gpus=0.25)


@pytest.fixture
def partly_sliced(clock, admin, project):
    """Whole GPUs on a node of two and a node of eight, and quarters on nodes of three and one."""
    three = node("three", {"gpu": 12}, **{"gpu.count": "3", "gpu.replicas": "4"})
    connected(admin, project, node("two", {"gpu": 2}), node("eight", {"gpu": 8}), three, SLICED)
    Pool.objects.update(gpu_sharing=True)


def set_up_class(teacher, seats, gpus):
    when = {"weekday": 1, "start": time(14), "end": time(17), "weeks": 2}
    return classes.set_up(
        teacher, classes.ClassSpec(name="course", pool="main", seats=seats, gpus=gpus, **when)
    )[0]


def nodes_held(course):
    return set(course.reservations.values_list("allocations__node__name", flat=True))


@pytest.mark.parametrize(
    ("seats", "gpus", "names"), [(8, 2, {"three"}), (16, 4, {"three", "sliced"}), (1, 1, {"two"})]
)
def test_a_class_is_booked_where_its_students_shares_can_be_had(partly_sliced, admin, seats, gpus, names):
    assert nodes_held(set_up_class(admin, seats, gpus)) == names


def test_a_class_cannot_name_a_node_that_gives_only_whole_gpus(partly_sliced, admin):
    set_up_class(admin, 4, 1)
    named = [Node.objects.get(name="two").pk]
    with pytest.raises(Invalid, match="unable to give each student's share"):
        ask(admin, 2, at(12), at(13), pool="main", project="course", named_nodes=named)


def test_a_booked_class_keeps_a_share_that_its_nodes_can_give(partly_sliced, admin):
    course = set_up_class(admin, 8, 2)
    for share in (0.2, 0.5, 1):
        with pytest.raises(Invalid, match=r"booked three, whose cluster gives each student 0\.25"):
            projects.change(course, by=admin, student_gpus=share)


def test_whole_gpus_are_booked_on_time_sliced_nodes_last(partly_sliced, owner):
    Pool.objects.update(auto_approve_gpus=8)
    booked = [ask(owner, gpus, at(12), at(13), pool="main") for gpus in (1, 8, 3)]
    assert [each.allocations.get().node.name for each in booked] == ["two", "eight", "three"]
