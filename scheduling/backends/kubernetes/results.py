"""A task's files in a cluster: in its pod while it runs, and afterwards only in its project's volumes."""

import json
import shlex
from collections.abc import Iterator

from hardware.phrases import Phrase, sentences
from scheduling.backends.kubernetes import mounts, names, pool_setup, template
from scheduling.backends.kubernetes.client import Object
from scheduling.backends.results import SOME_FILE, Location, destination
from scheduling.models import Pod, ProjectNamespace, Replica, ReplicaState, Task

READER_LIFETIME_S = 6 * 3600


def locations(task: Task, replica: Replica) -> Iterator[Location]:
    if not (pod := Pod.objects.filter(replica=replica).first()):
        return
    link = pool_setup.link_of(replica.allocation.pool)
    base = template.parse(link.pod_template if link else "")
    storage = ProjectNamespace.objects.filter(cluster=pod.cluster_id, project=task.project_id).first()
    volumes = [each for each in mounts.volumes_of(task, storage) if not each.read_only] if storage else []
    machine, into = replica.allocation.node.name, destination(task)
    own_folder = base.container.get("workingDir")
    is_running = replica.state == ReplicaState.RUNNING
    for volume in volumes:
        if is_running:
            line = _copy(pod.namespace, pod.name, volume.path, into)
        else:
            line = _copy_through_new_pod(pod.namespace, reader_pod(task, base, volume), volume.path, into)
        what = Phrase("It is the project's volume {name}.", name=volume.source)
        how = "" if is_running else Phrase("The line starts a pod to read it, and deletes that afterwards.")
        yield Location(machine, volume.path, line, sentences(what, how))
    if volumes:
        return
    folder = own_folder or Phrase("The image's working folder")
    if is_running:
        line = _copy(pod.namespace, pod.name, own_folder or SOME_FILE, into)
        hint = "" if own_folder else Phrase("Replace {file} with what you want.", file=SOME_FILE)
        note = sentences(Phrase("Its project has no volume, so copy before it ends."), hint)
        yield Location(machine, folder, line, note)
    elif replica.state == ReplicaState.GONE:
        yield Location(
            machine, folder, note=Phrase("Its pod has ended, and its project has no volume to copy from.")
        )


def reader_pod(task: Task, base: template.Template, volume: mounts.Mount) -> Object:
    """Idles with the volume mounted, as the user that the task ran as."""
    container: Object = {
        "name": names.CONTAINER,
        "image": task.image,
        "command": ["sleep", str(READER_LIFETIME_S)],
        "volumeMounts": [volume._replace(read_only=True).as_mount("files")],
        "securityContext": base.container.get("securityContext", {}),
    }
    spec: Object = {
        "containers": [container],
        "volumes": [{"name": "files", "persistentVolumeClaim": {"claimName": volume.source}}],
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": 1,
        **{key: base.spec[key] for key in ("securityContext", "imagePullSecrets") if key in base.spec},
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": f"copy-task-{task.pk}"}, "spec": spec}


def _copy(namespace: str, pod: str, path: str, into: str) -> str:
    return shlex.join(["kubectl", "-n", namespace, "cp", "-c", names.CONTAINER, f"{pod}:{path}", into])


def _copy_through_new_pod(namespace: str, pod: Object, path: str, into: str) -> str:
    kubectl, name = shlex.join(["kubectl", "-n", namespace]), pod["metadata"]["name"]
    return (
        f"printf %s {shlex.quote(json.dumps(pod, separators=(',', ':')))} | {kubectl} create -f -"
        f" && {kubectl} wait --for=condition=Ready --timeout=10m pod/{name}"
        f" && {_copy(namespace, name, path, into)}; {kubectl} delete pod {name}"
    )
