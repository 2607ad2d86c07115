"""What each kind of webhook receiver expects, and how it reports a failure inside an HTTP 200."""

import base64
import hmac
import html
import json
import re
from collections.abc import Callable
from datetime import timedelta
from typing import Any, NamedTuple

from django.utils import timezone

from hardware.phrases import Phrase
from scheduling.models import Webhook
from scheduling.services.notifications.errors import Refused, Unavailable
from scheduling.services.notifications.rendering import RenderedNotice

MENTION_OR_LINK = re.compile(r"(@|\](?=\())")
ZERO_WIDTH_SPACE = "\u200b"
MARKUP = re.compile(
    r"""[<>@*`~#$|\[\]]
    | (?<![^\W_])_ | _(?![^\W_])  # inside a word, an underscore is not emphasis
    | &(?=\#?\w+;)                # an entity
    | :(?=[a-z+-][\w+-]*:)        # an emoji's name
    """,
    re.VERBOSE,
)
FULL_WIDTH_OFFSET = ord("\N{FULLWIDTH COMMERCIAL AT}") - ord("@")
KEYWORD = "Compute Tide"  # Feishu and DingTalk bots can be set to accept only messages with a keyword
DINGTALK_PENALTY = timedelta(minutes=10)  # for more than 20 messages in a minute


class Post(NamedTuple):
    body: dict[str, Any]
    query: dict[str, str] | None = None


class Format(NamedTuple):
    compose: Callable[[RenderedNotice, Webhook], Post]
    check_reply: Callable[[bytes], None] | None = None


def _json(rendered: RenderedNotice, webhook: Webhook) -> Post:
    event = rendered.event
    text = html.escape("\n".join(_lines(rendered)), quote=False)
    return Post(
        {
            "text": MENTION_OR_LINK.sub(rf"\1{ZERO_WIDTH_SPACE}", text),
            "mrkdwn": False,
            "type": event.kind,
            "timestamp": event.at.isoformat(),
            "data": {
                "title": rendered.title,
                "message": rendered.message,
                "actor": event.actor and event.actor.username,
                "project": event.project and event.project.name,
                "pool": event.pool_id,
                "reservation": event.reservation_id,
                "task": event.task_id,
                "node": event.node_id,
                "url": rendered.url or None,
            },
        }
    )


def _chat(rendered: RenderedNotice, webhook: Webhook) -> Post:
    return Post({"text": _chat_text(rendered)})


def _feishu(rendered: RenderedNotice, webhook: Webhook) -> Post:
    body = {"msg_type": "text", "content": {"text": f"{KEYWORD} · {_chat_text(rendered)}"}}
    if webhook.bot_secret:
        seconds = str(int(timezone.now().timestamp()))
        body |= {"timestamp": seconds, "sign": _sign(key=f"{seconds}\n{webhook.bot_secret}", message="")}
    return Post(body)


def _dingtalk(rendered: RenderedNotice, webhook: Webhook) -> Post:
    body = {"msgtype": "text", "text": {"content": f"{KEYWORD} · {_chat_text(rendered)}"}}
    if not webhook.bot_secret:
        return Post(body)
    milliseconds = str(int(timezone.now().timestamp() * 1000))
    signature = _sign(key=webhook.bot_secret, message=f"{milliseconds}\n{webhook.bot_secret}")
    return Post(body, {"timestamp": milliseconds, "sign": signature})


def _teams(rendered: RenderedNotice, webhook: Webhook) -> Post:
    """An Adaptive Card of text runs, which unlike text blocks are not read as Markdown."""
    runs = [{"type": "TextRun", "text": line} for line in _lines(rendered) if line != rendered.url]
    runs[0]["weight"] = "Bolder"
    card = {
        "type": "AdaptiveCard",
        "version": "1.2",
        "body": [{"type": "RichTextBlock", "inlines": [run]} for run in runs],
        "actions": [{"type": "Action.OpenUrl", "title": "Open", "url": rendered.url}] if rendered.url else [],
    }
    attachment = {
        "contentType": "application/vnd.microsoft.card.adaptive",
        "contentUrl": None,
        "content": card,
    }
    return Post({"type": "message", "attachments": [attachment]})


def _lines(rendered: RenderedNotice) -> list[str]:
    return [rendered.title, *rendered.lines(timezone.get_default_timezone())]


def _chat_text(rendered: RenderedNotice) -> str:
    """The services share no way of escaping, so markup characters become their full-width look-alikes."""
    return "\n".join(
        line if line == rendered.url else MARKUP.sub(_full_width, line) for line in _lines(rendered)
    )


def _full_width(found: re.Match[str]) -> str:
    return chr(ord(found[0]) + FULL_WIDTH_OFFSET)


def _sign(*, key: str, message: str) -> str:
    return base64.b64encode(hmac.digest(key.encode(), message.encode(), "sha256")).decode()


def _check_feishu(reply: bytes) -> None:
    unreadable = Phrase("The answer is not one of Feishu's. Check the address and the format.")
    match code := _error_code(reply, "code", unreadable):
        case 0:
            return
        case 9499:
            raise Refused(Phrase("Feishu refused the message (code {number}).", number=code))
        case 11232:
            raise Unavailable(Phrase("Feishu asks for fewer messages (code {number}).", number=code))
        case 19021 | 19022 | 19024:
            raise Unavailable(
                Phrase(
                    "Check the bot's secret, allowed addresses and keyword (Feishu code {number}).",
                    number=code,
                )
            )
        case _:
            raise Unavailable(Phrase("Feishu answered with error code {number}.", number=code))


def _check_dingtalk(reply: bytes) -> None:
    unreadable = Phrase("The answer is not one of DingTalk's. Check the address and the format.")
    match code := _error_code(reply, "errcode", unreadable):
        case 0:
            return
        case 430101 | 430102 | 430103 | 430104:
            raise Refused(Phrase("DingTalk refused the message's content (code {number}).", number=code))
        case 410100 | 130101:
            raise Unavailable(
                Phrase("DingTalk asks for fewer messages (code {number}).", number=code), DINGTALK_PENALTY
            )
        case 310000:
            raise Unavailable(
                Phrase(
                    "Check the bot's secret, allowed addresses and keyword (DingTalk code {number}).",
                    number=code,
                )
            )
        case _:
            raise Unavailable(Phrase("DingTalk answered with error code {number}.", number=code))


def _error_code(reply: bytes, member: str, unreadable: str) -> int:
    try:
        return int(str(json.loads(reply)[member])[:9])
    except (ValueError, LookupError, TypeError):
        raise Unavailable(unreadable) from None


def _check_teams(reply: bytes) -> None:
    """A workflow answers 202 with no body. The older connectors report a failure as a sentence in a 200."""
    if found := re.search(rb"returned HTTP error (\d{3})", reply):
        error = Refused if found[1] in (b"400", b"413") else Unavailable
        raise error(Phrase("Teams did not take the message (HTTP {number}).", number=found[1].decode()))


FORMATS: dict[str, Format] = {
    Webhook.Format.JSON: Format(_json),
    Webhook.Format.CHAT: Format(_chat),
    Webhook.Format.FEISHU: Format(_feishu, _check_feishu),
    Webhook.Format.DINGTALK: Format(_dingtalk, _check_dingtalk),
    Webhook.Format.TEAMS: Format(_teams, _check_teams),
}
