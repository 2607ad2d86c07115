"""A pool of one workstation, whose agent is real and runs under the demo's own account."""

import os
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings

from hardware.importers.reporter import read_report
from hardware.models import Node
from scheduling.services.reservations.timekeeping import start_reservations
from scheduling.services.sync.logins import assign
from scheduling.services.sync.usage import receiving
from tide.agent import AgentError, accounts
from tide.agent.storage import Config
from tide.demo.people import Cast
from tide.demo.stand_ins import nvidia_smi
from tide.demo.work import book, spec_for, submit

POOL, NODE, PROJECT, TASK = "Lab", "lab-01", "segmentation", "train-as-me"
BOOKED_GPU, UNBOOKED_GPU = 0, 3  # the first is the one that an empty node gives to a reservation
STEP, STEPS, UNBOOKED_STEPS = timedelta(minutes=5), 24, 6


def account() -> str:
    """The demo's Unix account, or "" if an agent would run no task as it, as with root."""
    try:
        return accounts.permitted(accounts.name_of(os.geteuid()), Config()).name
    except AgentError:
        return ""


def arrange(cast: Cast, now: datetime) -> None:
    cast = replace(cast, leads={PROJECT: cast.admin})  # the visitor signs in as admin, so the work is theirs
    if login := account():
        assign(cast.admin, login, cast.admin, runs_tasks=True)
    _work_by_hand(cast, now, login or "root")
    if login:  # with a captured environment, the account's own profile is not run
        folder, variables = str(settings.TIDE_DATA_DIR), {"PATH": os.defpath}
        where: dict[str, Any] = {"pools": [POOL], "directory": folder, "captured_environment": variables}
        submit(cast, TASK, PROJECT, 1, 6, setup="id; pwd", **where)


def _work_by_hand(cast: Cast, now: datetime, login: str) -> None:
    """Two hours of made-up readings, so that the charts are not empty when the agent starts."""
    import time_machine  # here, because every server imports this module for the tour's pages

    node = Node.objects.get(name=NODE)
    with time_machine.travel(start := now - STEPS * STEP) as clock:
        book(cast, spec_for(PROJECT, POOL, 1, start, 12, task_type="debugging"))
        start_reservations()
        for left in reversed(range(STEPS)):
            clock.move_to(now - left * STEP - timedelta(seconds=30))
            busy = (BOOKED_GPU, UNBOOKED_GPU) if left < UNBOOKED_STEPS else (BOOKED_GPU,)
            boards = [(gpu, login if gpu.index in busy else "") for gpu in node.gpus.all()]
            receiving.receive(node, read_report(nvidia_smi.output(boards)))
