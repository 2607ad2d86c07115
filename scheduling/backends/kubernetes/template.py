"""A pool's pod template: the part of a Pod manifest that an admin may write."""

from dataclasses import dataclass, field
from typing import Any

import yaml

from hardware.phrases import Phrase
from hardware.taints import Toleration, check_label, parse_effect
from scheduling.backends.kubernetes import names

MAX_CHARACTERS = 20_000
MAX_DEPTH = 12

METADATA = {"labels": dict, "annotations": dict}
SPEC = {
    "containers": list,
    "dnsConfig": dict,
    "hostAliases": list,
    "imagePullSecrets": list,
    "priorityClassName": str,
    "runtimeClassName": str,
    "schedulerName": str,
    "securityContext": dict,
    "tolerations": list,
    "volumes": list,
}
CONTAINER = {
    "name": str,
    "imagePullPolicy": str,
    "env": list,
    "envFrom": list,
    "resources": dict,
    "securityContext": dict,
    "volumeMounts": list,
    "workingDir": str,
}
KINDS = {dict: Phrase("a mapping"), list: Phrase("a list of mappings"), str: Phrase("text")}


@dataclass(frozen=True, slots=True)
class Template:
    metadata: dict[str, Any] = field(default_factory=dict)
    spec: dict[str, Any] = field(default_factory=dict)  # without its container
    container: dict[str, Any] = field(default_factory=dict)
    tolerations: tuple[Toleration, ...] = ()


def parse(text: str) -> Template:
    """Raises ValueError, naming the field at fault. The API server checks the details when a pod is made."""
    top = {"apiVersion": str, "kind": str, "metadata": dict, "spec": dict}
    pod = _fields(_load(text), top, Phrase("The template"))
    metadata = _fields(pod.get("metadata"), METADATA, "metadata")
    spec = _fields(pod.get("spec"), SPEC, "spec")
    containers = spec.pop("containers", [])
    if len(containers) > 1:
        raise ValueError(Phrase("spec.containers may describe one container: the task's own."))
    container = _fields(containers[0] if containers else None, CONTAINER, Phrase("The container"))
    _fields(container.get("resources"), {"limits": dict, "requests": dict}, "resources")
    if not all(isinstance(variable.get("name"), str) for variable in container.get("env", [])):
        raise ValueError(Phrase("Each entry of env needs a name."))
    _check_metadata(metadata)
    _check_unprivileged(spec, container)
    return Template(metadata, spec, container, tuple(map(_toleration, spec.get("tolerations", []))))


def _load(text: str) -> object:
    if len(text) > MAX_CHARACTERS:
        raise ValueError(Phrase("A template has at most {most:,} characters.", most=MAX_CHARACTERS))
    depth = 0
    try:
        for event in yaml.parse(text, yaml.SafeLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if isinstance(event, yaml.AliasEvent) or depth > MAX_DEPTH:
                raise ValueError(
                    Phrase("A template may not use aliases, or nest more than {most} deep.", most=MAX_DEPTH)
                )
        return yaml.safe_load(text)
    except yaml.MarkedYAMLError as error:
        problem = str(error.problem)
        if error.problem_mark:
            problem = Phrase("{problem} on line {line}", problem=problem, line=error.problem_mark.line + 1)
        raise ValueError(Phrase("This is not YAML: {problem}.", problem=problem)) from None
    except yaml.YAMLError:
        raise ValueError(Phrase("This is not YAML: it holds a control character.")) from None


def _fields(value: object, allowed: dict[str, Any], where: str) -> dict[str, Any]:
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise ValueError(Phrase("{where} must be a mapping.", where=where))
    for name, item in value.items():
        if name not in allowed:
            raise ValueError(
                Phrase(
                    "{where} may not set {name!r}. It may set {allowed}.",
                    where=where,
                    name=name,
                    allowed=list(allowed),
                )
            )
        kind = allowed[name]
        if not isinstance(item, kind) or (kind is list and not all(isinstance(i, dict) for i in item)):
            raise ValueError(Phrase("{name} must be {kind}.", name=name, kind=KINDS[kind]))
    return value


def _check_metadata(metadata: dict[str, Any]) -> None:
    for section, entries in metadata.items():
        for key, value in entries.items():
            if not isinstance(key, str) or not isinstance(value, str):
                raise ValueError(
                    Phrase(
                        "In {section}, put {key}'s value in quotes: it must be text.",
                        section=section,
                        key=key,
                    )
                )
            if key.startswith(names.PREFIX):
                raise ValueError(
                    Phrase(
                        "In {section}, the prefix {prefix} is Compute Tide's own.",
                        section=section,
                        prefix=names.PREFIX,
                    )
                )
            check_label(key, value if section == "labels" else "")


def _check_unprivileged(spec: dict[str, Any], container: dict[str, Any]) -> None:
    if not isinstance(container.get("securityContext", {}).get("capabilities", {}), dict):
        raise ValueError(
            Phrase("capabilities must be a mapping, as in {example}.", example="{add: [IPC_LOCK]}")
        )
    for name in ("privileged", "allowPrivilegeEscalation"):
        if container.get("securityContext", {}).get(name):
            raise ValueError(
                Phrase(
                    "Tasks are unprivileged, so {name} may not be set. Add a capability instead.", name=name
                )
            )
    if any("serviceAccountToken" in str(volume.get("projected")) for volume in spec.get("volumes", [])):
        raise ValueError(Phrase("Tasks get no service-account token, so a volume may not project one."))


def _toleration(written: dict[str, Any]) -> Toleration:
    operator = written.get("operator", "Equal")
    if operator not in ("Equal", "Exists"):
        raise ValueError(
            Phrase("A toleration's operator must be Equal or Exists, not {operator!r}.", operator=operator)
        )
    value = None if operator == "Exists" else str(written.get("value", ""))
    effect = parse_effect(str(written["effect"])) if written.get("effect") else None
    return Toleration(str(written.get("key", "")), value, effect)
