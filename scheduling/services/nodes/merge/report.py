"""What an import does, or would do."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from hardware.models import Pool
from scheduling.engine.messages import Message
from scheduling.services.nodes.changes import count_boards
from scheduling.services.nodes.impact import Impact
from scheduling.services.nodes.merge.matching import Entry, Outcome


@dataclass
class Report:
    entries: list[Entry]
    new_pools: list[Pool]
    impact: Impact = field(default_factory=Impact)

    def having(self, outcome: Outcome) -> list[Entry]:
        return [entry for entry in self.entries if entry.outcome is outcome]

    @property
    def counts(self) -> dict[str, int]:
        return {outcome.value: len(self.having(outcome)) for outcome in Outcome}

    @property
    def gpus(self) -> int:
        return sum(count_boards(entry.wanted.gpus or ()) for entry in self.entries)

    def __str__(self) -> str:
        return Message("import_report", nodes=len(self.entries), gpus=self.gpus, tally=tally(self.entries))


def tally(entries: Iterable[Entry]) -> list[Message]:
    counts = Counter(entry.outcome for entry in entries)
    return [Message(f"nodes_{outcome}", n=counts[outcome]) for outcome in Outcome]
