import pytest

from hardware.taints import Taint, Toleration
from scheduling.engine.booking import Calendar, never_fits
from tests.scheduling.engine.booking.builders import ask, node

POOL = [node(1, cpus=48, memory_gib=384), node(2, ["A100"] * 4 + ["T4"] * 4, cpus=16, memory_gib=64)]


def misfit_in(request, nodes):
    return never_fits(request, Calendar(nodes, []))


def test_totals_are_spread_as_evenly_as_possible():
    request = ask(0, 1, 8, nodes=3, cpus=4, memory_gib=9)
    assert [request.need(i) for i in range(3)] == [(3, 2, 3), (3, 1, 3), (2, 1, 3)]


@pytest.mark.parametrize(
    ("asked", "field", "words"),
    [
        (ask(2, 1, 1), "end", "after the start"),
        (ask(0, 1, 0), "gpus", "name the nodes"),
        (ask(0, 1, 9), "gpus", "at most 8 GPUs"),
        (ask(0, 1, 10, nodes=2), "gpus", "at most 9 GPUs"),
        (ask(0, 1, 3, nodes=3), "nodes", "has 2 nodes"),
        (ask(0, 1, 10**12, nodes=10**9), "nodes", "has 2 nodes"),
        (ask(0, 1, 1, nodes=2), "nodes", "1 GPU cannot be spread"),
        (ask(0, 1, 1, cpus=49), "cpus", "at most 48 CPUs"),
        (ask(0, 1, 2, nodes=2, memory_gib=130), "memory_gib", "at most 129 GiB"),
        (ask(0, 1, 1, gpu_model="H100"), "gpu_model", "only A100, T4"),
        (ask(0, 1, 2, nodes=2, gpu_model="T4"), "nodes", "Fewer than 2 nodes"),
        (ask(0, 1, 1, gpu_memory_gib=80), "gpu_memory_gib", "the largest has 40 GiB"),
        (ask(0, 1, 1, named_nodes=(7,)), "named_nodes", "not in service in this pool"),
    ],
)
def test_what_could_never_fit_is_told_the_limit(asked, field, words):
    misfit = misfit_in(asked, POOL)
    assert misfit.field == field
    assert words in misfit.sentence


def test_an_uneven_spread_may_use_a_smaller_node():
    assert misfit_in(ask(0, 1, 9, nodes=2, gpu_model="a100"), POOL) is None


def test_unknown_cpus_and_memory_are_not_enforced():
    assert misfit_in(ask(0, 1, 1, cpus=999, memory_gib=9999), [node(1)]) is None


@pytest.mark.parametrize(
    ("closed", "words", "key"),
    [
        (
            {"taints": (Taint.parse("lab=a:NoSchedule"),)},
            "lab=a:NoSchedule",
            {"tolerations": (Toleration("lab"),)},
        ),
        ({"projects": frozenset({5})}, "other projects", {"project": 5}),
    ],
)
def test_a_closed_node_says_why_and_opens_to_the_right_request(closed, words, key):
    assert words in misfit_in(ask(0, 1, 1), [node(1, **closed)]).sentence
    assert misfit_in(ask(0, 1, 1, **key), [node(1, **closed)]) is None


def test_a_node_that_is_not_reservable_cannot_be_had_by_name():
    assert "not open" in misfit_in(ask(0, 1, 1, named_nodes=(1,)), [node(1, reservable=False)]).sentence
