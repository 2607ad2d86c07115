"""What a pod takes from its node, counted as the cluster's scheduler counts it."""

import math
import re

import numpy as np

from hardware.importers.kubernetes import ASCEND, QUANTITY, SUFFIXES, mig_profile
from scheduling.backends.kubernetes.client import Object
from scheduling.engine.resources import Resources

WHOLE_GPUS = re.compile(rf"nvidia\.com/gpu(\.shared)?|amd\.com/(gpu|spx_nps\d)|{ASCEND.pattern}")
LARGEST = 1_000_000  # a pod that waits can ask for anything


def demand(pod: Object) -> Resources:
    return Resources(*(min(math.ceil(round(amount, 6)), LARGEST) for amount in exact_demand(pod)))


def exact_demand(pod: Object) -> np.ndarray:
    """Init containers run one at a time, beside only those sidecars that came before them."""
    running = peak = np.zeros(3)
    for container in pod["spec"].get("initContainers", []):
        with_it = running + _asked(container)
        peak = np.maximum(peak, with_it)
        if container.get("restartPolicy") == "Always":
            running = with_it
    for container in pod["spec"]["containers"]:
        running = running + _asked(container)
    return np.maximum(running, peak)


def profile_asked(pod: Object) -> str:
    """That of its first MIG resource, if it has one."""
    limits = (each.get("resources", {}).get("limits", {}) for each in pod["spec"]["containers"])
    return next((profile for names in limits for name in names if (profile := mig_profile(name))), "")


def _asked(container: Object) -> tuple[float, float, float]:
    resources = container.get("resources", {})
    asked = resources.get("limits", {}) | resources.get("requests", {})
    gpus = sum(
        parse_quantity(amount)
        for name, amount in asked.items()
        if WHOLE_GPUS.fullmatch(name) or mig_profile(name)
    )
    return gpus, parse_quantity(asked.get("cpu", "0")), parse_quantity(asked.get("memory", "0")) / 2**30


def parse_quantity(quantity: str) -> float:
    parts = QUANTITY.fullmatch(quantity)
    return min(float(parts[1] + (parts[2] or "")) * SUFFIXES[parts[3] or ""], 2**63) if parts else 0
