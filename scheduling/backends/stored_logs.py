"""Logs that are kept in the database, for backends whose machines forget them or cannot be asked."""

from contextlib import suppress
from typing import NamedTuple

from django.db import IntegrityError, transaction
from django.db.models import Max

from scheduling.backends.state import MAX_LOG_BYTES, LogChunk
from scheduling.models import StoredLogChunk

CHUNK_BYTES = 256 * 2**10
MAX_BYTES = MAX_LOG_BYTES + 1024  # a supervisor adds two lines to a full log
SIZE = Max("log_chunks__end", default=0)  # an annotation for replicas


class Piece(NamedTuple):
    """Part of a log, as an agent sends it."""

    offset: int
    data: bytes


def read(handle: str, offset: int, limit: int) -> LogChunk:
    log = StoredLogChunk.objects.filter(replica__handle=handle)
    chunks = list(log.filter(end__gt=offset, start__lt=offset + limit))
    skip = offset - chunks[0].start if chunks else 0
    data = b"".join(chunk.data for chunk in chunks)[skip : skip + limit]
    return LogChunk(data, log.aggregate(size=Max("end", default=0))["size"])


def append(replica: int, offset: int, data: bytes) -> None:
    """`offset` must be the log's present size."""
    pieces = {offset + at: data[at : at + CHUNK_BYTES] for at in range(0, len(data), CHUNK_BYTES)}
    StoredLogChunk.objects.bulk_create(
        StoredLogChunk(replica_id=replica, start=start, end=start + len(piece), data=piece)
        for start, piece in pieces.items()
    )


def receive(replica: int, size: int, piece: Piece | None) -> int:
    """Append the piece if it continues a log of this size. Returns the log's new size."""
    if piece and piece.offset == size and (data := piece.data[: MAX_BYTES - size]):
        with suppress(IntegrityError), transaction.atomic():  # a repeat of the agent's call was quicker
            append(replica, size, data)
            return size + len(data)
    return size
