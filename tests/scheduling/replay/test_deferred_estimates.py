from scheduling.replay.learning import starts_of
from scheduling.replay.scenario import Scenario, Site, Task
from scheduling.replay.simulation import simulate
from tests.scheduling.engine.queue.builders import HOUR, node
from tests.scheduling.replay.test_carbon import BEGINNING, FIRST, SUN
from tests.support.carbon import hours_csv


def test_a_deferred_task_is_told_its_planned_start(tmp_path):
    (path := tmp_path / "home.csv").write_bytes(hours_csv(BEGINNING, SUN))
    task = Task("t", "g", FIRST, HOUR, HOUR, 1, 8, ("home",))
    scenario = Scenario({"home": Site("home", 1, path)}, [node(0)], [task])
    (placed,), _ = simulate(scenario, lambda *_: None, starts_of)
    assert placed.start > FIRST + 6 * HOUR
    assert abs(placed.expected_start - placed.start) <= HOUR
