"""The labels and names that Compute Tide uses in a cluster."""

import re

from django.utils.text import slugify

from scheduling.backends.kubernetes.client import Object
from scheduling.backends.state import DesiredAttempt, DesiredReplica
from scheduling.models import Cluster

PREFIX = "compute-tide/"
INSTALLATION = PREFIX + "installation"
ATTEMPT = PREFIX + "attempt"
REPLICA = PREFIX + "replica"
RESERVATION = PREFIX + "reservation"  # what teams put on pods of their own
OWNED = PREFIX + "owned"  # a node's annotation: which of its labels and taints are ours
CONTAINER = "main"

DNS_LABEL = re.compile(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?")
DNS_NAME = re.compile(rf"(?=.{{1,253}}\Z){DNS_LABEL.pattern}(\.{DNS_LABEL.pattern})*")


def ours(cluster: Cluster) -> str:
    """A label selector for all that we created."""
    return f"{INSTALLATION}={cluster.stamp}"


def of_attempt(attempt: DesiredAttempt) -> str:
    """Its headless service, and the stem of its pods' names."""
    readable = slugify(re.sub(r"[_.:]", "-", attempt.task_name))[:32].strip("-")
    return "-".join(filter(None, ["tide", readable, str(attempt.id)]))


def of_replica(attempt: DesiredAttempt, replica: DesiredReplica) -> str:
    return f"{of_attempt(attempt)}-r{replica.rank}"


def first_host(attempt: DesiredAttempt, namespace: str) -> str:
    """Rank 0's name in the cluster's DNS."""
    service = of_attempt(attempt)
    return f"{service}-r0.{service}.{namespace}.svc"


def id_in(found: Object, label: str) -> int | None:
    """The number that an object's label holds. Anyone may have written it."""
    value = found["metadata"].get("labels", {}).get(label, "")
    return int(value) if re.fullmatch(r"[0-9]{1,18}", value) else None


def key(found: Object) -> tuple[str, str]:
    return found["metadata"]["namespace"], found["metadata"]["name"]
