"""Kubernetes objects for tests, as the API spells them."""


def node(name, gpus=8, *, ready=True, labels=None, taints=(), resource="nvidia.com/gpu"):
    amounts = {"cpu": "64", "memory": "512Gi", "pods": "110", resource: str(gpus)}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {"nvidia.com/gpu.product": "A100", **(labels or {})}},
        "spec": {"taints": list(taints)},
        "status": {
            "capacity": amounts,
            "allocatable": amounts | {"cpu": "62"},
            "conditions": [{"type": "Ready", "status": str(ready)}],
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
        },
    }


def taint(key, value="", effect="NoSchedule"):
    return {"key": key, "value": value, "effect": effect}


def pod(name, gpus=1, *, namespace="vision", labels=None, **spec):
    container = {"name": "main", "image": "busybox", "resources": {"limits": {"nvidia.com/gpu": str(gpus)}}}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": namespace, "labels": labels or {}},
        "spec": {"containers": [container], **spec},
    }


def pod_status(phase, **state):
    """`state` is the container's: `running={}`, `waiting={...}` or `terminated={...}`."""
    container = {"name": "main", "image": "busybox", "imageID": "", "ready": False, "restartCount": 0}
    return {"phase": phase, "containerStatuses": [container | {"state": state}]}
