"""Ask a provider for JSON, and pick figures out of a reply that may hold anything."""

import json
import threading
from concurrent.futures import Future
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

import requests
from requests.auth import AuthBase

from hardware.grid.series import DAY, HOUR, MAX_GRAMS_PER_KWH
from hardware.phrases import Phrase

TIMEOUT_S = 15
MAX_REPLY_BYTES = 8 * 2**20


class FeedError(Exception):
    """A provider gave nothing usable. The message never quotes the reply, which could echo an API key."""

    def __init__(self, message: str, status: int | None = None, retry_after_s: float | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after_s = retry_after_s


def get_json(
    url: str,
    params: dict[str, str] | None = None,
    headers: dict[str, str] | None = None,
    auth: AuthBase | None = None,
) -> dict[str, Any]:
    """The object at a URL; `null` and other empty replies give an empty one."""
    reply, given_up = Future[bytes](), threading.Event()

    def download() -> None:
        try:
            # A redirect would carry the key to whichever host it names.
            with requests.get(
                url, params, headers=headers, auth=auth, timeout=TIMEOUT_S, allow_redirects=False, stream=True
            ) as response:
                reply.set_result(_body(response, given_up))
        except Exception as error:
            reply.set_exception(error)

    # The library's timeout is for each read, so a reply that trickles in would never meet it.
    threading.Thread(target=download, daemon=True).start()
    try:
        body = reply.result(TIMEOUT_S)
    # The library's errors quote headers, so they are dropped rather than chained.
    except (TimeoutError, requests.Timeout):
        given_up.set()
        raise FeedError(
            Phrase("The provider did not answer within {seconds} seconds.", seconds=TIMEOUT_S)
        ) from None
    except (requests.exceptions.InvalidHeader, UnicodeError):
        raise FeedError(Phrase("The key holds characters that cannot be sent. Enter it again.")) from None
    except requests.RequestException:
        raise FeedError(Phrase("The provider could not be reached.")) from None
    try:
        return mapping(json.loads(body or b"null"))
    except (ValueError, RecursionError):
        raise FeedError(Phrase("The provider's reply is not JSON.")) from None


def _body(response: requests.Response, given_up: threading.Event) -> bytes:
    if response.status_code != 200:
        raise _refusal(response)
    body = bytearray()
    for chunk in response.iter_content(2**10):
        if given_up.is_set():
            break
        body += chunk
        if len(body) > MAX_REPLY_BYTES:
            raise FeedError(
                Phrase("The provider's reply is over {limit} MiB.", limit=MAX_REPLY_BYTES // 2**20)
            )
    return bytes(body)


def _refusal(response: requests.Response) -> FeedError:
    status = response.status_code
    if status == 429:
        return FeedError(
            Phrase("The provider asks for fewer requests (HTTP 429)."), status, _retry_after_s(response)
        )
    if status in (401, 403):
        message = Phrase(
            "The provider refused the credentials, or the plan leaves out this region (HTTP {status}).",
            status=status,
        )
    elif status in (400, 404):
        message = Phrase(
            "The provider did not understand the request (HTTP {status}). Check the region.", status=status
        )
    else:
        message = Phrase("The provider answered with HTTP {status}.", status=status)
    return FeedError(message, status)


def _retry_after_s(response: requests.Response) -> float:
    header = response.headers.get("Retry-After", "").strip()
    try:
        seconds = (
            int(header)
            if header.isdecimal()
            else (parsedate_to_datetime(header) - datetime.now(UTC)).total_seconds()
        )
    except (TypeError, ValueError):
        return HOUR
    return min(max(seconds, 0), DAY)


def mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def rows(value: object) -> list[dict[str, Any]]:
    return [row for row in value if isinstance(row, dict)] if isinstance(value, list) else []


def figure(value: object, most: float = MAX_GRAMS_PER_KWH) -> float | None:
    """A number in range; anything else, null included, is missing."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return float(value) if 0 <= value <= most else None


def moment(value: object) -> float | None:
    try:
        parsed = datetime.fromisoformat(str(value))
    except ValueError:
        return None
    if not 2000 <= parsed.year < 2200:
        return None
    return (parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)).timestamp()


def spell(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%MZ")
