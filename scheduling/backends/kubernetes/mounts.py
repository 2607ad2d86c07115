"""The volumes and Secrets that a project's pods are given, written as for `docker run -v`."""

import posixpath
from typing import NamedTuple

from hardware.phrases import Phrase
from scheduling.backends.kubernetes.names import DNS_NAME
from scheduling.models import ProjectNamespace, Task

SHARED_MEMORY = "/dev/shm"


class Mount(NamedTuple):
    source: str
    path: str  # empty for a Secret that becomes variables
    read_only: bool = True
    folder: str = ""  # the only one of the volume that is mounted

    def as_mount(self, volume_name: str) -> dict[str, object]:
        mount = {"name": volume_name, "mountPath": self.path, "readOnly": self.read_only}
        return mount | {"subPath": self.folder} if self.folder else mount


def volumes_of(task: Task, project_namespace: ProjectNamespace) -> list[Mount]:
    """Of a writable volume, a student gets only a folder of their own."""
    owner = task.owner
    folder = f"students/{owner.username}-{owner.pk}" if _is_a_students(task) else ""
    volumes = map(parse_volume, project_namespace.volumes)
    return [each if each.read_only else each._replace(folder=folder) for each in volumes]


def _is_a_students(task: Task) -> bool:
    """Also once they have left the class, or leaving would open the others' files to a waiting task."""
    owner, project = task.owner, task.project
    has_left = project.is_class and not owner.is_superuser and not project.members.contains(owner)
    return has_left or project.students.contains(owner)


def parse_volume(text: str) -> Mount:
    """Read `claim:/path` or `claim:/path:ro`. Raises ValueError."""
    source, _, path = text.removesuffix(":ro").partition(":")
    if not path:
        raise ValueError(Phrase("Write {text!r} as claim:/path, or claim:/path:ro for read-only.", text=text))
    return Mount(_source(source), _path(path), text.endswith(":ro"))


def parse_secret(text: str) -> Mount:
    """Read `name`, whose keys become variables, or `name:/path`, whose keys become files."""
    source, colon, path = text.partition(":")
    return Mount(_source(source), _path(path) if colon else "")


def _source(name: str) -> str:
    if not DNS_NAME.fullmatch(name):
        raise ValueError(
            Phrase(
                "{name!r} is not a Kubernetes name: use lower-case letters, digits, '-' and '.'.", name=name
            )
        )
    return name


def _path(path: str) -> str:
    if not path.startswith("/") or ":" in path or not path.isprintable():
        raise ValueError(Phrase("{path!r} must be an absolute path without ':'.", path=path))
    path = posixpath.normpath("/" + path.lstrip("/"))
    if path in ("/", SHARED_MEMORY):
        raise ValueError(Phrase("Nothing can be mounted at {path}.", path=path))
    return path
