"""A scenario with something changed, and copies of one whose arrivals differ by seconds."""

import random
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from typing import NamedTuple

from hardware.errors import quoted
from hardware.importers.formats import MAX_NODES
from hardware.phrases import Phrase, joined
from scheduling.engine.fleet import Gpu, Node
from scheduling.engine.queue import Group, QueuePolicy
from scheduling.engine.queue.borrowing import check_terms
from scheduling.replay.scenario import MAX_GPUS_PER_NODE, Scenario
from scheduling.replay.traces import nodes_of

JITTER_S = 5
MAX_POLICY_H = 366 * 24
PARAMETERS = tuple(each.name for each in fields(QueuePolicy))
DIVISORS = ("long_task_h", "half_life_h")
TERMS = {"weight": "weight", "quota": "quota_gpus", "guarantee": "guaranteed_gpus", "ceiling": "ceiling_gpus"}
TERM_NAMES = {
    "weight": Phrase("weight"),
    "quota": Phrase("quota"),
    "guarantee": Phrase("guarantee"),
    "ceiling": Phrase("ceiling"),
}
KINDS = ("nodes", "gpus", "policy", "defer", *TERMS)
MAX_AMOUNT = 10**6


class BadChange(ValueError):
    """Its message says why."""


class Change(NamedTuple):
    kind: str  # one of KINDS
    target: str  # a pool, which may be left empty for the largest; a parameter; or a group
    value: float | None
    node_gpus: int = 0  # of each new node, unless it is to be like the pool's commonest

    def __str__(self) -> str:
        amount = Phrase("none") if self.value is None else f"{self.value:,.10g}"
        if self.kind in ("nodes", "gpus"):
            counts = {"n": abs(int(self.value or 0)), "more": int(self.value or 0)}
            what = Phrase.plural("{more:+,} GPU", "{more:+,} GPUs", **counts)
            if self.kind == "nodes":
                what = Phrase.plural("{more:+,} node", "{more:+,} nodes", **counts)
            if self.node_gpus:
                what = Phrase("{added} of {gpus}", added=what, gpus=self.node_gpus)
            return Phrase("{added} in {pool}", added=what, pool=self.target) if self.target else what
        if self.kind == "defer":
            return Phrase("every task deferrable") if self.value else Phrase("no task deferrable")
        if self.kind == "policy":
            return f"{self.target} {amount}"
        term = TERM_NAMES.get(self.kind, self.kind)
        return Phrase("{group}: {term} {amount}", group=self.target, term=term, amount=amount)


def name_of(changes: Iterable[Change]) -> str:
    return joined(map(str, changes)) or Phrase("As it is")


def jittered(scenario: Scenario, seed: int) -> Scenario:
    """A busy queue is chaotic, so a difference means something only if it holds over such copies."""
    rng = random.Random(seed)
    moved = [replace(task, submit=task.submit + rng.uniform(0, JITTER_S)) for task in scenario.tasks]
    return replace(scenario, tasks=sorted(moved, key=lambda task: task.submit))


def with_pool_named(scenario: Scenario, change: Change) -> Change:
    """So that an answer says which of several pools was the largest."""
    if change.kind in ("nodes", "gpus") and not change.target and len(pools := _pools(scenario)) > 1:
        return change._replace(target=pools[0])
    return change


def _pools(scenario: Scenario) -> list[str]:
    """Those with GPUs, the largest first."""
    return [pool for pool, _ in Counter(n.pool for n in scenario.nodes for _ in n.gpus).most_common()]


def changed(scenario: Scenario, changes: Sequence[Change]) -> Scenario:
    """Raises BadChange."""
    for change in changes:
        if change.kind in TERMS:
            scenario = _with_term(scenario, change)
        elif change.kind == "policy":
            scenario = _with_parameter(scenario, change.target, change.value)
        elif change.kind == "defer":
            if not any(site.has_grid for site in scenario.sites.values()):
                raise BadChange(Phrase("No site has carbon intensities, so no task could be deferred."))
            tasks = [replace(task, deferrable=bool(change.value)) for task in scenario.tasks]
            scenario = replace(scenario, tasks=tasks)
        else:
            scenario = _resized(scenario, change)
    for name, terms in scenario.groups.items():
        if fault := check_terms(terms):
            raise BadChange(f"{name}: {fault[1]}")
    return scenario


def _require_among(name: str, known: Iterable[str], noun: str) -> None:
    if name not in (names := sorted(known)):
        raise BadChange(
            Phrase(
                "There is no {noun} {name}. There are: {names}.",
                noun=noun,
                name=quoted(name),
                names=names[:20],
            )
        )


def _with_term(scenario: Scenario, change: Change) -> Scenario:
    _require_among(
        change.target, {*scenario.groups, *(task.group for task in scenario.tasks)}, Phrase("group")
    )
    if change.kind == "weight" and not change.value:
        raise BadChange(Phrase("A weight must be above 0."))
    if (change.value or 0) < 0:
        raise BadChange(Phrase("A {term} cannot be negative.", term=TERM_NAMES[change.kind]))
    value = change.value or 0 if change.kind == "guarantee" else change.value
    terms = scenario.groups.get(change.target, Group())._replace(**{TERMS[change.kind]: value})  # type: ignore[arg-type]
    return replace(scenario, groups={**scenario.groups, change.target: terms})


def _with_parameter(scenario: Scenario, name: str, hours: float | None) -> Scenario:
    _require_among(name, PARAMETERS, Phrase("parameter"))
    least = int(name in DIVISORS)
    if hours is None or not least <= hours <= MAX_POLICY_H:
        raise BadChange(
            Phrase(
                "{name} must be from {least} to {most:,} hours.", name=name, least=least, most=MAX_POLICY_H
            )
        )
    return replace(scenario, policy=replace(scenario.policy, **{name: hours}))


def _resized(scenario: Scenario, change: Change) -> Scenario:
    """New nodes are like the pool's commonest. A negative number takes away its last ones."""
    pools = _pools(scenario)
    _require_among(
        pool := change.target or next(iter(pools), ""),
        pools,
        Phrase("pool with GPUs"),
    )
    members = [node for node in scenario.nodes if node.pool == pool and node.gpus]
    commonest = Counter(node.gpus for node in members).most_common(1)[0][0]
    model, count = next(node for node in members if node.gpus == commonest), int(change.value or 0)
    size = change.node_gpus or len(model.gpus)
    gpus = count * size if change.kind == "nodes" else count
    if size > MAX_GPUS_PER_NODE or len(scenario.nodes) + gpus / size > MAX_NODES:
        raise BadChange(
            Phrase(
                "The limits are {most:,} nodes, of {gpus:,} GPUs each.",
                most=MAX_NODES,
                gpus=MAX_GPUS_PER_NODE,
            )
        )
    if count < 0 and (change.kind != "nodes" or -count >= len(members)):
        raise BadChange(
            Phrase(
                "Only whole nodes can be taken away, and one of {pool}'s {count:,} must stay.",
                pool=pool,
                count=len(members),
            )
        )
    gone = {node.id for node in members[count:]} if count < 0 else set()
    nodes = [node for node in scenario.nodes if node.id not in gone]
    nodes += [_like(model, each, len(nodes) + at) for at, each in enumerate(nodes_of(max(gpus, 0), size))]
    watts = {at: scenario.gpu_watts[n.id] for at, n in enumerate(nodes) if n.id in scenario.gpu_watts}
    return replace(scenario, nodes=[replace(node, id=at) for at, node in enumerate(nodes)], gpu_watts=watts)


def _like(model: Node, size: int, position: int) -> Node:
    """It keeps the id of the model. A larger node has more CPUs and memory in proportion."""
    board, scale = model.gpus[0], size / len(model.gpus)
    gpus = tuple(Gpu(index, board.model, board.vendor, board.memory_gib) for index in range(size))
    cpus, memory_gib = (each and round(each * max(scale, 1)) for each in (model.cpus, model.memory_gib))
    gpus = model.gpus if scale == 1 else gpus
    return replace(model, name=f"added-{position + 1}", gpus=gpus, cpus=cpus, memory_gib=memory_gib)
