"""Kubernetes objects for tests. The demo's made-up clusters are built of the same."""

from tide.demo.stand_ins.objects import node, pod, pod_status, taint

__all__ = ["node", "pod", "pod_status", "taint"]
