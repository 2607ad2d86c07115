"""Limits on the inventory files and booking sheets that arrive over HTTP."""

from collections.abc import Sequence

from django.conf import settings
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest

from hardware.errors import BadFile
from hardware.phrases import Phrase
from hardware.tables.text import MAX_BYTES

LIMITS = Phrase(
    "{files:,} files and {mib} MiB in all", files=settings.DATA_UPLOAD_MAX_NUMBER_FILES, mib=MAX_BYTES >> 20
)
TOO_LARGE = Phrase(
    "An upload is limited to {limits}. Split it, or use `tide import_nodes` on the server.", limits=LIMITS
)
MAX_BODY_BYTES = MAX_BYTES + settings.DATA_UPLOAD_MAX_MEMORY_SIZE  # the files, and the form around them

MAX_SHEET_BYTES = 700 * 1024  # a booking sheet travels in its form, as base64
SHEET_TOO_LARGE = Phrase(
    "It is larger than {kib} KiB. Split it, or use `tide import_bookings`.", kib=MAX_SHEET_BYTES >> 10
)
DAY_FIRST = {"day_first": True, "month_first": False}  # by the sheet's `date_order`


def is_too_large(request: HttpRequest) -> bool:
    """Judged by Content-Length, so that the body need not be read."""
    length = request.headers.get("Content-Length", "")
    return length.isdecimal() and int(length[:20]) > MAX_BODY_BYTES


def contents(files: Sequence[UploadedFile]) -> list[tuple[str, bytes]]:
    if sum(file.size or 0 for file in files) > MAX_BYTES:
        raise BadFile(TOO_LARGE)
    return [(file.name or "", file.read()) for file in files]
