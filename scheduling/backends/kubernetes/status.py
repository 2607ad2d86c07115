"""What a pod's status says of its replica."""

from datetime import datetime

from django.utils.dateparse import parse_datetime

from hardware.phrases import marked
from scheduling.backends.kubernetes import names, shell
from scheduling.backends.kubernetes.client import Object
from scheduling.backends.state import ReplicaStatus
from scheduling.models import ReplicaState

UNRECOVERABLE = {
    "InvalidImageName": "Its image's name is not valid",
    "ErrImageNeverPull": "Its image is not on the node, and may not be pulled",
}
# The kubelet retries these. They are unrecoverable only if the message names a permanent cause.
RETRIED = {
    "ErrImagePull": "Its image could not be pulled",
    "ImagePullBackOff": "Its image could not be pulled",
    "CreateContainerConfigError": "Its container could not be set up",
}
PERMANENT_CAUSES = (
    "not found",
    "manifest unknown",
    "access denied",
    "unauthorized",
    "forbidden",
    "runasnonroot",
)
ENDINGS = {
    "OOMKilled": marked("It ran out of memory."),
    "DeadlineExceeded": marked("It reached its time limit."),
    "Evicted": marked("The node evicted it."),
    "StartError": marked("Its command could not be started."),
}
# How a rejection's reason begins. Older kubelets have no fixed words in the message.
REJECTIONS = ("OutOf", "UnexpectedAdmissionError", "NodeAffinity", "TopologyAffinityError")
EVICTED = "The cluster evicted its pod"
DELETED = marked("Its pod was deleted by someone else.")


def has_ended(pod: Object) -> bool:
    """From then on the cluster counts its GPUs as free. A pod that is merely being deleted keeps them."""
    return pod.get("status", {}).get("phase") in ("Succeeded", "Failed")


def is_going(pod: Object) -> bool:
    return has_ended(pod) or "deletionTimestamp" in pod["metadata"]


def has_output(pod: Object) -> bool:
    return bool({"running", "terminated"} & _container(pod).keys())


def is_being_created(pod: Object) -> bool:
    return not is_going(pod) and _container(pod).get("waiting", {}).get("reason") == "ContainerCreating"


def of_pod(pod: Object, *, stopping: bool) -> ReplicaStatus:
    """`stopping` says that we asked for its end, so that a deletion is no surprise."""
    status, container = pod.get("status", {}), _container(pod)
    deleted = _deleted(pod) if pod["metadata"].get("deletionTimestamp") and not stopping else ""
    if has_ended(pod) and _was_rejected(status, container):
        detail = sentence(f"Its node rejected it ({status.get('reason')})", status.get("message"))
        return ReplicaStatus(
            ReplicaState.GONE, detail=detail, rejected=True, ended_at=_time(status.get("startTime"))
        )
    if has_ended(pod):
        return _ending(pod, container.get("terminated", {}), deleted)
    state = ReplicaState.RUNNING if has_output(pod) else ReplicaState.STARTING
    if pod["metadata"].get("deletionTimestamp"):
        return ReplicaStatus(state, detail=deleted)
    if state is ReplicaState.RUNNING:
        return ReplicaStatus(state)
    scheduled = _condition(pod, "PodScheduled")
    if scheduled.get("status") == "False":
        detail = sentence("The cluster cannot schedule it", scheduled.get("message"))
        since = _time(scheduled.get("lastTransitionTime"))
        return ReplicaStatus(state, detail=detail, unplaced_since=since)
    return _waiting(container.get("waiting", {}))


def _ending(pod: Object, terminated: Object, deleted: str) -> ReplicaStatus:
    """A program that leaves politely when it is told to exits with 0, but has not finished its work."""
    status, disruption = pod["status"], _disruption(pod)
    told = status if status.get("reason") else terminated
    reason = told.get("reason", "Error")
    was_signalled = shell.SIGNALLED in terminated.get("message", "")
    if reason not in ("Error", "Completed") and not deleted:
        detail = sentence(ENDINGS.get(reason, f"The cluster ended it ({reason})"), told.get("message"))
    else:
        detail = deleted or (sentence(EVICTED, disruption.get("message")) if disruption else "")
    interrupted = bool(
        was_signalled or disruption or status.get("reason") or "deletionTimestamp" in pod["metadata"]
    )
    exit_code = terminated.get("exitCode")
    if status["phase"] == "Succeeded" and not deleted:
        exit_code = 0
    elif not exit_code:
        exit_code = None
    ended_at = _time(terminated.get("finishedAt") or disruption.get("lastTransitionTime"))
    return ReplicaStatus(ReplicaState.GONE, exit_code, detail, interrupted=interrupted, ended_at=ended_at)


def _was_rejected(status: Object, container: Object) -> bool:
    """By the kubelet's own admission check, after the scheduler had bound it."""
    has_run = "running" in container or container.get("terminated", {}).get("startedAt")
    says_so = status.get("message", "").startswith("Pod was rejected")
    return not has_run and (says_so or status.get("reason", "").startswith(REJECTIONS))


def _waiting(waiting: Object) -> ReplicaStatus:
    reason, message = waiting.get("reason", ""), waiting.get("message", "")
    if reason in RETRIED:
        detail = sentence(RETRIED[reason], message)
        unrecoverable = any(words in message.lower() for words in PERMANENT_CAUSES)
    elif reason in UNRECOVERABLE:
        detail, unrecoverable = sentence(UNRECOVERABLE[reason], message), True
    else:
        detail = sentence(f"Its container is waiting ({reason})", message) if reason else ""
        unrecoverable = False
    return ReplicaStatus(ReplicaState.STARTING, detail=detail, unrecoverable=unrecoverable)


def _deleted(pod: Object) -> str:
    disruption = _disruption(pod)
    return sentence(EVICTED, disruption.get("message")) if disruption else DELETED


def _disruption(pod: Object) -> Object:
    """Preemption, a drain, a taint, node pressure and a node's shutdown all set this condition."""
    condition = _condition(pod, "DisruptionTarget")
    return condition if condition.get("status") == "True" else {}


def _time(text: str | None) -> datetime | None:
    return parse_datetime(text or "")


def _container(pod: Object) -> Object:
    """The state of ours; an admission webhook may have added others."""
    statuses = pod.get("status", {}).get("containerStatuses", [])
    return next((each.get("state", {}) for each in statuses if each["name"] == names.CONTAINER), {})


def _condition(pod: Object, kind: str) -> Object:
    return next((each for each in pod.get("status", {}).get("conditions", []) if each["type"] == kind), {})


def sentence(what: str, why: str | None) -> str:
    what = what.removesuffix(".")
    return f"{what}: {why[:500].rstrip('. ')}." if why else f"{what}."
