"""Scripts for `tidectl run`, which carry their options in `#TIDE` or `#SBATCH` lines."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from argparse import ArgumentTypeError, Namespace
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tide.client.cli import output, run_options, sbatch
from tide.client.cli.parser import InnerParser

# For each mark, a function that turns its lines' words into options of `run`. #TIDE overrides #SBATCH.
DIALECTS: dict[str, Callable[[list[str]], list[str]]] = {"#SBATCH": sbatch.translate, "#TIDE": list}
SHELLS = ("sh", "bash", "dash", "ksh", "zsh")
MAX_BYTES = 2**20
MERGED = ("env", "label", "sbatch")  # the command line adds to these, and replaces any other option
BEFORE_COMMENT = re.compile(r"""(?:\\.|'[^']*'|"(?:\\.|[^"\\])*"|\s(?!#)|\S)*""")


@dataclass(frozen=True)
class Script:
    name: str  # as it was typed
    text: str

    def directives(self) -> list[tuple[int, str, str]]:
        """For each directive: its line's number, its mark and the rest of the line."""
        pattern = re.compile(rf"\s*({'|'.join(DIALECTS)})(\s.*|$)")
        lines = enumerate(map(pattern.match, self.text.split("\n")), start=1)
        return [(number, found[1], found[2]) for number, found in lines if found]

    def first_command(self) -> int:
        """The number of the first line with a command. Directives count only above it."""
        lines = [line.strip() for line in self.text.split("\n")]
        return next((n for n, line in enumerate(lines, 1) if line and line[0] != "#"), len(lines) + 1)

    def launcher(self) -> list[str]:
        """The words before its arguments. A shell script is sent whole, so it runs as it was submitted."""
        first = self.text.partition("\n")[0]
        interpreter = (first[2:].split() if first.startswith("#!") else []) or ["bash"]
        if any(Path(word).name in SHELLS for word in interpreter):
            return [*interpreter, "-c", self.text, self.name]
        return [*interpreter, str(Path(self.name).absolute())]


def find(word: str) -> Script | None:
    """The script that a command's first word names. None leaves the word to the task's shell."""
    try:
        if not Path(word).is_file():
            return None
        with Path(word).open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError:
        return None
    if len(data) > MAX_BYTES or b"\0" in data:
        return None
    script = Script(word, data.decode("utf-8-sig", "replace").replace("\r\n", "\n"))
    if shutil.which(word):  # the shell would run it, or a program of the same name
        return script if os.sep in word and script.directives() else None
    return script if script.directives() or script.text.startswith("#!") else None


def apply(script: Script, given: Namespace) -> None:
    """Fill in `given` with the script's options, except where the command line has its own."""
    parser = InnerParser()
    run_options.add_to(parser)
    written = _read(script, parser, given.misuse)
    typed = _named(parser, given.typed[given.typed.index("run") + 1 :], strict=False)
    for rivals in parser.exclusive:
        names = {each.dest for each in rivals}
        if names & typed.keys():
            written = {name: value for name, value in written.items() if name not in names}
    for name, value in written.items():
        if name in MERGED:
            setattr(given, name, value + typed.get(name, []))
        elif name not in typed:
            setattr(given, name, value)


def _read(script: Script, parser: InnerParser, misuse: Callable[[str], None]) -> dict[str, Any]:
    written: dict[str, list[str]] = {mark: [] for mark in DIALECTS}
    options: dict[str, Any] = {}
    end = script.first_command()
    for number, mark, rest in script.directives():
        place = f"{script.name}, line {number}"
        if number > end:
            output.warn(f"{place}: this {mark} is ignored, since a command comes before it.")
            continue
        try:
            written[mark] += shlex.split(BEFORE_COMMENT.findall(rest)[0])
            words = [word for each, its in written.items() if its for word in DIALECTS[each](its)]
            options = _named(parser, words, strict=True)  # with the lines above, which it may contradict
            if stray := options.pop("words", None):
                raise ArgumentTypeError(f"{stray[0]!r} is not an option")
        except (ArgumentTypeError, ValueError) as error:
            misuse(output.plain(f"{place}: {error}"))
    return options


def _named(parser: InnerParser, words: Sequence[str], *, strict: bool) -> dict[str, Any]:
    """Only the options that the words name: argparse sets no default where there is a value already."""
    found = Namespace(**{each.dest: None for each in parser.arguments})
    (parser.parse_args if strict else parser.parse_known_args)(words, found)
    return {name: value for name, value in vars(found).items() if value is not None}
