"""Kubernetes objects, as the API spells them."""

from collections.abc import Iterable, Mapping
from typing import Any

Object = dict[str, Any]


def node(
    name: str,
    gpus: int = 8,
    *,
    ready: bool = True,
    labels: Mapping[str, str] | None = None,
    taints: Iterable[Object] = (),
    resource: str = "nvidia.com/gpu",
    address: str = "127.0.0.1",
) -> Object:
    amounts = {"cpu": "64", "memory": "512Gi", "pods": "110", resource: str(gpus)}
    product = {"nvidia.com/gpu.product": "A100"} if resource.startswith("nvidia.com/") else {}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {**product, **(labels or {})}},
        "spec": {"taints": list(taints)},
        "status": {
            "capacity": amounts,
            "allocatable": amounts | {"cpu": "62"},
            "conditions": [{"type": "Ready", "status": str(ready)}],
            "addresses": [{"type": "InternalIP", "address": address}],
        },
    }


def taint(key: str, value: str = "", effect: str = "NoSchedule") -> Object:
    return {"key": key, "value": value, "effect": effect}


def pod(
    name: str,
    gpus: int = 1,
    *,
    namespace: str = "vision",
    labels: Mapping[str, str] | None = None,
    **spec: Any,
) -> Object:
    container = {"name": "main", "image": "busybox", "resources": {"limits": {"nvidia.com/gpu": str(gpus)}}}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": namespace, "labels": labels or {}},
        "spec": {"containers": [container], **spec},
    }


def pod_status(phase: str, **state: Object) -> Object:
    """`state` is the container's: `running={}`, `waiting={...}` or `terminated={...}`."""
    container = {"name": "main", "image": "busybox", "imageID": "", "ready": False, "restartCount": 0}
    return {"phase": phase, "containerStatuses": [container | {"state": state}]}
