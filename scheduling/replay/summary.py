"""What a replay of tasks came to, as lines for a person to read."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from scheduling.engine.queue.estimates import accuracy
from scheduling.replay.placements import Placement
from scheduling.replay.scenario import Scenario

HOUR = 3600

Summary = list[tuple[str, str]]  # a label and its figure


def first_starts(ran: Sequence[Placement]) -> dict[str, float]:
    return {placement.name: placement.start for placement in reversed(ran)}


def task_summary(scenario: Scenario, ran: Sequence[Placement], booked: Sequence[Placement]) -> Summary:
    starts = first_starts(ran)
    waits = np.array([starts[task.name] - task.submit for task in scenario.tasks]) / HOUR
    by_group = defaultdict(list)
    for task, wait in zip(scenario.tasks, waits, strict=True):
        by_group[task.group].append(wait)
    group_waits = {group: float(np.mean(each)) for group, each in by_group.items()}
    worst = max(group_waits, key=group_waits.__getitem__)
    in_use = utilisation(scenario, [*ran, *booked], max(starts.values()))
    lines = [
        ("Tasks", f"{len(waits):,}"),
        ("Groups", f"{len(by_group):,}"),
        ("GPUs in use until the last start", f"{in_use:.0%}"),
        ("Started at once", f"{(waits == 0).mean():.0%}"),
        ("Mean wait", f"{waits.mean():.2f} h"),
        ("95th percentile wait", f"{np.percentile(waits, 95):.2f} h"),
        ("Longest wait", f"{waits.max():.2f} h"),
        ("Median group's mean wait", f"{np.median(list(group_waits.values())):.2f} h"),
        ("Worst group's mean wait", f"{group_waits[worst]:.2f} h ({worst})"),
    ]
    if (gangs := np.array([task.replicas > 1 for task in scenario.tasks])).any():
        lines.append(("Mean wait with several replicas", f"{waits[gangs].mean():.2f} h"))
    told = {each.name: each.expected_start for each in ran if each.expected_start is not None}
    scored, good = accuracy(
        [(told[t.name] - t.submit, starts[t.name] - t.submit) for t in scenario.tasks if t.name in told]
    )
    if scored:
        lines.append(("Likely waits within a factor of two", f"{good:.0%} of {scored:,}"))
    if overran := sum(task.duration_s > task.limit_s for task in scenario.tasks):
        lines.append(("Stopped at their time limit", f"{overran:,}"))
    return lines


def packing_summary(scenario: Scenario, ran: Sequence[Placement]) -> Summary:
    last, gpus = scenario.tasks[-1].submit, sum(len(node.gpus) for node in scenario.nodes)
    held = sum(each.gpus for each in ran if each.start <= last < each.end)
    return [
        ("GPUs held after the last arrival", f"{held / max(gpus, 1):.1%}"),
        ("Tasks that gave up", f"{len(scenario.tasks) - len({each.name for each in ran}):,}"),
    ]


def utilisation(scenario: Scenario, placements: Sequence[Placement], last: float) -> float:
    """After the last start the fleet only drains, which says nothing of the scheduler."""
    first = scenario.tasks[0].submit
    used = sum(p.gpus * max(0, min(p.end, last) - max(p.start, first)) for p in placements)
    offered = sum(len(node.gpus) for node in scenario.nodes) * (last - first)
    return used / offered if offered else 0
