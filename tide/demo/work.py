"""The requests and tasks that the sample's people make."""

import random
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from scheduling.errors import Refusal
from scheduling.models import Reservation, Task
from scheduling.services import reservations, tasks
from scheduling.services.reservations import Action, ReservationSpec
from tide.demo.people import PROJECTS, Cast

PURPOSES = {
    "training": "Train the next checkpoint on the full data set.",
    "fine-tuning": "Fine-tune on this month's labelled data.",
    "evaluation": "Run the evaluation suite before the release.",
    "debugging": "Track down the loss spike after the warm-up.",
}
# For each pool: the (GPUs, nodes) and the hours that people tend to ask for.
HABITS = {
    "Training": ([(4, 1), (8, 1), (8, 1), (16, 2)], [8, 12, 20, 28]),
    "Workstations": ([(1, 1), (2, 1), (4, 1)], [4, 8, 12]),
    "Batch North": ([(4, 1), (8, 1)], [8, 16]),
    "Inference": ([(2, 1), (4, 1), (8, 1)], [8, 24, 36]),
}
LENDER, LENT_MODEL = "segmentation", "MI300X"  # it books all that there are, and leaves many of them idle
# Harmless, and nearly free: it prints a line, and sleeps.
TRAINING = (
    'echo "rank $RANK of $WORLD_SIZE on GPUs $CUDA_VISIBLE_DEVICES"; '
    'step=1; while [ $step -le {steps} ]; do echo "step $step loss 0.$((9000 / (step + 10) + 100))"; '
    "step=$((step + 1)); sleep 5; done"
)
# The same, but it carries on from its file when it is run again.
RESUMING = (
    "step=$(cat step.txt 2>/dev/null || echo 0); while [ $step -lt {steps} ]; do sleep 5; "
    'step=$((step + 1)); echo $step > step.txt; echo "saved step $step"; done'
)


def spec_for(
    project: str, pool: str, gpus: int, start: datetime, hours: float, **more: Any
) -> ReservationSpec:
    kind = more.pop("task_type", "training")
    words = {"task_type": kind, "purpose": PURPOSES[kind], "department": PROJECTS[project][0]}
    end = start + timedelta(hours=hours)
    return ReservationSpec(project=project, pool=pool, gpus=gpus, start=start, end=end, **words, **more)


def request(cast: Cast, asked: ReservationSpec) -> Reservation:
    return reservations.request(cast.leads[asked.project], asked)


def book(cast: Cast, asked: ReservationSpec) -> Reservation:
    return reservations.act(cast.admin, request(cast, asked).pk, Action.APPROVE)


def book_something(cast: Cast, start: datetime, rng: random.Random) -> None:
    pool = rng.choices(list(HABITS), [4, 3, 1, 2])[0]
    shapes, lengths = HABITS[pool]
    (gpus, node_count), hours = rng.choice(shapes), rng.choice(lengths)
    project, kind = rng.choice(list(PROJECTS)), rng.choice(list(PURPOSES))
    asked = spec_for(project, pool, gpus, start, hours, node_count=node_count, task_type=kind)
    with suppress(Refusal):  # the pool is full then
        made = reservations.request(cast.leads[project], asked, must_fit=True)
        reservations.act(cast.admin, made.pk, Action.APPROVE)


def submit(
    cast: Cast,
    name: str,
    project: str,
    gpus: float,
    hours: float,
    *,
    replicas: int = 1,
    command: str = "",
    **more: Any,
) -> Task:
    """It would run for about `hours`, within a limit of half as much again."""
    command = command or (RESUMING if more.get("resumable") else TRAINING).format(steps=round(hours * 720))
    cpus = round(4 * gpus)
    role = tasks.RoleSpec(command=command, replicas=replicas, gpus=gpus, cpus=cpus, memory_gib=8 * cpus)
    where: dict[str, Any] = {} if "reservation" in more else {"project": project}
    spec = tasks.TaskSpec(name=name, roles=[role], limit_s=round(hours * 5400), **where, **more)
    return tasks.submit(cast.leads[project], spec)


def book_lender(cast: Cast, start: datetime, hours: float) -> Reservation:
    return book(
        cast, spec_for(LENDER, "Inference", 8, start, hours, gpu_model=LENT_MODEL, task_type="evaluation")
    )


def submit_borrower(cast: Cast, name: str, project: str, hours: float) -> Task:
    return submit(cast, name, project, 4, hours, pools=["Inference"], gpu_model=LENT_MODEL, preemptible=True)
