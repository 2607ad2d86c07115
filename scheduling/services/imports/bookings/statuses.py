"""Whether a sheet says that a booking was agreed. A word that is not known here is asked about."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from enum import StrEnum

from hardware.errors import quoted
from hardware.phrases import Phrase
from scheduling.services.imports.bookings.questions import Answers, Question, Topic


class Status(StrEnum):
    """From the least that is granted to the most."""

    CANCELLED = "cancelled"
    PENDING = "pending"
    APPROVED = "approved"


WORDS = {
    Status.CANCELLED: (
        "cancell?ed|cancel|rejected|denied|declined|refused|withdrawn|revoked|deleted|released|expired|"
        "done|finished|completed?|ended|已?(取消|拒绝|驳回|撤回|撤销|释放|结束|完成|过期)|未通过|不通过"
    ),
    Status.PENDING: (
        "pending|requested|submitted|tentative|provisional|unconfirmed|on hold|wait ?list(ed)?|waiting list|"
        "(under|in) review|(awaiting|waiting( for)?|pending|needs) (approval|confirmation|review)|waiting|"
        "待(审批|审核|批准|确认|定)|(审批|审核|申请|排队)中"
    ),
    Status.APPROVED: (
        "approved|accepted|confirmed|granted|booked|reserved|scheduled|ok|active|running|in use|in progress|"
        "已?(批准|通过|确认)|已(预约|预订)|同意|(使用|运行|进行)中"
    ),
}
PATTERNS = {status: re.compile(words) for status, words in WORDS.items()}
# Words after a refusal only explain it. After an approval they may take it back, so those are asked about.
PATTERNS[Status.CANCELLED] = re.compile(rf"({WORDS[Status.CANCELLED]})( by .*| ?[:(,-].*)?")
YES = {"yes", "y", "true", "1", "1.0", "✓", "✔", "是"}
NO = {"no", "n", "false", "0", "0.0", "否"}
NOTED_AS_CANCELLED = re.compile(r"\W*(cancell?ed\b|已取消)", re.I)


class Statuses:
    def __init__(
        self, rows: Sequence[Mapping[str, str]], has_approved_column: bool, answers: Answers
    ) -> None:
        self.answers = answers
        # Where approvals are written down, a row without one has none.
        marks_approvals = has_approved_column or any(
            _known(word) is Status.APPROVED for word in {cells["status"] for cells in rows}
        )
        self.unmarked = Status.PENDING if marks_approvals else Status.APPROVED

    def read(self, cells: Mapping[str, str]) -> tuple[Status, str]:
        """With the reason in words. Of columns that disagree, the least generous wins. Raises Question."""
        marks: list[tuple[Status, str]] = [
            (self._meaning(cells[name]), Phrase("It is marked {text}.", text=quoted(cells[name])))
            for name in ("status", "approved")
            if cells[name]
        ] or [(self.unmarked, Phrase("The sheet does not mark it as approved."))]
        if (flag := cells["cancelled"]) and _plain(flag) not in NO:
            is_set = _plain(flag) in YES or _known(flag) is Status.CANCELLED
            status = Status.CANCELLED if is_set else self._ask(flag)
            marks.append((status, Phrase("It has {text} under 'Cancelled'.", text=quoted(flag))))
        if NOTED_AS_CANCELLED.match(note := cells["purpose"]) and marks[0][0] is not Status.CANCELLED:
            marks.append((self._ask(note), Phrase("Its note says {text}.", text=quoted(note))))
        return min(marks, key=lambda mark: list(Status).index(mark[0]))

    def _meaning(self, word: str) -> Status:
        return (None if self.answers.get(Topic.STATUS, word) else _known(word)) or self._ask(word)

    def _ask(self, word: str) -> Status:
        problem = Phrase(
            "{text} does not say whether it is approved, pending or cancelled.", text=quoted(word)
        )
        question = Question(Topic.STATUS, word, problem, tuple(each.value for each in Status))
        if status := _known(self.answers.to(question)):
            return status
        raise question


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text[:100]).casefold().replace("_", " ").split()).rstrip(
        ".!"
    )


def _known(word: str) -> Status | None:
    plain = _plain(word)
    if plain in YES or plain in NO:
        return Status.APPROVED if plain in YES else Status.CANCELLED
    return next((status for status, pattern in PATTERNS.items() if pattern.fullmatch(plain)), None)
