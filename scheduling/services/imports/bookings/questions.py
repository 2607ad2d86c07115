"""What a sheet leaves in doubt, and the admin's answers. One answer serves every row that says the same."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from hardware.errors import quoted
from hardware.names import name_key
from hardware.phrases import Phrase

MAX_WRITTEN = 200


class Topic(StrEnum):
    PERSON = "person"  # answered with a user name
    MACHINE = "machine"  # with a machine's or a pool's name
    STATUS = "status"  # with approved, pending or cancelled
    TIME = "time"  # with times such as 14:00-16:00, or "all day"
    GPUS = "gpus"  # with a number, or "all"


def spelling(name: str) -> str:
    """Case, spacing and commas make no difference: `Lead, Vision` is `lead vision`."""
    return re.sub(r"[\s,]", "", name_key(name).casefold())


@dataclass(eq=False)
class Question(ValueError):
    """Raised about a cell that could mean several things, or whose meaning is unknown."""

    topic: Topic
    written: str
    problem: str
    choices: tuple[str, ...] = ()  # the likely answers

    def __post_init__(self) -> None:
        self.written = " ".join(self.written[:MAX_WRITTEN].split())

    def __str__(self) -> str:
        return self.problem

    @property
    def name(self) -> str:
        """What its answer is given under, such as `person:J. Doe`."""
        return f"{self.topic}:{self.written}"


def parse_answer(text: str) -> tuple[str, str]:
    """The question's name and the answer in `person:J. Doe=jdoe`. Raises ValueError."""
    name, _, answer = text.rpartition("=")
    topic, _, written = name.partition(":")
    if topic not in tuple(Topic) or not written.strip() or not answer.strip():
        raise ValueError(
            Phrase(
                "{text} must be like 'person:J. Doe=jdoe', and begin with one of {topics}.",
                text=quoted(text),
                topics=list(Topic),
            )
        )
    return name, answer.strip()


class Answers:
    def __init__(self, given: Mapping[str, str]) -> None:
        self.given = {spelling(name): answer for name, answer in given.items()}

    def get(self, topic: Topic, written: str) -> str:
        return self.given.get(spelling(f"{topic}:{written[:MAX_WRITTEN]}"), "")

    def to(self, question: Question) -> str:
        """Raises the question if it has no answer."""
        if answer := self.get(question.topic, question.written):
            return answer
        raise question
