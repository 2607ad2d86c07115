"""How Slurm writes fields, host lists and generic resources. Each function raises ValueError."""

import re

from hardware.errors import quoted
from hardware.importers import host_ranges
from hardware.phrases import Phrase

Fields = dict[str, str]  # by lower-case name, without those that Slurm shows as unset

FIELD = re.compile(r'(?<!\S)(\w+)=(?:"([^"\n]*)"|(\S*))')
UNSET = frozenset({"", "(null)", "N/A", "n/a", "None"})
HOST_RANGE = re.compile(r"(?:[^,\[]|\[[^\]]*\]?)+")  # up to a comma that is not in brackets
BRACKETED = re.compile(r"\([^()]*\)")  # the sockets of `gpu:4(S:0-1)`
LENGTH = re.compile(r"(?:(?:(\d{1,9})-)?(\d{1,9}):)?(\d{1,9}):(\d\d)(?:\.\d+)?")
# A node has `gpu:a100:4`. A job has `gres:gpu:a100:4`, later `gres/gpu:a100:4`, or else `gres/gpu:a100=4`.
GPUS = re.compile(r"(?:gres[:/])?gpu(?::(?!\d+$)([^:=]*))?(?::no_consume)?(?:[:=](\d{1,9}))?", re.IGNORECASE)


def fields(text: str) -> Fields:
    """The first of each name counts, since free text such as a node's Reason comes last."""
    found = {name.lower(): in_quotes or plain for name, in_quotes, plain in reversed(FIELD.findall(text))}
    return {name: value for name, value in found.items() if value not in UNSET}


def records(text: str, first: str) -> list[Fields]:
    """What `scontrol show` prints, with or without --oneliner. Each record begins with the field `first`."""
    return [fields(each) for each in re.split(rf"^[ \t]*(?={first}=)", text, flags=re.MULTILINE)[1:]]


def items(text: str) -> list[str]:
    return [each for each in text.split(",") if each not in UNSET]


def hosts(text: str) -> list[str]:
    """The names in `gpu[01-04,07],login`."""
    names: list[str] = []
    for part in HOST_RANGE.findall(text):
        if "[" in part:
            names += host_ranges.expand(part, host_ranges.MAX_HOSTS - len(names))
        elif part not in UNSET:
            names.append(part)
    if any("[" in name or "]" in name for name in names):
        raise ValueError(Phrase("{value} is not a list of hosts, such as gpu[01-04,07].", value=quoted(text)))
    return names


def gpus(text: str) -> list[tuple[str, int]]:
    """Each type, which may be empty, with its count. Other resources, such as shards, are left out."""
    found = (GPUS.fullmatch(each) for each in BRACKETED.sub("", text).split(","))
    return [
        ("" if (each[1] or "") in ("", "no_consume") else each[1], int(each[2] or 1))
        for each in found
        if each
    ]


def gpu_count(text: str) -> int:
    """A list of TRES gives the total without a type, and then the same GPUs again by type."""
    found = gpus(text)
    return sum(count for kind, count in found if not kind) or sum(count for _, count in found)


def number(record: Fields, name: str) -> int | None:
    """sinfo puts a + after the least of several values."""
    if name not in record:
        return None
    if not re.fullmatch(r"[0-9]{1,12}\+?", record[name]):
        raise ValueError(
            Phrase("{value} is not a number, as {name} must be.", value=quoted(record[name]), name=name)
        )
    return int(record[name].rstrip("+"))


def length_s(text: str) -> int | None:
    """Of `[days-][hours:]minutes:seconds`. None for a limit that is not there."""
    if text.upper() in ("UNLIMITED", "INFINITE"):
        return None
    if not (found := LENGTH.fullmatch(text)):
        raise ValueError(Phrase("{value} is not a length of time, such as 1-12:00:00.", value=quoted(text)))
    days, hours, minutes, seconds = (int(each or 0) for each in found.groups())
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds
