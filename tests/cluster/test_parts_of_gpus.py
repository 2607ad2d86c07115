"""The cluster's own scheduler accepts the time slices and MIG slices that we give out."""

from hardware.models import Pool
from scheduling.core import consistency
from tests.support.booking import states
from tests.support.clusters import run_task, turn


def test_pods_are_bound_to_time_slices_and_mig_slices_and_one_more_waits(kube, cluster, owner):
    Pool.objects.update(gpu_sharing=True)
    sliced = {"nvidia.com/gpu.count": "1", "nvidia.com/gpu.replicas": "2"}
    kube.add_node("sliced", 2, labels=sliced)
    kube.add_node("divided", 2, resource="nvidia.com/mig-3g.20gb", labels={"nvidia.com/gpu.count": "1"})
    turn()
    halves = [run_task(owner, gpus=0.5) for _ in range(3)]
    slices = [run_task(owner, gpus=1, mig_profile="3g.20gb") for _ in range(3)]
    turn()
    assert sorted(kube.run(name) for name in kube.pods()) == ["divided", "divided", "sliced", "sliced"]
    turn()
    assert states(*halves) == states(*slices) == ["running", "running", "pending"]
    assert consistency.ledger_faults() == []
