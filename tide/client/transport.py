"""JSON over HTTP, repeated only where repeating is harmless."""

from __future__ import annotations

import json
import time
import urllib.request
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta, timezone
from email.message import Message
from email.utils import parsedate_to_datetime
from http.client import HTTPException
from itertools import count
from typing import Any
from urllib.parse import urlencode, urlsplit

from tide.client.credentials import Credentials
from tide.client.errors import BY_STATUS, Refused, Unreachable

FIRST_PAUSE_S = 0.25
MAX_PAUSE_S = 60
PAGE_SIZE = 1000
GATEWAY_ERRORS = (502, 503, 504)
TLS_HINTS = {
    "CERTIFICATE_VERIFY_FAILED": "If its authority is a private one, name that in SSL_CERT_FILE.",
    "WRONG_VERSION_NUMBER": "If it has no HTTPS, begin the address with http://.",
}


def is_loopback(url: str) -> bool:
    return urlsplit(url).hostname in ("localhost", "127.0.0.1", "::1")


class Transport:
    def __init__(self, credentials: Credentials, timeout_s: float, retries: int) -> None:
        self.credentials, self.url = credentials, credentials.url
        self.timeout_s, self.retries = timeout_s, retries
        self._clock_offset: timedelta | None = None
        # There is no handler for redirects, so the token goes to this server and nowhere else.
        self._opener = urllib.request.OpenerDirector()
        self._opener.add_handler(urllib.request.ProxyHandler({} if is_loopback(self.url) else None))
        is_secure = self.url.startswith("https:")
        self._opener.add_handler(urllib.request.HTTPSHandler() if is_secure else urllib.request.HTTPHandler())

    def now(self) -> datetime:
        """By the server's clock, once it has answered. It is never ahead of that."""
        return (datetime.now(timezone.utc) + (self._clock_offset or timedelta())).replace(microsecond=0)

    def get(self, path: str, **query: Any) -> Any:
        given = urlencode(_without_none(query), doseq=True)
        return self.send("GET", f"{path}?{given}" if given else path, repeatable=True)

    def get_csv(self, path: str) -> str:
        """Without the byte-order mark, which only spreadsheets want."""
        return str(self.send("GET", path, repeatable=True, as_csv=True))

    def each(self, path: str, limit: int | None = None, **query: Any) -> Iterator[dict[str, Any]]:
        """Pages are asked for by number: the `next` link may name another host behind a proxy."""
        size = min(limit or PAGE_SIZE, PAGE_SIZE)
        for page in count(1):
            found = self.get(path, page=page, page_size=size, **query)
            yield from found["results"][: None if limit is None else limit - (page - 1) * size]
            if not found["next"] or (limit is not None and page * size >= limit):
                return

    def send(
        self,
        method: str,
        path: str,
        body: Mapping[str, Any] | None = None,
        *,
        repeatable: bool = False,
        key: str = "",
        as_csv: bool = False,
    ) -> Any:
        """A request with an idempotency `key` is always repeatable."""
        data = None if body is None else json.dumps(_without_none(body), default=datetime.isoformat).encode()
        headers = {"Accept": "application/json", "Content-Type": "application/json", "User-Agent": "tidectl"}
        request = urllib.request.Request(f"{self.url}/api/v1/{path}", data, headers, method=method)
        if key:
            request.add_header("Idempotency-Key", key)
        for attempt in range(self.retries):
            pause_s = FIRST_PAUSE_S * 2**attempt
            try:
                status, reply_headers, content = self._exchange(request)
            except Unreachable:
                if not (repeatable or key):
                    raise
            else:
                if status != 429:
                    return self._answer(status, reply_headers, content, as_csv)
                wait = reply_headers.get("Retry-After", "")  # a throttled request was not carried out
                pause_s = int(wait) if wait.isdecimal() else pause_s
            time.sleep(min(pause_s, MAX_PAUSE_S))
        return self._answer(*self._exchange(request), as_csv)

    def _exchange(self, request: urllib.request.Request) -> tuple[int, Message, bytes]:
        request.add_unredirected_header("Authorization", f"Bearer {self.credentials.token}")
        try:
            with self._opener.open(request, timeout=self.timeout_s) as reply:
                status, headers, content = reply.status, reply.headers, reply.read()
        except (OSError, HTTPException, UnicodeError) as error:
            cause = getattr(error, "reason", error)
            hint = TLS_HINTS.get(getattr(cause, "reason", ""), "")
            raise Unreachable(self._redacted(f"No answer from {self.url}: {cause}. {hint}".strip())) from None
        if status in GATEWAY_ERRORS:
            raise Unreachable(f"{self.url} is not available just now (HTTP {status}).")
        return status, headers, content

    def _answer(self, status: int, headers: Message, content: bytes, as_csv: bool) -> Any:
        if as_csv and status == 200 and headers.get_content_type() == "text/csv":
            return content.decode("utf-8-sig")
        if 300 <= status < 400:
            moved = f"{self.url} redirects to {headers['Location']}, and a token is never sent on."
            raise Unreachable(self._redacted(f"{moved} Use the server's own address."))
        text = content.decode(errors="replace")
        try:
            answer = json.loads(text if status < 300 else self._redacted(text))
        except ValueError:
            answer = None
        if status >= 500:
            raise Unreachable(f"{self.url} failed (HTTP {status}). Its log will say why.")
        if not isinstance(answer, dict) or ("detail" not in answer if status >= 400 else as_csv):
            raise Unreachable(f"{self.url} does not answer as Compute Tide does (HTTP {status}).")
        if status >= 400:
            raise BY_STATUS.get(status, Refused)(answer["detail"], answer)
        if self._clock_offset is None and headers["Date"]:
            self._clock_offset = parsedate_to_datetime(headers["Date"]) - datetime.now(timezone.utc)
        return answer

    def _redacted(self, text: str) -> str:
        """A proxy's error may quote the request."""
        return text.replace(self.credentials.token, "[token]")


def _without_none(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
