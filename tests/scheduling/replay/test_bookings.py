import random
from dataclasses import replace

from scheduling.engine.fleet import Gpu, Node
from scheduling.replay.placements import Placement
from scheduling.replay.scenario import Request, Scenario, Site
from scheduling.replay.simulation import simulate
from tests.scheduling.replay.test_tasks import job

HOUR = 3600


def scenario(pools, *requests):
    gpus = tuple(Gpu(index, "V100") for index in range(8))
    nodes = [Node(id, f"n{id}", pool, "site", gpus) for id, pool in enumerate(pools)]
    return Scenario({"site": Site("site")}, nodes, requests=list(requests))


def asking(name, start, end, gpus=8, submit=0, pool="a", nodes=1):
    return Request(name, "group", submit * HOUR, start * HOUR, end * HOUR, pool, nodes, gpus)


def replay(scenario):
    return simulate(scenario, lambda done, total: None)


def test_a_request_is_approved_by_moving_an_earlier_one():
    placements, summary = replay(
        scenario("aa", asking("p", 1, 3), asking("q", 5, 7), asking("r", 2, 4), asking("s", 3, 6))
    )
    assert {each.name for each in placements} == set("pqrs")
    assert ("Approved by moving others", "1") in summary


def test_a_request_stays_in_its_pool_and_is_refused_for_good():
    placements, summary = replay(
        scenario("ab", asking("first", 1, 3, pool="b"), asking("second", 2, 4, pool="b"))
    )
    assert placements == [Placement("first", "n1", 0xFF, HOUR, 3 * HOUR)]
    assert ("Refused", "1") in summary


def test_a_start_in_the_past_becomes_now():
    placements, _ = replay(scenario("a", asking("late", 1, 3, submit=2), asking("over", 3, 4, submit=5)))
    assert placements == [Placement("late", "n0", 0xFF, 2 * HOUR, 3 * HOUR)]


def test_later_requests_change_no_earlier_answer_and_move_nothing_that_had_started():
    rng, requests = random.Random(1), []
    for number in range(60):
        start = number / 2 + rng.randint(1, 12)
        requests.append(
            asking(number, start, start + rng.randint(1, 8), rng.choice([1, 2, 4, 8]), number / 2)
        )
    whole = scenario("aaa", *requests)
    final, summary = replay(whole)
    assert int(dict(summary)["Approved by moving others"]) > 0
    for known in range(5, 60, 10):
        early, _ = replay(replace(whole, requests=requests[:known]))
        assert {each.name for each in early} == {each.name for each in final if each.name < known}
        assert {each for each in early if each.start <= requests[known].submit} <= set(final)


def with_tasks(world, *tasks):
    """The hour in which each task and approved request started."""
    placements, _ = replay(replace(world, tasks=[replace(task, sites=("site",)) for task in tasks]))
    return {each.name: each.start / HOUR for each in placements}


def test_tasks_fill_the_time_round_bookings():
    tasks = job("fits", "a", 1, 2, gpus=4), job("too-long", "a", 1, 1, gpus=4, limit_h=3)
    assert with_tasks(scenario("a", asking("booked", 3, 5)), *tasks) == {
        "fits": 1,
        "booked": 3,
        "too-long": 5,
    }


def test_a_request_is_refused_for_as_long_as_a_running_tasks_limit_but_not_for_a_waiting_one():
    world = scenario("a", asking("early", 3, 4, submit=1), asking("later", 4, 6, submit=1))
    tasks = job("running", "a", 0, 2, gpus=8, limit_h=4), job("waiting", "a", 0.5, 3, gpus=8)
    assert with_tasks(world, *tasks) == {"running": 0, "later": 4, "waiting": 6}


def test_a_booking_counts_towards_its_groups_share():
    tasks = job("bookers", "group", 1, 1, gpus=8), job("others", "other", 2, 1, gpus=8)
    assert with_tasks(scenario("a", asking("booked", 0, 5)), *tasks) == {
        "booked": 0,
        "others": 5,
        "bookers": 6,
    }
