"""What a pod's status says of its replica."""

from django.utils.dateparse import parse_datetime

from scheduling.backends.base import Sighting
from scheduling.backends.kubernetes import names
from scheduling.backends.kubernetes.client import Object
from scheduling.models import ReplicaState

HOPELESS = {
    "InvalidImageName": "Its image's name is not valid",
    "ErrImageNeverPull": "Its image is not on the node, and may not be pulled",
}
# The kubelet tries these again, and a hiccup passes. Only some messages say that nothing will help.
SETBACKS = {
    "ErrImagePull": "Its image could not be pulled",
    "ImagePullBackOff": "Its image could not be pulled",
    "CreateContainerConfigError": "Its container could not be set up",
}
FINAL_WORDS = ("not found", "manifest unknown", "access denied", "unauthorized", "forbidden", "runasnonroot")
ENDINGS = {
    "OOMKilled": "It ran out of memory",
    "DeadlineExceeded": "It reached its time limit",
    "Evicted": "The node evicted it",
    "StartError": "Its command could not be started",
}
EVICTED = "The cluster evicted its pod"
DELETED = "Its pod was deleted by someone else."


def has_ended(pod: Object) -> bool:
    """From then on the cluster counts its GPUs as free. A pod that is merely being deleted keeps them."""
    return pod.get("status", {}).get("phase") in ("Succeeded", "Failed")


def is_going(pod: Object) -> bool:
    return has_ended(pod) or "deletionTimestamp" in pod["metadata"]


def has_output(pod: Object) -> bool:
    return bool({"running", "terminated"} & _container(pod).keys())


def sighting(pod: Object, *, stopping: bool) -> Sighting:
    """`stopping` says that we asked for its end, so that a deletion is no surprise."""
    status, container = pod.get("status", {}), _container(pod)
    deleted = _deleted(pod) if pod["metadata"].get("deletionTimestamp") and not stopping else ""
    if has_ended(pod):
        return _ending(
            status, container.get("terminated", {}), deleted, "deletionTimestamp" in pod["metadata"]
        )
    state = ReplicaState.RUNNING if has_output(pod) else ReplicaState.STARTING
    if pod["metadata"].get("deletionTimestamp"):
        return Sighting(state, detail=deleted)
    if state is ReplicaState.RUNNING:
        return Sighting(state)
    scheduled = _condition(pod, "PodScheduled")
    if scheduled.get("status") == "False":
        detail = _sentence("The cluster cannot schedule it", scheduled.get("message"))
        since = parse_datetime(scheduled.get("lastTransitionTime") or "")
        return Sighting(state, detail=detail, unplaced_since=since)
    return _waiting(container.get("waiting", {}))


def _ending(status: Object, terminated: Object, deleted: str, was_signalled: bool) -> Sighting:
    exit_code = terminated.get("exitCode")
    if status["phase"] == "Succeeded" and not deleted:
        return Sighting(ReplicaState.GONE, 0, interrupted=was_signalled)
    told = status if status.get("reason") else terminated
    reason = told.get("reason", "Error")
    if deleted or reason in ("Error", "Completed"):
        detail = deleted
    else:
        detail = _sentence(ENDINGS.get(reason, f"The cluster ended it ({reason})"), told.get("message"))
    # A program that leaves politely when it is evicted exits with 0, but has not finished its work.
    return Sighting(
        ReplicaState.GONE, exit_code or None, detail, interrupted=reason == "DeadlineExceeded" or None
    )


def _waiting(waiting: Object) -> Sighting:
    reason, message = waiting.get("reason", ""), waiting.get("message", "")
    if reason in SETBACKS:
        detail = _sentence(SETBACKS[reason], message)
        doomed = any(words in message.lower() for words in FINAL_WORDS)
    elif reason in HOPELESS:
        detail, doomed = _sentence(HOPELESS[reason], message), True
    else:
        detail, doomed = _sentence(f"Its container is waiting ({reason})", message) if reason else "", False
    return Sighting(ReplicaState.STARTING, detail=detail, doomed=doomed)


def _deleted(pod: Object) -> str:
    disruption = _condition(pod, "DisruptionTarget").get("message")
    return _sentence(EVICTED, disruption) if disruption else DELETED


def _container(pod: Object) -> Object:
    """The state of ours; an admission webhook may have added others."""
    statuses = pod.get("status", {}).get("containerStatuses", [])
    return next((each.get("state", {}) for each in statuses if each["name"] == names.CONTAINER), {})


def _condition(pod: Object, kind: str) -> Object:
    return next((each for each in pod.get("status", {}).get("conditions", []) if each["type"] == kind), {})


def _sentence(what: str, why: str | None) -> str:
    return f"{what}: {why[:500].rstrip('. ')}." if why else f"{what}."
