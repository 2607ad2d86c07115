import pytest

from hardware.errors import BadFile
from hardware.importers.kubernetes import describe_node


def node(resources, labels=None, allocatable=None, **spec):
    labels = {name if "/" in name else f"nvidia.com/gpu.{name}": v for name, v in (labels or {}).items()}
    status = {"capacity": resources, "allocatable": allocatable or resources}
    return describe_node({"metadata": {"name": "n", "labels": labels}, "spec": spec, "status": status})


@pytest.mark.parametrize(
    ("resource", "labels"),
    [
        ("nvidia.com/gpu", {"count": "8", "replicas": "10", "product": "Tesla-T4-SHARED"}),
        ("nvidia.com/gpu.shared", {"count": "8", "replicas": "10", "product": "Tesla-T4"}),
        ("nvidia.com/gpu", {"count": "8", "replicas": "0", "product": "Tesla-T4"}),
    ],
)
def test_eight_boards_advertised_as_eighty_are_eight_gpus_and_a_note(resource, labels):
    described = node({resource: "80"}, labels)
    assert [gpu.model for gpu in described.gpus] == ["Tesla T4"] * 8
    assert "advertised as 80" in described.notes[0]
    assert described.details["gpu_resources"] == {"NVIDIA": resource}


@pytest.mark.parametrize(
    ("resources", "labels", "whole"),
    [
        ({"amd.com/gpu": "64"}, {"amd.com/compute-memory-partition": "cpx_nps4"}, 0),
        ({"amd.com/spx_nps1": "4", "amd.com/cpx_nps4": "32"}, {}, 4),
    ],
)
def test_amd_partitions_are_reported_and_never_counted(resources, labels, whole):
    described = node(resources, labels)
    assert len(described.gpus) == whole
    assert "not whole GPUs" in described.notes[0]


def test_amd_and_ascend_boards_are_known_but_their_memory_and_cores_are_not_boards():
    resources = {"amd.com/gpu": "1", "huawei.com/Ascend910B": "1", "huawei.com/Ascend910B-memory": "65536"}
    labels = {"amd.com/gpu.product-name": "AMD_Instinct_MI300X", "amd.com/gpu.vram": "192G"}
    gpus = node(resources | {"huawei.com/npu-core": "20"}, labels).gpus
    assert [(gpu.model, gpu.memory_gib) for gpu in gpus] == [
        ("AMD Instinct MI300X", 192),
        ("Ascend 910B", None),
    ]


def test_only_what_is_allocatable_is_offered():
    capacity = {"cpu": "64", "memory": "512Gi", "nvidia.com/gpu": "8"}
    described = node(capacity, allocatable={"cpu": "63500m", "memory": "524288000Ki", "nvidia.com/gpu": "7"})
    assert (described.usable_cpus, described.usable_memory_gib, len(described.gpus)) == (63, 500, 7)
    assert described.without_reserve().usable_cpus == 64


def test_a_cordon_is_a_taint():
    described = node({}, unschedulable=True, taints=[{"key": "a", "value": "b", "effect": "NoExecute"}])
    assert list(map(str, described.taints)) == [
        "node.kubernetes.io/unschedulable:NoSchedule",
        "a=b:NoExecute",
    ]


def test_a_bad_quantity_is_named():
    with pytest.raises(BadFile, match=r"status\.capacity\.memory.*'12 gigs'"):
        node({"memory": "12 gigs"})
