"""Notices by webhook: one POST each, in the receiver's format and signed in the Standard Webhooks way."""

import base64
import hmac
import json
from datetime import timedelta
from itertools import islice

import requests
from django.utils import timezone

from hardware.phrases import Phrase
from scheduling.models import Delivery, Webhook
from scheduling.models.notice import SECRET_PREFIX
from scheduling.services.notifications import rendering
from scheduling.services.notifications.errors import Refused, Unavailable
from scheduling.services.notifications.formats import FORMATS

TIMEOUT_S = 10
MAX_WAIT_S = 3600
REPLY_CHUNK_BYTES, MAX_REPLY_CHUNKS = 512, 16


def send(webhook: Webhook, delivery: Delivery) -> None:
    compose, check_reply = FORMATS[webhook.format]
    post = compose(rendering.write([delivery.event], None)[0], webhook)
    body = json.dumps(post.body).encode()
    headers = {"Content-Type": "application/json", **_signed(webhook, f"evt_{delivery.event_id}", body)}
    try:
        # A redirect could lead anywhere, so it is not followed. A reply could be endless, so little is read.
        with requests.post(
            webhook.url,
            body,
            params=post.query,
            headers=headers,
            timeout=TIMEOUT_S,
            allow_redirects=False,
            stream=True,
        ) as reply:
            _check(reply)
            if check_reply:
                check_reply(b"".join(islice(reply.iter_content(REPLY_CHUNK_BYTES), MAX_REPLY_CHUNKS)))
    except requests.Timeout:
        raise Unavailable(
            Phrase("The receiver did not answer within {number} seconds.", number=TIMEOUT_S)
        ) from None
    except requests.exceptions.SSLError:
        raise Unavailable(Phrase("The receiver's TLS certificate could not be verified.")) from None
    except (requests.RequestException, ValueError):
        raise Unavailable(Phrase("The receiver could not be reached.")) from None


def _check(reply: requests.Response) -> None:
    status = reply.status_code
    if status == 429:
        asked = reply.headers.get("Retry-After", "")[:9]
        wait = timedelta(seconds=min(max(int(asked), 1), MAX_WAIT_S)) if asked.isdecimal() else None
        raise Unavailable(
            Phrase("The receiver asks for fewer messages (HTTP {number}).", number=status), wait
        )
    if status in (400, 413, 422):
        raise Refused(Phrase("The receiver refused the message (HTTP {number}).", number=status))
    if 300 <= status < 400:
        raise Unavailable(
            Phrase("The receiver redirects (HTTP {number}). Enter its final address.", number=status)
        )
    if status >= 400:
        raise Unavailable(Phrase("The receiver answered with HTTP {number}.", number=status))


def _signed(webhook: Webhook, message_id: str, body: bytes) -> dict[str, str]:
    stamp = str(int(timezone.now().timestamp()))
    key = base64.b64decode(webhook.secret.removeprefix(SECRET_PREFIX))
    signature = hmac.digest(key, f"{message_id}.{stamp}.".encode() + body, "sha256")
    return {
        "Webhook-Id": message_id,
        "Webhook-Timestamp": stamp,
        "Webhook-Signature": f"v1,{base64.b64encode(signature).decode()}",
    }
