"""Machines that people log in to. Nothing is launched on them; their reporters post what they see."""

from hardware.phrases import Phrase, marked
from scheduling.backends.base import Backend
from scheduling.backends.capabilities import Capabilities
from scheduling.backends.state import Desired, Observed, ReplicaStatus
from scheduling.models import ReplicaState

REFUSAL = marked("Its pool runs no tasks. Book its machines and log in to them instead.")


class ManualBackend(Backend):
    name = "manual"
    label = Phrase("Manual")
    summary = Phrase("people log in")
    capabilities = Capabilities(
        pins_devices=True, shares_gpus=True, allows_direct_use=True, takes_reporters=True
    )

    def reconcile(self, desired: Desired) -> Observed:
        """An attempt gets here only if its pool became manual before the attempt was launched."""
        refused = ReplicaStatus(ReplicaState.GONE, detail=REFUSAL, unrecoverable=True)
        return Observed({replica.id: refused for attempt in desired.attempts for replica in attempt.replicas})
