"""A NoExecute taint evicts pods from real nodes, so a change that would write a new one must be confirmed."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from hardware.models import Node, Policy
from hardware.models.named import Named
from hardware.phrases import Phrase, sentences
from hardware.taints import Effect
from scheduling.backends import registry
from scheduling.engine.messages import Message
from scheduling.errors import Conflict
from scheduling.models import Drain

FIELD = "confirm_evictions"
HELP = "Needed if this puts a new NoExecute taint on an enforced cluster."


class EvictingTaint(NamedTuple):
    """A NoExecute taint, and where in an enforced cluster it is written."""

    cluster: Named | None
    taint: str
    node: int | None = None
    selector: frozenset[tuple[str, str]] = frozenset()  # without a node: the nodes that join by these labels


@contextmanager
def confirming(confirmed: bool) -> Iterator[None]:
    """Put around a change, under the ledger lock. The refusal undoes the change."""
    before = _evicting_taints()
    yield
    if not confirmed and (new := _evicting_taints() - before):
        taints = sorted({each.taint for each in new})
        clusters = sorted({str(each.cluster) for each in new})
        nodes = Message("nodes", n=len({each.node for each in new if each.node}))
        facts = {"taints": taints, "nodes": nodes, "clusters": clusters}
        if any(each.node is None for each in new):
            change = Phrase(
                "This puts {taints} on {nodes} of the cluster {clusters}, and on any that join later.",
                **facts,
            )
        else:
            change = Phrase("This puts {taints} on {nodes} of the cluster {clusters}.", **facts)
        effect = Phrase(
            "That evicts every pod there that does not tolerate it, which may include running tasks "
            "and the GPU device plugin."
        )
        message, advice = sentences(change, effect), Phrase("To go ahead, set {field}.", field=FIELD)
        raise Conflict(sentences(message, advice), fields={FIELD: [message]}, taints=taints)


def _evicting_taints() -> set[EvictingTaint]:
    found = set()
    enforced = {pool: setup for pool, setup in registry.setups().items() if setup.writes_taints}
    for policy in Policy.objects.filter(effect=Effect.NO_EXECUTE, pool__in=enforced).select_related("pool"):
        setup = enforced[policy.pool]
        nodes = [
            *policy.pool.nodes.exclude(state=Node.State.RETIRED).values_list("pk", flat=True),
            *Drain.objects.filter(change__fields__pool=policy.pool_id).values_list("node", flat=True),
        ]
        for taint in map(str, policy.node_taints):
            found.add(EvictingTaint(setup.cluster, taint, selector=frozenset(setup.node_selector.items())))
            found.update(EvictingTaint(setup.cluster, taint, node) for node in nodes)
    return found
