import pytest

from scheduling.engine.queue import RunTimes, Traits

USUAL = Traits(owner=1, gpus=1, limit_s=1000)


def after(*runs):
    times = RunTimes()
    for traits, lengths in runs:
        for length_s in lengths:
            times.end(times.begin(traits), length_s)
    return times


def test_without_runs_of_its_own_owner_a_task_is_taken_at_its_limit():
    times = after((USUAL._replace(owner=2), [10] * 5))
    assert (times.predict(USUAL), times.likely_s(USUAL, 30)) == ((1000, 1000), 1000)


def test_the_likely_time_is_the_median_and_the_expected_one_is_cautious():
    expected_s, likely_s = after((USUAL, [10, 20, 300])).predict(USUAL)
    assert likely_s == pytest.approx(20)
    assert 110 < expected_s < 200


def test_an_unfamiliar_task_uses_as_much_of_its_limit_as_its_owners_others():
    assert after((USUAL, [100])).predict(Traits(1, 8, 5000)).likely_s == pytest.approx(500)


@pytest.mark.parametrize(
    "own", [USUAL._replace(name="train"), USUAL._replace(sweep=7), USUAL._replace(gpus=4)]
)
def test_runs_of_the_same_name_sweep_or_shape_outweigh_the_owners_later_ones(own):
    times = after((own, [900] * 4), (USUAL._replace(name="debug"), [10] * 20))
    assert times.predict(own).likely_s == pytest.approx(900)
    assert times.predict(own).expected_s > 700


def test_unfinished_runs_count_at_their_limit_so_a_batch_cannot_hide_behind_short_ones():
    times = after((USUAL, [1] * 50))
    assert times.predict(USUAL).expected_s < 20
    for _ in range(8):
        times.begin(USUAL)
    assert times.predict(USUAL).expected_s > 900


@pytest.mark.parametrize(("elapsed_s", "likely_s"), [(5, 20), (25, 300), (350, 700), (600, 1000)])
def test_a_prediction_is_revised_as_the_task_outlives_it(elapsed_s, likely_s):
    assert after((USUAL, [10, 20, 300])).likely_s(USUAL, elapsed_s) == pytest.approx(likely_s)
