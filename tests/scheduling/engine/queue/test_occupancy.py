import random
from math import inf

import pytest

from scheduling.engine.parts import WHOLE
from scheduling.engine.queue import Fleet
from scheduling.engine.queue.occupancy import Occupancy
from tests.scheduling.engine.queue.builders import HOUR, hold, node


@pytest.mark.parametrize("seed", range(5))
def test_following_an_earlier_occupancy_gives_the_same_as_a_fresh_one_and_leaves_it_alone(seed):
    def state(occupancy):
        columns = [*occupancy.idle().tolist(), *(occupancy.busy_until(gpus).tolist() for gpus in (7, 8))]
        return columns, [each[:] for each in occupancy.timelines], dict(occupancy.sharers)

    rng, fleet = random.Random(seed), Fleet(node(key, cpus=64) for key in range(6))
    held, earlier = [], Occupancy(fleet, 0, [])
    for hour in range(60):
        held = [each for each in held if each.end > hour * HOUR and rng.random() < 0.95]
        for _ in range(rng.choice([0, 0, 1, 3])):
            start, share = hour + rng.choice([0, 0, 2, 5]), rng.choice([WHOLE, WHOLE // 2])
            fields = {"cpus": 2, "share": share, "likely_end": (start + rng.uniform(0, 12)) * HOUR}
            held.append(
                hold(rng.randrange(7), [rng.randrange(8)], start, start + rng.uniform(1, 9), **fields)
            )
        before, following = state(earlier), Occupancy(fleet, hour * HOUR, held, earlier)
        assert state(following) == state(Occupancy(fleet, hour * HOUR, held))
        assert state(earlier) == before
        earlier = following


def test_a_node_is_busy_until_its_first_task_ends_or_if_all_gpus_are_needed_its_last():
    held = [hold(1, range(4), -1, 2), hold(1, [4, 5], -1, 5), hold(1, [], -1, 9), hold(1, range(8), 20, 30)]
    occupancy = Occupancy(Fleet([node(1)]), 0, held)
    assert [occupancy.busy_until(gpus)[0] / HOUR for gpus in (2, 3, 8)] == [-inf, 2, 5]
