import random

import pytest

from scheduling.engine.booking import placement
from scheduling.engine.fleet import Kind
from tests.scheduling.engine.booking.builders import Desk, ask, node


def crowded(rng):
    desk = Desk(*(node(id, rng.choice([4, 8]), cpus=16) for id in range(1, 41)))
    for machine in rng.sample(desk.nodes, rng.choice([20, 38, 40, 40])):
        for gpus in rng.choice([[0xF], [0x3, 0xC], [0x1, 0x2, 0xC]]) + [0xF0] * (len(machine.gpus) > 4):
            kind, preemptible = rng.choice([(Kind.RESERVATION, False), (Kind.TASK, False), (Kind.TASK, True)])
            period = rng.randint(0, 2), rng.randint(3, 9)
            desk.hold(machine.id, *period, gpus, kind, cpus=rng.randint(0, 4), preemptible=preemptible)
    return desk.calendar()


@pytest.mark.parametrize("seed", range(30))
def test_skipping_candidates_that_cannot_be_best_never_changes_the_choice(seed, monkeypatch):
    rng = random.Random(seed)
    calendar, nodes = crowded(rng), rng.randint(1, 3)
    request = ask(rng.randint(0, 3), 8, nodes * rng.randint(0, 6), nodes, cpus=nodes * rng.randint(1, 12))
    options = placement.options_for(request, calendar)
    prices = [placement.price_of_colliding(request), placement.price_of_cutting, placement.must_stay]
    quick = [placement.cheapest_placement(request, options, calendar, price) for price in prices]
    monkeypatch.setattr(placement, "PRUNE_ABOVE", 1000)
    assert quick[0]
    assert quick == [placement.cheapest_placement(request, options, calendar, price) for price in prices]


def test_a_request_for_a_whole_device_does_not_inherit_the_candidates_of_one_for_cpus():
    calendar = Desk(node(1, 8, cpus=16), node(2, 0, cpus=16)).calendar()
    nodes = [[each.node.id for each in calendar.candidates(ask(0, 1, 0, cpus=cpus))[""]] for cpus in (4, 0)]
    assert nodes == [[1, 2], [2]]
