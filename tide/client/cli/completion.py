"""completion. The shell hands over what has been typed, and the parser says what may come next."""

from __future__ import annotations

import re
import shlex
from argparse import REMAINDER, SUPPRESS, Action, Namespace
from collections.abc import Callable, Iterable

from tide.client import Client, TideError
from tide.client.cli import output
from tide.client.cli.parser import Parser

TIMEOUT_S = 2
LATEST_TASKS = 200
# Where nothing is offered, both shells complete the names of files.
SCRIPTS = {
    "bash": """\
_tidectl() {
    local each
    COMPREPLY=()
    while IFS= read -r each; do COMPREPLY+=("$each"); done \\
        < <(tidectl completion bash --line="${COMP_LINE:0:COMP_POINT}" 2>/dev/null)
}
complete -o default -F _tidectl tidectl""",
    "zsh": """\
_tidectl() {
    local -a found
    found=(${(f)"$(tidectl completion zsh --line="${words[1,CURRENT-1]} $PREFIX" 2>/dev/null)"})
    compset -P 1 '--*='
    compadd -a found || _files
}
(( $+functions[compdef] )) || { autoload -Uz compinit && compinit }
compdef _tidectl tidectl""",
}


def _tasks(client: Client) -> Iterable[object]:
    tasks = client.tasks(states=(), limit=LATEST_TASKS, in_sweep=False)
    sweeps = client.sweeps(past=True, limit=LATEST_TASKS)
    return [task.name for task in tasks] + [sweep.name for sweep in sweeps]


# By an argument's `dest`, the names that the server has for it.
NAMES: dict[str, Callable[[Client], Iterable[object]]] = {
    "task": _tasks,
    "after": _tasks,
    "after_any": _tasks,
    "pool": lambda client: (pool.id for pool in client.pools()),
    "reservation": lambda client: (each.id for each in client.reservations()),
    "node": lambda client: (node.name for node in client.nodes()),
    "project": lambda client: client.me.projects,
}


def complete(given: Namespace) -> None:
    if given.line is None:
        print(SCRIPTS[given.shell])
        return
    for each in candidates(given.top, given.line):
        if given.shell == "bash":  # it quotes nothing, and takes a colon for the start of a word
            typed = given.line.rpartition(" ")[2]
            rest = each.split(":", typed.count(":"))[-1]
            print(re.sub(r"[^\w@%+=:,./-]", r"\\\g<0>", rest))
        else:
            print(each)


def candidates(top: Parser, line: str) -> list[str]:
    """For the line's last word. After `--option=`, they are for the value alone."""
    try:
        *before, word = shlex.split(f"{line}x")[1:]  # the letter makes a word of an empty end
    except ValueError:  # inside quotes, or still on the program's name
        return []
    word = word[:-1]
    if word.startswith("--") and "=" in word:
        flag, _, word = word.partition("=")
        before.append(flag)
    offered = {str(each) for each in _offers(top, before, is_flag=word.startswith("-"))}
    return sorted(each for each in offered if each.startswith(word) and each == output.plain(each))


def _offers(parser: Parser, before: list[str], *, is_flag: bool) -> Iterable[object]:
    shown = [each for each in parser.arguments if each.help != SUPPRESS]
    flags = {flag: each for each in shown for flag in each.option_strings}
    positionals = [each for each in shown if not each.option_strings]
    awaiting = None
    for position, word in enumerate(before):
        if awaiting:
            awaiting = None
        elif word.startswith("-") and word != "--":
            awaiting = flags[word] if word in flags and flags[word].nargs != 0 else None
        elif word in parser.commands:
            return _offers(parser.commands[word], before[position + 1 :], is_flag=is_flag)
        elif word == "--" or not positionals or positionals[0].nargs == REMAINDER:
            return ()
        elif positionals[0].nargs not in ("*", "+"):
            del positionals[0]
    if awaiting:
        return _values(awaiting)
    if is_flag:
        return flags
    return parser.commands or (_values(positionals[0]) if positionals else flags)


def _values(argument: Action) -> Iterable[object]:
    if argument.dest not in NAMES:
        return argument.choices or ()
    try:
        return list(NAMES[argument.dest](Client(timeout_s=TIMEOUT_S, retries=0)))
    except TideError:
        return ()
