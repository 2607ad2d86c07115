"""What becomes of a pod. Its command is never run, since anyone signed in may submit to a cluster."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from tide.demo.stand_ins.objects import Object, pod_status

LENGTH = "DEMO_SECONDS"  # the variable in which a task says how long its pods should seem to work
USUAL_LENGTH_S = 60
PULL_S = 2
STEP_S = 5
ABSENT_TAG = ":missing"


@dataclass(frozen=True)
class Run:
    pod: Object
    created_at: float

    def status(self, now: float) -> Object:
        image = self._container["image"]
        if now < self._started_at:
            return pod_status("Pending", waiting={"reason": "ContainerCreating"})
        if image.endswith(ABSENT_TAG):
            return pod_status("Pending", waiting={"reason": "ErrImagePull", "message": f"{image} not found"})
        if now < self._ends_at:
            return pod_status("Running", running={})
        if self._ends_at < self._started_at + self._length_s:
            return pod_status("Failed", terminated={"exitCode": 137}) | {"reason": "DeadlineExceeded"}
        return pod_status("Succeeded", terminated={"exitCode": 0, "reason": "Completed"})

    def log(self, since: float, now: float) -> Iterator[str]:
        """Each line begins with its time, as with `kubectl logs --timestamps`."""
        first = max(0, math.ceil((since - self._started_at) / STEP_S))
        last = math.floor((min(now, self._ends_at) - self._started_at) / STEP_S)
        for step in range(first, last + 1):
            at = datetime.fromtimestamp(self._started_at + step * STEP_S, UTC)
            for line in [f"step {step} loss {0.1 + 9 / (step + 10):.4f}"] if step else self._opening():
                yield f"{at:%Y-%m-%dT%H:%M:%S.%fZ} {line}\n"

    def _opening(self) -> list[str]:
        known = self._variables
        return [
            "The demo's stand-in cluster plays this pod. Its command is not run, and this log is made up.",
            f"rank {known.get('RANK')} of {known.get('WORLD_SIZE')}, master at {known.get('MASTER_ADDR')}",
        ]

    @property
    def _container(self) -> Object:
        return self.pod["spec"]["containers"][0]

    @property
    def _variables(self) -> dict[str, str]:
        return {each["name"]: str(each.get("value", "")) for each in self._container.get("env", [])}

    @property
    def _length_s(self) -> int:
        asked = self._variables.get(LENGTH, "")[:9]
        return int(asked) if asked.isdecimal() else USUAL_LENGTH_S

    @property
    def _started_at(self) -> float:
        return self.created_at + PULL_S

    @property
    def _ends_at(self) -> float:
        deadline = self.created_at + self.pod["spec"].get("activeDeadlineSeconds", math.inf)
        return min(self._started_at + self._length_s, deadline)
