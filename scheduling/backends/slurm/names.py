"""What our reservations are called in Slurm."""

import re

from scheduling.engine.fleet import Kind
from scheduling.models import SlurmCluster


def of(cluster: SlurmCluster, kind: Kind, pk: int) -> str:
    return f"{cluster.prefix}{'m' if kind is Kind.MAINTENANCE else ''}{pk}"


def booking_of(cluster: SlurmCluster, name: str) -> int | None:
    number = name.removeprefix(cluster.prefix) if name.startswith(cluster.prefix) else ""
    return int(number) if re.fullmatch(r"[0-9]{1,18}", number) else None
