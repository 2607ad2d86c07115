"""Labels, taints and tolerations, with the syntax and meaning that Kubernetes gives them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from hardware.phrases import Phrase

NAME = re.compile(r"[A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?")
PREFIX = re.compile(r"[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*")
NAME_RULE = Phrase(
    "1 to 63 ASCII letters, digits, '-', '_' or '.', starting and ending with a letter or digit"
)


class Effect(StrEnum):
    NO_SCHEDULE = "NoSchedule"
    PREFER_NO_SCHEDULE = "PreferNoSchedule"
    NO_EXECUTE = "NoExecute"


def check_label(key: str, value: str) -> None:
    """Raise ValueError, naming the part at fault. Taints follow the same rules."""
    prefix, slash, name = key.rpartition("/")
    if slash and (len(prefix) > 253 or not PREFIX.fullmatch(prefix)):
        raise ValueError(
            Phrase(
                "The prefix of {key} must be a lower-case DNS name of at most 253 characters.", key=repr(key)
            )
        )
    if not NAME.fullmatch(name):
        raise ValueError(Phrase("The key {key} must be {rule}.", key=repr(key), rule=NAME_RULE))
    if value and not NAME.fullmatch(value):
        raise ValueError(
            Phrase("The value {value} must be empty, or {rule}.", value=repr(value), rule=NAME_RULE)
        )


def parse_label(text: str) -> tuple[str, str]:
    """Read `key=value` or `key`."""
    key, _, value = text.partition("=")
    check_label(key, value)
    return key, value


def parse_effect(text: str) -> Effect:
    try:
        return Effect(text)
    except ValueError:
        raise ValueError(
            Phrase("The effect {value} must be one of {effects}.", value=repr(text), effects=list(Effect))
        ) from None


@dataclass(frozen=True, slots=True)
class Taint:
    key: str
    value: str
    effect: Effect

    @classmethod
    def parse(cls, text: str) -> "Taint":
        """Read `key=value:Effect` or `key:Effect`."""
        label, colon, effect = text.rpartition(":")
        if not colon:
            raise ValueError(
                Phrase("The taint {value} needs an effect, as in 'key=value:NoSchedule'.", value=repr(text))
            )
        return cls(*parse_label(label), parse_effect(effect))

    def __str__(self) -> str:
        return f"{self.key}={self.value}:{self.effect}" if self.value else f"{self.key}:{self.effect}"


@dataclass(frozen=True, slots=True)
class Toleration:
    """No value is Kubernetes' `Exists`; an empty key or no effect matches any."""

    key: str = ""
    value: str | None = None
    effect: Effect | None = None

    @classmethod
    def parse(cls, text: str) -> "Toleration":
        """Read `key=value` (Equal), `key` (Exists) or `*` (any key), each with an optional `:Effect`."""
        label, colon, effect_text = text.partition(":")
        effect = parse_effect(effect_text) if colon else None
        if label == "*":
            return cls(effect=effect)
        key, value = parse_label(label)
        return cls(key, value if "=" in label else None, effect)

    def matches(self, taint: Taint) -> bool:
        return (
            self.effect in (None, taint.effect)
            and self.key in ("", taint.key)
            and self.value in (None, taint.value)
        )

    def __str__(self) -> str:
        label = (self.key or "*") if self.value is None else f"{self.key}={self.value}"
        return f"{label}:{self.effect}" if self.effect else label


def untolerated(taints: Iterable[Taint], tolerations: tuple[Toleration, ...]) -> list[Taint]:
    return [taint for taint in taints if not any(each.matches(taint) for each in tolerations)]


def barring(taints: Iterable[Taint], tolerations: tuple[Toleration, ...]) -> list[Taint]:
    """The taints that keep this work off a node. PreferNoSchedule only makes it a last choice."""
    return [t for t in untolerated(taints, tolerations) if t.effect is not Effect.PREFER_NO_SCHEDULE]
