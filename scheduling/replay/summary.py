"""What a replay of tasks came to, as lines for a person to read."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from scheduling.engine.queue.estimates import accuracy
from scheduling.replay.placements import Placement
from scheduling.replay.scenario import Scenario

HOUR = 3600

Summary = list[tuple[str, str]]  # a label and its figure


class Waits:
    """Of the tasks that ran, until they first started."""

    def __init__(self, scenario: Scenario, ran: Sequence[Placement], booked: Sequence[Placement]) -> None:
        starts = {placement.name: placement.start for placement in reversed(ran)}
        self.tasks = [task for task in scenario.tasks if task.name in starts]
        self.submits, self.starts = np.array([(task.submit, starts[task.name]) for task in self.tasks]).T
        self.hours = (self.starts - self.submits) / HOUR
        by_group = defaultdict(list)
        for task, hours in zip(self.tasks, self.hours.tolist(), strict=True):
            by_group[task.group].append(hours)
        self.group_means_h = {group: fmean(each) for group, each in by_group.items()}
        # After the last start the fleet only drains, which says nothing of the scheduler.
        first, last = self.submits[0], self.starts.max()
        used = sum(p.gpus * max(0, min(p.end, last) - max(p.start, first)) for p in (*ran, *booked))
        self.in_use = used / offered if (offered := scenario.gpus * (last - first)) else 0


def task_summary(scenario: Scenario, ran: Sequence[Placement], booked: Sequence[Placement]) -> Summary:
    waits = Waits(scenario, ran, booked)
    tasks, hours, groups = waits.tasks, waits.hours, waits.group_means_h
    worst = max(groups, key=groups.__getitem__)
    lines = [
        ("Tasks", f"{len(tasks):,}"),
        ("Groups", f"{len(groups):,}"),
        ("GPUs in use until the last start", f"{waits.in_use:.0%}"),
        ("Started at once", f"{(hours == 0).mean():.0%}"),
        ("Mean wait", f"{hours.mean():.2f} h"),
        ("95th percentile wait", f"{np.percentile(hours, 95):.2f} h"),
        ("Longest wait", f"{hours.max():.2f} h"),
        ("Median group's mean wait", f"{np.median(list(groups.values())):.2f} h"),
        ("Worst group's mean wait", f"{groups[worst]:.2f} h ({worst})"),
    ]
    if (gangs := np.array([task.replicas > 1 for task in tasks])).any():
        lines.append(("Mean wait with several replicas", f"{hours[gangs].mean():.2f} h"))
    told = {each.name: each.expected_start for each in ran if each.expected_start is not None}
    starts = zip(tasks, waits.starts.tolist(), strict=True)
    scored, good = accuracy([(told[t.name] - t.submit, at - t.submit) for t, at in starts if t.name in told])
    if scored:
        lines.append(("Likely waits within a factor of two", f"{good:.0%} of {scored:,}"))
    if overran := sum(task.duration_s > task.limit_s for task in tasks):
        lines.append(("Stopped at their time limit", f"{overran:,}"))
    return lines


def packing_summary(scenario: Scenario, ran: Sequence[Placement]) -> Summary:
    last = scenario.tasks[-1].submit
    held = sum(each.gpus for each in ran if each.start <= last < each.end)
    return [
        ("GPUs held after the last arrival", f"{held / max(scenario.gpus, 1):.1%}"),
        ("Tasks that gave up", f"{len(scenario.tasks) - len({each.name for each in ran}):,}"),
    ]
