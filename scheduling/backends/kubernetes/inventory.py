"""Reading a cluster's nodes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from hardware import mig
from hardware.errors import BadFile
from hardware.importers import hami
from hardware.importers.description import NodeDescription
from hardware.importers.documents import Record
from hardware.importers.kubernetes import describe_node
from hardware.taints import Effect, Taint, untolerated
from scheduling.backends.kubernetes import node_labels, template, tolerations
from scheduling.backends.kubernetes.client import Object
from scheduling.backends.kubernetes.demands import exact_demand, parse_quantity
from scheduling.backends.state import DesiredNode, Inventory, ObservedNode
from scheduling.engine.parts import LEAST_GPUS
from scheduling.models import Cluster, ClusterNode, ClusterPool

NOT_READY = Taint("node.kubernetes.io/not-ready", "", Effect.NO_SCHEDULE)
CONDITION_TAINTS = (NOT_READY.key, "node.kubernetes.io/unreachable")
FACTS = ("cordoned", "gpu_resource", "shares_gpus", "pods_per_gpu")
MAX_PODS_PER_GPU = round(1 / LEAST_GPUS)
DAEMON_OWNERS = ("DaemonSet", "Node")  # a static pod is owned by its node


class PoolBinding:
    """A pool of the cluster, and the taints that all its pods tolerate."""

    def __init__(self, link: ClusterPool) -> None:
        self.pool, self.selector = link.pool_id, link.node_selector
        self.tolerated = (*template.parse(link.pod_template).tolerations, *tolerations.of_policies(link))

    def selects(self, found: Object) -> bool:
        return self.selector.items() <= found["metadata"].get("labels", {}).items()

    def describe(self, found: Object) -> NodeDescription:
        """The node without our labels and taints. Being unready only bars new work, until the grace ends."""
        node, (our_labels, our_taints) = describe_node(found), node_labels.owned(found)
        taints = [
            taint
            for taint in untolerated(node.taints or (), self.tolerated)
            if f"{taint.key}:{taint.effect}" not in our_taints and taint.key not in CONDITION_TAINTS
        ]
        return replace(
            node,
            labels={key: value for key, value in (node.labels or {}).items() if key not in our_labels},
            taints=tuple(taints if _is_ready(found) else [*taints, NOT_READY]),
        )


class Daemons:
    """The CPUs and GiB of memory that DaemonSets and static pods request, by node name."""

    def __init__(self) -> None:
        self.requested: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(2))

    def filter_out(self, pods: Iterable[Object]) -> Iterator[Object]:
        """Add up the daemons among `pods`, and yield the rest."""
        for pod in pods:
            owners = pod["metadata"].get("ownerReferences", [])
            if (
                any(owner["kind"] in DAEMON_OWNERS for owner in owners)
                and not (asked := exact_demand(pod))[0]
            ):
                self.requested[pod["spec"].get("nodeName", "")] += asked[1:]
            else:
                yield pod


def link(cluster: Cluster, nodes: Sequence[DesiredNode], listed: Mapping[str, Object]) -> None:
    """Give each node on record its name in the cluster: by its uid if that is known, else by its own name."""
    linked = dict(cluster.nodes.values_list("pk", "name"))
    by_uid = {found["metadata"].get("uid"): name for name, found in listed.items()}
    unlinked = [node for node in nodes if node.id not in linked]
    taken, rows = {*linked.values(), *(node.name for node in unlinked)}, []
    for node in unlinked:
        lower = node.name.lower()  # Kubernetes has no capitals in names
        name = by_uid.get(node.source_id) or (node.name if lower in taken else lower)
        taken.add(name)
        rows.append(ClusterNode(node_id=node.id, cluster=cluster, name=name))
    ClusterNode.objects.bulk_create(rows, ignore_conflicts=True)


def take(
    cluster: Cluster, nodes: Sequence[DesiredNode], listed: Mapping[str, Object], daemons: Daemons
) -> Inventory:
    """A new node joins the pool with the most exact selector that it matches, once it is ready."""
    links = cluster.pools.select_related("pool").prefetch_related("pool__policies")
    bindings = {each.pool_id: PoolBinding(each) for each in links}
    rows = cluster.nodes.in_bulk()
    notes: list[str] = []
    new = defaultdict(list)
    most_exact_first = sorted(bindings.values(), key=lambda binding: -len(binding.selector))
    for name in sorted(listed.keys() - {row.name for row in rows.values()}):
        binding = next((each for each in most_exact_first if each.selects(listed[name])), None)
        if binding is None or not _is_ready(listed[name]):
            notes.append(f"{name} is left out: {'it is not ready' if binding else 'no pool selects it'}.")
            continue
        try:
            new[binding.pool].append(binding.describe(listed[name]))
        except BadFile as error:
            notes.append(f"{name} is left out: {error}")

    known: dict[int, ObservedNode | None] = {}
    changed = defaultdict(list)
    for node in nodes:
        if node.retired or node.pool not in bindings or (row := rows.get(node.id)) is None:
            continue
        if (found := listed.get(row.name)) is None:
            known[node.id] = None
            continue
        try:
            description = bindings[node.pool].describe(found)
            notes += [f"{row.name}: {note}" for note in description.notes]
        except BadFile as error:
            description = None
            notes.append(f"{row.name} is kept as it was: {error}")
        cpus, memory_gib = (round(float(amount), 3) for amount in daemons.requested[row.name])
        known[node.id] = ObservedNode(description, _is_ready(found), cpus, memory_gib)
        if (facts := _facts(row, found, description)) != tuple(getattr(row, name) for name in FACTS):
            changed[facts].append(row.pk)
    for facts, ids in changed.items():
        cluster.nodes.filter(pk__in=ids).update(**dict(zip(FACTS, facts, strict=True)))
    return Inventory(known, dict(new), cluster.node_grace_s, notes)


def _facts(
    row: ClusterNode, found: Object, description: NodeDescription | None
) -> tuple[bool, str, bool, int]:
    """The values of `FACTS`."""
    resource, shares, pods_per_gpu = row.gpu_resource, row.shares_gpus, row.pods_per_gpu
    if description:
        resources = description.details.get("gpu_resources", {})
        resource = next(iter(resources.values()), resource)
        if description.gpus:  # a device plugin that is restarting advertises none
            advertised = parse_quantity(str(found["status"].get("allocatable", {}).get(resource, 0)))
            profiles = [mig.profile_of(gpu.model) for gpu in description.gpus]
            devices = profiles.count(profiles[0])
            shares = advertised > devices
            # HAMi gives a whole board to a pod that names no memory, however many shares it advertises.
            is_time_sliced = shares and not profiles[0] and not hami.devices(Record(found, ""), resource)
            pods_per_gpu = min(int(advertised // devices), MAX_PODS_PER_GPU) if is_time_sliced else 1
    return bool(found.get("spec", {}).get("unschedulable")), resource, shares, pods_per_gpu


def _is_ready(found: Object) -> bool:
    conditions = found.get("status", {}).get("conditions", [])
    return any(each["type"] == "Ready" and each["status"] == "True" for each in conditions)
