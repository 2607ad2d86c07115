"""What someone asks for when they submit a task, and the checks that need no database."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from datetime import datetime

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db.models import CharField, Field, Model
from django.utils.text import capfirst

from hardware.names import name_key, name_problem
from hardware.phrases import Phrase, sentences
from hardware.taints import Toleration, check_label
from scheduling.core import sharing
from scheduling.errors import Invalid
from scheduling.models import Priority, Project, Role, Task
from scheduling.models.task import MAX_REPLICAS, TaskKind
from scheduling.services.tasks import arrays

MAX_ROLES = 16
MAX_ENTRIES = 100  # of pools, labels, tolerations or environment variables
MAX_ENVIRONMENT = 32_000
MAX_CAPTURED_VARIABLES = 4000
MAX_CAPTURED_BYTES = 256 * 1024
MAX_VARIABLE_BYTES = 127 * 1024  # Linux starts no program with one of 128 KiB

ROLE_NAME = re.compile(r"[a-z0-9]([a-z0-9-]{0,38}[a-z0-9])?")
VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,127}")
OUR_VARIABLES = re.compile(
    r"TIDE_.*|CUDA_DEVICE_ORDER|(CUDA|NVIDIA)_VISIBLE_DEVICES|RANK|WORLD_SIZE"
    r"|(PET_)?MASTER_(ADDR|PORT)|PET_(NNODES|NODE_RANK|NPROC_PER_NODE)"
)
UNSTORABLE = re.compile("[\0\ud800-\udfff]")

Problems = Iterator[tuple[str, str]]  # a field, and what is wrong with it


@dataclass(frozen=True, kw_only=True)
class RoleSpec:
    """The amounts are per replica."""

    command: str
    name: str = "main"
    replicas: int = 1
    gpus: float = 1  # whole ones, or part of one
    cpus: int = 0  # one without GPUs gets at least 1
    memory_gib: int = 0


@dataclass(frozen=True, kw_only=True)
class TaskSpec:
    """Name either a reservation, or a project and pools. None means the default."""

    roles: Sequence[RoleSpec]
    name: str = ""  # one is made up if this is empty
    kind: str = TaskKind.BATCH
    reservation: int | None = None
    project: str = ""  # a new name creates one
    pools: Sequence[str] = ()  # ids or names; the first is home
    priority: str = Priority.NORMAL
    limit_s: int | None = None
    wait_limit_s: int | None = None
    grace_s: int | None = None
    preemptible: bool = False
    retries: int = 0
    gpu_model: str = ""
    gpu_vendor: str = ""
    gpu_memory_gib: int = 0
    gpu_slice_gib: float = 0  # in place of the `gpus` of each role that has any
    mig_profile: str = ""  # likewise
    node_labels: dict[str, str] = field(default_factory=dict)
    tolerations: Sequence[str] = ()
    image: str = ""
    environment: dict[str, str] = field(default_factory=dict)
    deferrable: bool | None = None
    resumable: bool = False
    restart_s: int | None = None
    least_run_s: int | None = None
    deadline: datetime | None = None
    energy_kwh: float | None = None
    # What it follows, as `names.resolve` takes them.
    after: Sequence[str] = ()  # each must succeed
    after_any: Sequence[str] = ()  # each must end
    # Either of these makes it a sweep.
    array: str = ""
    each: Sequence[str] = ()
    max_running: int | None = None
    sbatch_options: str = ""  # for pools that pass it on to Slurm
    # For pools that run it as its owner.
    directory: str = ""
    setup: str = ""
    node: str = ""  # the name of the only one to run on
    submitted_from: str = ""  # a host; if that is a node whose folders are not shared, the task stays there
    captured_environment: dict[str, str] = field(default_factory=dict, repr=False)
    umask: int | None = None  # goes with a captured environment

    def options(self) -> dict[str, object]:
        """The values of `TASK_OPTIONS`, with no spaces around text. A folder's name may end in one."""
        values = {name: getattr(self, name) for name in TASK_OPTIONS}
        trimmed = {name: value.strip() if isinstance(value, str) else value for name, value in values.items()}
        return trimmed | {"directory": self.directory, "setup": self.setup.strip().replace("\r\n", "\n")}

    @property
    def total_gpus(self) -> float:
        return sum(role.replicas * role.gpus for role in self.roles)

    def captured(self) -> dict[str, str]:
        """The captured variables that a task may have: none of ours, so no token and no choice of GPUs."""
        variables = self.captured_environment.items()
        return {name: value for name, value in variables if not OUR_VARIABLES.fullmatch(name)}

    def runs(self) -> arrays.Runs | None:
        """None unless it is a sweep."""
        if not (self.array.strip() or self.each):
            return None
        runs = arrays.from_lines(self.each) if self.each else arrays.from_array(self.array)
        return runs._replace(max_running=self.max_running or runs.max_running)

    def check(self) -> None:
        """Raise Invalid with every field's problems at once."""
        self._check(_options, _roles, _placement, _environment, _folder, _captured, _chain, _sweep)

    def check_captured(self) -> None:
        self._check(_folder, _captured)

    def _check(self, *checks: Callable[["TaskSpec"], Problems]) -> None:
        found = defaultdict(list)
        for check in checks:
            for name, problem in check(self):
                found[name].append(problem)
        if found:
            raise Invalid(sentences(*(problems[0] for problems in found.values())), fields=found)


def _stored_fields(model: type[Model], spec: type) -> dict[str, Field]:
    names = {each.name for each in fields(spec)}
    return {each.name: each for each in model._meta.fields if each.name in names and not each.is_relation}


# What a submitter sets, as the models' fields. The form, the API and "Run again" are built from these.
TASK_OPTIONS = _stored_fields(Task, TaskSpec)
KIND = TASK_OPTIONS.pop("kind")  # each kind has a form and a command of its own
ROLE_OPTIONS = _stored_fields(Role, RoleSpec)


def bounds(option: Field) -> tuple[float, float]:
    least = [each.limit_value for each in option.validators if isinstance(each, MinValueValidator)]
    most = [each.limit_value for each in option.validators if isinstance(each, MaxValueValidator)]
    return max(least, default=0), min(most, default=2**31 - 1)


def _against_model(key: str, option: Field, value: object, of: str = "") -> Problems:
    label = str(capfirst(option.verbose_name))  # in the reader's language already
    label = Phrase("{label} of {whole}", label=label, whole=of) if of else label
    if option.choices and value not in (choices := dict(option.flatchoices)):
        yield key, Phrase("{label} must be one of {choices}.", label=label, choices=list(choices))
    elif isinstance(value, str):
        yield from _text(key, label, value, option.max_length or MAX_ENVIRONMENT)
        if isinstance(option, CharField) and (problem := name_problem(value)):
            yield key, problem
    elif isinstance(value, int | float):
        yield from _between(key, label, value, *bounds(option))


def _options(spec: TaskSpec) -> Problems:
    name = name_key(spec.name)  # as it is stored, which may be longer
    odd = any(unicodedata.category(c)[0] not in "LMN" and c not in "-_." for c in name)
    if odd or name[:1] in ("-", "."):
        yield (
            "name",
            Phrase("A name has letters, digits, '-', '_' and '.', and does not start with '-' or '.'."),
        )
    for key, option in TASK_OPTIONS.items():
        yield from _against_model(key, option, name if key == "name" else getattr(spec, key))
    yield from _against_model("kind", KIND, spec.kind)
    if re.search(r"\s", spec.image.strip()):
        yield "image", Phrase("An image's name has no spaces.")
    yield from _against_model("project", Project._meta.get_field("name"), spec.project, Phrase("the project"))
    yield from _between("reservation", Phrase("A reservation's id"), spec.reservation, 1, 2**63 - 1)


def _roles(spec: TaskSpec) -> Problems:
    if not 1 <= len(spec.roles) <= MAX_ROLES:
        yield "roles", Phrase("A task has from 1 to {most} roles.", most=MAX_ROLES)
        return
    if len({role.name for role in spec.roles}) < len(spec.roles):
        yield "roles", Phrase("Each role needs a name of its own.")
    for role in spec.roles:
        if not ROLE_NAME.fullmatch(role.name):
            yield (
                "roles",
                Phrase("A role's name is 1 to 40 lower-case ASCII letters and digits, with '-' between."),
            )
            continue
        of = role.name if len(spec.roles) > 1 else ""
        if not role.command.strip() and spec.kind == TaskKind.BATCH:
            yield (
                "roles",
                Phrase("The command of {role} is empty.", role=of) if of else Phrase("The command is empty."),
            )
        for key, option in ROLE_OPTIONS.items():
            yield from _against_model("roles", option, getattr(role, key), of)
        if problem := sharing.amount_problem(role.gpus):
            yield "roles", problem
    if spec.gpu_slice_gib and not 0 < (most := max(role.gpus for role in spec.roles)) <= 1:
        yield (
            "gpu_slice_gib",
            sharing.ONE_GPU if most else Phrase("A task without GPUs can have no slice of one."),
        )
    if len(spec.roles) > 1 and sum(role.replicas for role in spec.roles) > MAX_REPLICAS:
        yield "roles", Phrase("A task has at most {most:,} replicas in all.", most=MAX_REPLICAS)


def _placement(spec: TaskSpec) -> Problems:
    lists = {
        "pools": Phrase("pools"),
        "node_labels": Phrase("node labels"),
        "tolerations": Phrase("tolerations"),
    }
    for key, entries in lists.items():
        if len(getattr(spec, key)) > MAX_ENTRIES:
            yield key, Phrase("A task has at most {most} {entries}.", most=MAX_ENTRIES, entries=entries)
            return
    if spec.reservation is None and not spec.pools:
        yield "pools", Phrase("Name a pool to queue in, or a reservation to run inside.")
    for pool in spec.pools:
        yield from _text("pools", Phrase("A pool's name"), pool, 100)
    for key, value in spec.node_labels.items():
        try:
            check_label(key, value)
        except ValueError as error:
            yield "node_labels", str(error)
    for text in spec.tolerations:
        try:
            Toleration.parse(text)
        except ValueError as error:
            yield "tolerations", str(error)


def _environment(spec: TaskSpec) -> Problems:
    size = sum(len(name) + len(value) for name, value in spec.environment.items())
    if len(spec.environment) > MAX_ENTRIES or size > MAX_ENVIRONMENT:
        yield (
            "environment",
            Phrase(
                "At most {most} variables and {characters:,} characters fit.",
                most=MAX_ENTRIES,
                characters=MAX_ENVIRONMENT,
            ),
        )
        return
    for name, value in spec.environment.items():
        if not VARIABLE.fullmatch(name):
            yield (
                "environment",
                Phrase(
                    "{name} is not a variable's name: use ASCII letters, digits and '_'.",
                    name=repr(name[:40]),
                ),
            )
        elif OUR_VARIABLES.fullmatch(name):
            yield "environment", Phrase("{name} is set by the scheduler.", name=name)
        else:
            yield from _text("environment", name, value, MAX_ENVIRONMENT)


def _folder(spec: TaskSpec) -> Problems:
    if spec.directory not in ("", "~") and not spec.directory.startswith(("/", "~/")):
        yield "directory", Phrase("Give the folder's full path, beginning with / or ~/.")
    yield from _text("node", Phrase("A machine's name"), spec.node, 253)
    yield from _text("submitted_from", Phrase("A host's name"), spec.submitted_from, 253)
    yield from _between("umask", Phrase("A umask"), spec.umask, 0, 0o777)


def _captured(spec: TaskSpec) -> Problems:
    """Any name that a process can have is allowed: bash exports a function as `BASH_FUNC_name%%`."""
    key, sizes = "captured_environment", {}
    for name, value in spec.captured_environment.items():
        if not name or "=" in name or UNSTORABLE.search(name + value):
            yield key, Phrase("No process can have the variable {name}.", name=ascii(name[:40]))
            return
        sizes[name] = len(f"{name}={value}".encode())
    if len(sizes) > MAX_CAPTURED_VARIABLES:
        yield (
            key,
            Phrase(
                "The environment has over {most:,} variables. Use --clean-env.", most=MAX_CAPTURED_VARIABLES
            ),
        )
    elif sizes:
        largest, total = max(sizes, key=sizes.__getitem__), sum(sizes.values())
        if total > MAX_CAPTURED_BYTES or sizes[largest] > MAX_VARIABLE_BYTES:
            size = Phrase(
                "The environment has {total:,} bytes, {size:,} of them in {name}.",
                total=total,
                size=sizes[largest],
                name=largest[:40],
            )
            limit = Phrase(
                "At most {most:,} fit, and {each:,} in one variable.",
                most=MAX_CAPTURED_BYTES,
                each=MAX_VARIABLE_BYTES,
            )
            yield key, sentences(size, limit, Phrase("Unset some, or use --clean-env."))


def _chain(spec: TaskSpec) -> Problems:
    for key in ("after", "after_any"):
        if len(getattr(spec, key)) > MAX_ENTRIES:
            yield (
                key,
                Phrase(
                    "A task follows at most {most} others. To follow more, make them a sweep.",
                    most=MAX_ENTRIES,
                ),
            )
            return
        for name in getattr(spec, key):
            yield from _text(key, Phrase("A task's name"), name, 100)


def _sweep(spec: TaskSpec) -> Problems:
    key = "each" if spec.each else "array"
    if spec.each and spec.array.strip():
        yield key, Phrase("Give either an array or lines, not both.")
    yield from _between(
        "max_running", Phrase("The most to run at once"), spec.max_running, 1, arrays.MAX_RUNS
    )
    try:
        runs = spec.runs()
    except ValueError as error:
        yield key, str(error)
        return
    if runs is None and spec.max_running:
        yield "max_running", Phrase("Only a sweep has a most to run at once. Give an array or lines.")
    if any(map(UNSTORABLE.search, spec.each)):
        yield key, Phrase("A line has a NUL character or broken Unicode.")


def _text(key: str, label: str, text: str, most: int) -> Problems:
    if len(text) > most:
        yield key, Phrase("{label} has at most {most:,} characters.", label=label, most=most)
    elif UNSTORABLE.search(text):
        yield key, Phrase("{label} has a NUL character or broken Unicode.", label=label)


def _between(key: str, label: str, number: float | None, least: float, most: float) -> Problems:
    if number is not None and not least <= number <= most:
        yield key, Phrase("{label} must be from {least:,} to {most:,}.", label=label, least=least, most=most)
