"""The volumes and Secrets that a project's pods are given, written as for `docker run -v`."""

import posixpath
from typing import NamedTuple

from hardware.phrases import Phrase
from scheduling.backends.kubernetes.names import DNS_NAME

SHARED_MEMORY = "/dev/shm"


class Mount(NamedTuple):
    source: str
    path: str  # empty for a Secret that becomes variables
    read_only: bool = True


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
