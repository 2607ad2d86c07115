"""The folders in which supervisors keep their replicas' output and exit codes."""

import re
import shutil
from collections.abc import Collection, Iterator
from datetime import datetime
from pathlib import Path

from django.conf import settings

from scheduling.models import Replica
from supervision.control import is_supervised, stop

NAME = re.compile(r"\d+-\d+\.\d+")


def root() -> Path:
    return settings.TIDE_DATA_DIR / "runs"


def key(replica: int, started_at: datetime) -> str:
    """The attempt's start is in it because ids come round again when an older backup is restored."""
    return f"{replica}-{started_at.timestamp():.6f}"


def folder(replica: int, started_at: datetime) -> Path:
    return root() / key(replica, started_at)


def folder_of(replica: Replica) -> Path:
    return folder(replica.pk, replica.attempt.started_at)


def folders() -> Iterator[Path]:
    return (each for each in root().glob("*") if NAME.fullmatch(each.name))


def stop_all_but(wanted: Collection[Path]) -> None:
    for folder in folders():
        if folder not in wanted and is_supervised(folder):
            stop(folder)


def remove(begun_before: datetime, keep: Collection[int]) -> None:
    """`keep` holds replicas' ids. What tasks wrote in their working folders is never removed."""
    for folder in folders():
        replica, _, started = folder.name.partition("-")
        if (
            float(started) < begun_before.timestamp()
            and int(replica) not in keep
            and not is_supervised(folder)
        ):
            shutil.rmtree(folder, ignore_errors=True)
