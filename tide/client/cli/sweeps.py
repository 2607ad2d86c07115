"""Sweeps and chains: their options of `run`, a sweep's command, and how a sweep is shown."""

from __future__ import annotations

import codecs
import re
import shlex
import sys
import textwrap
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

from tide.client import Client, Sweep, Task, TideError
from tide.client.cli import output
from tide.client.cli.values import positive

MAX_FILE_BYTES = 1_000_000  # about what the server takes in one request
LISTED_FAILURES = 20
SHOWN_COMMAND_LENGTH = 200  # a script is sent whole
EACH_LINE_IS_A_COMMAND = 'eval "$TIDE_ITEM"'
INDEX = r"\$TIDE_INDEX\b|\$\{TIDE_INDEX\}"
QUOTED_OR_PLACE = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|\{\}""")
ITEM_WITHIN = {"'": """'"$TIDE_ITEM"'""", '"': "${TIDE_ITEM}", "{": '"$TIDE_ITEM"'}  # by first character


def add_options(run: ArgumentParser) -> None:
    group = run.add_argument_group("sweeps and chains")
    either = group.add_mutually_exclusive_group().add_argument
    either("--array", metavar="1-50%8", help="a run for each $TIDE_INDEX; here at most 8 at once")
    either(
        "--each",
        metavar="FILE",
        help="a run for each line, which is $TIDE_ITEM and replaces {}; with no command, the line is run",
    )
    group.add_argument("--max-running", type=positive, metavar="N", help="of a sweep's runs at once")
    for flag, ending in (("--after", "has succeeded"), ("--after-any", "has ended")):
        group.add_argument(
            flag, action="extend", type=_names, metavar="NAME", help=f"wait until it {ending}; repeatable"
        )


def _names(text: str) -> list[str]:
    return text.split(",")


def lines(path: str, *, are_commands: bool) -> list[str]:
    """A file's lines, or those of stdin for `-`. Among commands, a comment counts as a blank line."""
    try:
        with sys.stdin.buffer if path == "-" else Path(path).open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise TideError(f"{path} has more than {MAX_FILE_BYTES:,} bytes. Split it.")
        is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # as PowerShell writes
        text = data.decode("utf-16" if is_wide else "utf-8-sig")
    except OSError as error:
        raise TideError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeError:
        raise TideError(f"{path} is not text in UTF-8. Save it as that.") from None
    found = re.split(r"\r\n?|\n", text.rstrip())
    return ["" if are_commands and line.lstrip().startswith("#") else line for line in found]


def command(words: Sequence[str], *, has_items: bool) -> str:
    """A sweep's command as a line of shell. An item reaches it as a variable, so it never becomes code."""
    if not words:
        return EACH_LINE_IS_A_COMMAND
    has_places = has_items and not any("TIDE_ITEM" in word for word in words)
    if len(words) == 1:
        return QUOTED_OR_PLACE.sub(_with_item, words[0]) if has_places and "\n" not in words[0] else words[0]
    marks = re.compile(rf"({INDEX}|\{{\}})" if has_places else f"({INDEX})")
    return " ".join(_word(marks.split(word)) for word in words)


def _with_item(found: re.Match[str]) -> str:
    """The item stays one word, whichever quotes the user put around its placeholder."""
    return found[0].replace("{}", ITEM_WITHIN.get(found[0][0], "{}"))


def _word(parts: Sequence[str]) -> str:
    """One word of shell, from parts in which text and placeholders alternate."""
    variables = ['"$TIDE_ITEM"' if mark == "{}" else '"$TIDE_INDEX"' for mark in parts[1::2]]
    texts = [shlex.quote(text) if text else "" for text in parts[::2]]
    return "".join(text + variable for text, variable in zip(texts, [*variables, ""])) or "''"


def submitted(client: Client, first: Task, given: Namespace, where: str) -> int:
    """Say that a sweep was submitted, and with --wait follow its progress."""
    sweep = client.sweep(first.raw["sweep"])
    said = f"Sweep {sweep.name} ({output.counted(sweep.runs['total'], 'run')}) was submitted to {where}"
    if not given.wait:
        output.result(given, sweep, f"{said} Follow it with: tidectl show {sweep.name}")
        return 0
    output.say(said)
    try:
        for seen in client.watch_sweep(sweep):
            if seen.summary != sweep.summary or seen.state == "pending":
                output.say(f"{seen.summary} {seen.reason if seen.state == 'pending' else ''}".strip())
            sweep = seen
    except KeyboardInterrupt:
        output.say(f"Sweep {sweep.name} goes on. Stop it with: tidectl stop {sweep.name}")
        raise
    output.say(f"Sweep {sweep.name} {sweep.state}. {sweep.reason}".strip())
    output.result(given, sweep)
    return 0 if sweep.state == "finished" else 1


def show(client: Client, sweep: Sweep) -> None:
    output.show(f"Sweep {sweep.name} (sweep/{sweep.id}) of {sweep.owner} in {sweep.project}: {sweep.state}")
    output.show(f"{sweep.summary} {sweep.reason}".strip())
    if sweep.likely_start:
        output.show(f"Its next run is expected to start at {output.when(sweep.likely_start)}.")
    first = client.task(sweep.raw["first_run"]).raw
    folder = f" in {first['directory']}" if first["directory"] else ""
    for command_line in filter(None, (role["command"] for role in first["roles"])):
        output.show(f"Each run{folder}: {textwrap.shorten(command_line, SHOWN_COMMAND_LENGTH)}")
    output.show(f"{client.url}/tasks/sweeps/{sweep.id}/")
    if failed := client.runs(sweep, states=["failed"]):
        output.show()
        rows = ((run.name, run.raw["item"], run.reason) for run in failed[:LISTED_FAILURES])
        output.table(("Failed", "Line", "Reason"), rows)
        if len(failed) > LISTED_FAILURES:
            output.show(f"and {len(failed) - LISTED_FAILURES:,} more")
        output.show(f"Read one with: tidectl logs {failed[0].name}")
        output.show(f"Run them again with: tidectl retry {sweep.name} --failed")
