import pytest

from scheduling.errors import Invalid
from scheduling.services import nodes
from tests.support.boards import like_gpus


def test_a_node_can_be_added_and_edited(pool, admin):
    node = nodes.add_node(admin, pool, {"name": " lab ", "cpus": 16}, like_gpus(2, "RTX 4090"))
    nodes.edit_node(admin, node, {"name": "lab-1", "cpus": None, "labels": {"room": "b"}})
    assert (node.name, node.cpus, node.labels) == ("lab-1", None, {"room": "b"})
    assert [gpu.vendor for gpu in node.gpus.all()] == ["NVIDIA"] * 2
    assert node.events.first().message == (
        "lab-1 changes: name from lab to lab-1, CPU threads from 16 to unknown, labels."
    )


def test_a_gpu_comes_back_to_service(pool, admin):
    node = pool.nodes.get()
    nodes.take_gpu_out_of_service(admin, node, 2, "ECC errors")
    assert node.gpus.get(in_service=False).index == 2
    nodes.return_gpu_to_service(admin, node, 2)
    assert not node.gpus.filter(in_service=False).exists()


@pytest.mark.parametrize(
    "wrong",
    [
        {"name": "ｍain-1"},
        {"name": ""},
        {"address": "a\0"},
        {"cpus": -1},
        {"memory_gib": float("nan")},
        {"labels": {"a b": "c"}},
        {"taints": ["a"]},
        {"taints": ["a=1:NoSchedule", "a=2:NoSchedule"]},
        {"state": "retired"},
    ],
    ids=ascii,
)
def test_a_wrong_field_is_named(pool, admin, wrong):
    with pytest.raises(Invalid) as refusal:
        nodes.add_node(admin, pool, {"name": "new"} | wrong)
    assert refusal.value.fields.keys() == wrong.keys()
    assert pool.nodes.count() == 1


def test_an_amount_that_is_too_large_is_refused_in_the_words_of_an_import(pool, admin):
    with pytest.raises(Invalid, match="'1000000000' is not between 0 and "):
        nodes.edit_node(admin, pool.nodes.get(), {"cpus": 10**9})
