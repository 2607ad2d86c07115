"""A change to a node as plain data, so that it can be tried, refused, or kept until the node has drained."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import itemgetter
from typing import Any, TypedDict

from django.utils import timezone

from hardware import mig
from hardware.models import Gpu, Node
from hardware.names import name_key
from scheduling.core import bulk
from scheduling.engine.messages import Message
from scheduling.engine.parts import slice_parts
from scheduling.models import DeviceAccess, Drain, FormerGpus, Group, Price, Project
from scheduling.models.message import loaded


class GpuSpec(TypedDict):
    index: int
    vendor: str
    model: str
    memory_gib: float | None
    uuid: str


GPU_FIELDS = tuple(GpuSpec.__annotations__)
_gpu_values = itemgetter(*GPU_FIELDS)


class Access(TypedDict):
    """Who may book a device. Projects go by name."""

    owner: str
    authorised: list[str]
    open_to_all: bool


@dataclass(frozen=True)
class Change:
    words: str  # what follows the node's name in a sentence: "leaves service"
    fields: dict[str, Any] = field(default_factory=dict)
    gpus: list[GpuSpec] | None = None  # all that it has afterwards
    gpus_out: list[int] = field(default_factory=list)  # indices that leave service
    access: Access | None = None

    def after(self, earlier: "Change") -> "Change":
        """Both, as one."""
        both = Change(
            earlier.words,
            earlier.fields | self.fields,
            earlier.gpus if self.gpus is None else self.gpus,
            sorted({*earlier.gpus_out, *self.gpus_out}),
            self.access or earlier.access,
        )
        if both == earlier or self.words == earlier.words:
            return both
        return replace(both, words=Message("node_both", first=earlier.words, second=self.words))

    @classmethod
    def awaited_by(cls, drain: Drain) -> "Change":
        return cls(**drain.change | {"words": loaded(drain.change["words"])})


def write(changes: Mapping[int, Change]) -> None:
    """Write changes, by node id, with no regard for the work on those nodes."""
    alike = defaultdict(list)
    for node, change in changes.items():
        if change.fields:
            alike[tuple(change.fields)].append((*change.fields.values(), node))
    for columns, rows in alike.items():
        bulk.update(Node, columns, rows)
    _replace_gpus({node: change.gpus for node, change in changes.items() if change.gpus is not None})
    for node, change in changes.items():
        if change.gpus_out:
            Gpu.objects.filter(node=node, index__in=change.gpus_out).update(in_service=False)
    write_access({node: change.access for node, change in changes.items() if change.access})


def _replace_gpus(by_node: Mapping[int, list[GpuSpec]]) -> None:
    if by_node and Price.objects.exists():  # a later price never reaches back to these hours
        _remember_models(by_node)
    alike = defaultdict(list)
    for node, gpus in by_node.items():
        alike[frozenset(map(itemgetter("index"), gpus))].append(node)
    for indices, nodes in alike.items():
        Gpu.objects.filter(node__in=nodes).exclude(index__in=indices).delete()
    put_gpus(by_node)


def _remember_models(by_node: Mapping[int, list[GpuSpec]]) -> None:
    now = timezone.now()
    former: dict[int, dict[int, str]] = defaultdict(dict)
    for node, index, model in Gpu.objects.filter(node__in=list(by_node)).values_list(
        "node", "index", "model"
    ):
        former[node][index] = model
    FormerGpus.objects.bulk_create(
        FormerGpus(node_id=node, until=now, gpus=list(models.items()))
        for node, models in former.items()
        if models != {gpu["index"]: gpu["model"] for gpu in by_node[node]}
    )


def put_gpus(by_node: Mapping[int, list[GpuSpec]]) -> None:
    """Add or update these. One that is out of service stays so: an inventory does not know of its fault."""
    rows = []
    for node, gpus in by_node.items():
        boards = boards_of(gpus)
        for gpu in gpus:
            board = boards.get(gpu["index"])
            rows.append(
                (node, *_gpu_values(gpu), board, None if board is None else slice_parts(gpu["model"]))
            )
    bulk.upsert(Gpu, ("node", *GPU_FIELDS, "board", "parts"), rows, unique=("node", "index"))


def boards_of(gpus: Iterable[GpuSpec]) -> dict[int, int]:
    """The board of each MIG slice among them, by index."""
    slices = [(gpu["index"], gpu["model"], gpu["uuid"]) for gpu in gpus if mig.profile_of(gpu["model"])]
    return mig.boards(slices) if slices else {}


def count_boards(gpus: Sequence[GpuSpec]) -> int:
    boards = boards_of(gpus)
    return len(gpus) - len(boards) + len(set(boards.values()))


def write_access(by_node: Mapping[int, Access]) -> None:
    if not by_node:
        return
    projects = _projects(name for each in by_node.values() for name in (each["owner"], *each["authorised"]))
    DeviceAccess.objects.filter(node__in=list(by_node)).delete()
    rows = bulk.create(
        [
            DeviceAccess(node_id=node, owner=projects.get(each["owner"]), open_to_all=each["open_to_all"])
            for node, each in by_node.items()
        ]
    )
    through = DeviceAccess.authorised.through
    through.objects.bulk_create(
        through(deviceaccess=row, project=project)
        for row in rows
        for project in {projects[name] for name in by_node[row.node_id]["authorised"]}
    )


def _projects(names: Iterable[str]) -> dict[str, Project]:
    """Unknown projects are created with no members, so that nobody gains a device by claiming the name."""
    return {
        name: Project.named(name) or Project.objects.create(name=name, group=Group.default())
        for name in sorted(set(names) - {""})
    }


def access_of(owner: str, projects: Iterable[str]) -> Access:
    """`projects` may hold the word "all"."""
    names = {name_key(name) for name in projects} - {""}
    everyone = {name for name in names if name.lower() == "all"}
    return Access(owner=name_key(owner), authorised=sorted(names - everyone), open_to_all=bool(everyone))


def stored_access() -> dict[int, Access]:
    found: dict[int, Access] = {}
    for node, owner, everyone, name in DeviceAccess.objects.values_list(
        "node", "owner__key", "open_to_all", "authorised__key"
    ):
        access = found.setdefault(node, Access(owner=owner or "", authorised=[], open_to_all=everyone))
        if name:
            access["authorised"] = sorted([*access["authorised"], name])
    return found
