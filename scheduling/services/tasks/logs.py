"""Reading a replica's output: a piece at a time, a screenful, or the lines that match."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from django.conf import settings

from hardware.phrases import Phrase, sentences
from scheduling.backends.base import Unreachable
from scheduling.backends.registry import BACKENDS
from scheduling.backends.state import LogChunk
from scheduling.core import access, expiry
from scheduling.errors import Conflict, Invalid, NotFound
from scheduling.models import Replica, ReplicaState, Task, User
from scheduling.services.tasks import terminal

PIECE_BYTES = 256 * 1024
TAIL_BYTES = 4 * 1024
WINDOW_BYTES, WINDOW_LINES = 1024 * 1024, 1000  # a progress bar takes many bytes for its one line
MAX_MATCHES, MATCH_CONTEXT = 500, 200  # lines, and characters to either side
MAX_SEARCH_LENGTH = 200
MAX_NUMBER = 2**31 - 1


@dataclass(frozen=True, slots=True)
class Piece:
    data: bytes  # as the replica wrote them
    attempt: int  # 0 before the first
    next_offset: int
    has_more: bool  # more can be read at once
    is_complete: bool  # the replica has gone, and this is the end of its output

    @property
    def text(self) -> str:
        return _as_text(self.data)


class Window(NamedTuple):
    """Bytes [start, end) of a log, cut between lines where it can be."""

    start: int
    end: int
    text: str


class Match(NamedTuple):
    line: int  # from 1
    offset: int  # of the line, in bytes
    before: str
    found: str
    after: str

    @property
    def text(self) -> str:
        return self.before + self.found + self.after


class Search(NamedTuple):
    matches: list[Match]  # the first of them
    total: int


class Log:
    """The output of one replica: of the latest attempt, unless one is named by its number."""

    def __init__(self, user: User, task: Task, rank: int = 0, attempt: int | None = None) -> None:
        access.require_inside(user, task, Phrase("read its logs"))
        _check(rank=rank, attempt=attempt or 0)
        self.task, self.rank, self._replica = task, rank, _find(task, rank, attempt)
        self.attempt = self._replica.attempt.number if self._replica else 0
        # Known before anything is read, so that output which comes with the end is not missed.
        self.has_ended = self._replica.state == ReplicaState.GONE if self._replica else bool(task.ended_at)
        self._is_removed = self._replica is not None and expiry.has_lost_its_logs(self._replica.attempt)

    @cached_property
    def size(self) -> int:
        return self._chunk(MAX_NUMBER, 1).log_bytes

    def piece(self, offset: int = 0) -> Piece:
        _check(offset=offset)
        if self._replica is None:
            return Piece(b"", 0, 0, has_more=False, is_complete=self.has_ended)
        if self._is_removed:
            return Piece(_removal_notice(), self.attempt, offset, has_more=False, is_complete=True)
        data = self._chunk(offset, PIECE_BYTES).data
        has_more = len(data) == PIECE_BYTES
        is_complete = self.has_ended and not has_more
        # A character that is cut in two is left for the next piece.
        decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        decoder.decode(data, final=is_complete)
        data = data[: len(data) - len(decoder.getstate()[0])]
        return Piece(data, self.attempt, offset + len(data), has_more, is_complete)

    def chunks(self) -> Iterator[bytes]:
        """All that it has written so far."""
        return (self._chunk(offset, PIECE_BYTES).data for offset in range(0, self.size, PIECE_BYTES))

    def start_of_last(self, lines: int) -> int:
        _check(tail=lines)
        return _start_of_last(b"".join(self.chunks()), lines)

    def ending_at(self, end: int | None = None, max_bytes: int = WINDOW_BYTES) -> Window:
        """The screenful before an offset, by default the log's end."""
        _check(before=end or 0)
        end = self.size if end is None else min(end, self.size)
        start = max(end - max_bytes, 0)
        data = self._chunk(start, end - start).data
        skipped = _start_of_last(data, WINDOW_LINES)
        if start and not skipped and (border := re.search(rb"[\r\n](?!\Z)", data)):
            skipped = border.end()
        return Window(start + skipped, end, _as_text(data[skipped:]))

    def starting_at(self, start: int) -> Window:
        _check(offset=start)
        data = self._chunk(start, WINDOW_BYTES).data
        *lines, rest = data.split(b"\n", WINDOW_LINES)
        if len(lines) == WINDOW_LINES:
            data = data[: len(data) - len(rest)]
        elif len(data) == WINDOW_BYTES:
            data = data[: max(data.rfind(b"\n"), data.rfind(b"\r")) + 1] or data
        return Window(start, start + len(data), _as_text(data))

    def search(self, text: str) -> Search:
        """Lines that contain it in any case, whatever their colours. A progress bar counts once."""
        if not 0 < len(text) <= MAX_SEARCH_LENGTH:
            raise Invalid.at("text", Phrase("Search for 1 to {most} characters.", most=MAX_SEARCH_LENGTH))
        pattern = re.compile(re.escape(text), re.IGNORECASE)
        matches: list[Match] = []
        total = offset = 0
        for number, data in enumerate(b"".join(self.chunks()).split(b"\n"), start=1):
            frames = terminal.without_escapes(_as_text(data)).split("\r")
            if found := next(filter(None, map(pattern.search, reversed(frames))), None):
                total += 1
                if total <= MAX_MATCHES:
                    before, after = found.string[: found.start()], found.string[found.end() :]
                    matches.append(
                        Match(number, offset, before[-MATCH_CONTEXT:], found[0], after[:MATCH_CONTEXT])
                    )
            offset += len(data) + 1
        return Search(matches, total)

    def _chunk(self, offset: int, limit: int) -> LogChunk:
        """From the backend that ran the replica, whichever its pool has now."""
        if self._is_removed:
            return LogChunk(_removal_notice()[offset : offset + limit], len(_removal_notice()))
        try:
            if self._replica and self._replica.handle:
                return BACKENDS[self._replica.attempt.backend].logs(self._replica.handle, offset, limit)
        except Unreachable as error:
            if not self.has_ended:
                raise Conflict(sentences(Phrase("The log cannot be read just now."), str(error))) from None
        return LogChunk()


def read(
    user: User,
    task: Task,
    rank: int = 0,
    offset: int = 0,
    attempt: int | None = None,
    tail: int | None = None,
) -> Piece:
    """From a byte offset, or from `tail` lines before the end."""
    log = Log(user, task, rank, attempt)
    return log.piece(offset if tail is None else log.start_of_last(tail))


def tail(user: User, task: Task) -> str:
    """The end of rank 0's output, as plain text."""
    rows = terminal.rows(Log(user, task).ending_at(max_bytes=2 * TAIL_BYTES).text)
    return "".join("".join(text for _, text in row) + "\n" for row in rows)


def _check(**numbers: int) -> None:
    for field, number in numbers.items():
        if not 0 <= number <= MAX_NUMBER:
            raise Invalid.at(
                field, Phrase("The {field} must be between 0 and {most:,}.", field=field, most=MAX_NUMBER)
            )


def _start_of_last(data: bytes, lines: int) -> int:
    if not lines:
        return len(data)
    earlier, *last = data.removesuffix(b"\n").rsplit(b"\n", lines)
    return len(earlier) + 1 if len(last) == lines else 0


def _removal_notice() -> bytes:
    return (
        f"[Logs are kept for {settings.TIDE_KEEP_LOGS_DAYS} days, and this one has been removed.]\n".encode()
    )


def _as_text(data: bytes) -> str:
    return data.decode(errors="replace").replace("\0", "\N{REPLACEMENT CHARACTER}")


def _find(task: Task, rank: int, attempt: int | None) -> Replica | None:
    total = sum(task.roles.values_list("replicas", flat=True))
    if rank >= total:
        raise NotFound(
            Phrase(
                "{name} has no replica {rank}. Its ranks go from 0 to {last}.",
                name=task.name,
                rank=rank,
                last=total - 1,
            )
        )
    replicas = Replica.objects.filter(attempt__task=task, rank=rank).select_related("attempt")
    if not attempt:
        return replicas.last()
    if found := replicas.filter(attempt__number=attempt).first():
        return found
    raise NotFound(Phrase("{name} has had no attempt {attempt}.", name=task.name, attempt=attempt))
