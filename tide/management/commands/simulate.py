import re
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

from django.core.management import CommandError
from django.db import DatabaseError

from scheduling.replay.comparison import COPIES, Comparison, compare
from scheduling.replay.learning import starts_of
from scheduling.replay.placements import placements_csv
from scheduling.replay.scenario import Scenario
from scheduling.replay.simulation import simulate
from scheduling.replay.sources import read_source
from scheduling.replay.submissions import runnable
from scheduling.replay.variants import PARAMETERS, TERMS, BadChange, Change, changed
from scheduling.services.queue import history
from tide.management.base import TideCommand
from tide.pages.tasks.comparisons import self_contained

MORE = re.compile(r"([-+]?\d{1,6})(?:[x×]([1-9]\d{0,3}))?(?:@(.+))?")
SETTING = re.compile(r"(.+)=(\d{1,6}(?:\.\d+)?|none)")


def more(kind: str) -> Callable[[str], Change]:
    def parse(text: str) -> Change:
        if not (found := MORE.fullmatch(text)):
            raise ArgumentTypeError("write a number, then perhaps a node's GPUs and a pool, as in 2x8@main")
        return Change(kind, found[3] or "", int(found[1]), int(found[2] or 0))

    return parse


def setting(kind: str) -> Callable[[str], Change]:
    def parse(text: str) -> Change:
        if not (found := SETTING.fullmatch(text)):
            raise ArgumentTypeError("write a name, = and a number")
        return Change(kind, found[1], None if found[2] == "none" else float(found[2]))

    return parse


class Command(TideCommand):
    help = "Replay a history through the scheduler on a virtual clock, and print what came of it."
    prepares_database = False  # only --history reads it
    shown_percent = 0

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("scenario", type=Path, nargs="?", help="a folder of CSV files, sacct's output or an SWF file")
        add("--history", type=int, metavar="DAYS", help="replay this installation's last days instead")
        add("--nodes", default="", help="for sacct or SWF: such as 16x8, or a file that lists the nodes")
        add("--carbon", type=Path, metavar="FILE", help="for sacct or SWF: the grid's intensities")
        add("--by-user", action="store_true", help="for sacct or SWF: each user is a group")
        add("--out", type=Path, help="write every placement and estimate to this CSV file")
        add("--page", type=Path, help="write the comparison, with charts, to this HTML file")
        add("--copies", type=int, help=f"compare over this many jittered copies (default: {COPIES})")
        group = parser.add_argument_group("changes, which are compared with the history as it is")

        def change(flag: str, action: str = "append", **options: Any) -> None:
            group.add_argument(flag, dest="changes", action=action, **options)

        change("--add-nodes", type=more("nodes"), metavar="N[xGPUS][@POOL]", help="a negative N takes away")
        change("--add-gpus", type=more("gpus"), metavar="N[@POOL]")
        for kind in TERMS:
            change(f"--{kind}", type=setting(kind), metavar="GROUP=N")
        change("--policy", type=setting("policy"), metavar="NAME=HOURS", help=", ".join(PARAMETERS))
        change("--defer", "append_const", const=Change("defer", "", 1), help="make every task deferrable")
        change("--no-defer", "append_const", const=Change("defer", "", 0))
        change("--versus", "append_const", const=None, help="begin another variant")

    def handle(self, out: Path | None, page: Path | None, copies: int | None, **options: Any) -> None:
        for flag, file in (("--out", out), ("--page", page)):
            if file and (file.is_dir() or not file.parent.is_dir()):
                raise CommandError(f"{flag} must name a file in a folder that exists, and {file} does not.")
        variants = [list(run) for is_change, run in groupby(options["changes"] or (), bool) if is_change]
        if out and (len(variants) > 1 or page or copies is not None):
            raise CommandError("--out writes one replay, so it cannot go with --versus, --page or --copies.")
        try:
            scenario = self.read(**options)
            if page or copies is not None or (variants and not out):
                count = COPIES if copies is None else copies
                self.show_comparison(compare(scenario, variants, count, self.show_progress), page)
            else:
                is_folder = options["scenario"] and options["scenario"].is_dir()
                self.replay(changed(scenario, *variants or [[]]), out, strictly=is_folder and not variants)
        except BadChange as error:
            raise CommandError(error) from None

    def read(
        self, scenario: Path | None, nodes: str, carbon: Path | None, by_user: bool, **options: Any
    ) -> Scenario:
        if (scenario is None) == ((days := options["history"]) is None):
            raise CommandError("Name a folder or a file to replay, or else give --history DAYS.")
        if (not scenario or scenario.is_dir()) and (nodes or carbon or by_user):
            raise CommandError("--nodes, --carbon and --by-user are only for sacct's output and SWF files.")
        if scenario:
            return read_source(scenario, nodes, carbon, by_user=by_user)
        if not 1 <= days <= history.MAX_DAYS:
            raise CommandError(f"--history must be from 1 to {history.MAX_DAYS} days.")
        try:
            return history.scenario(days)
        except DatabaseError as error:
            raise CommandError(f"The installation's database cannot be read: {error}") from None

    def replay(self, scenario: Scenario, out: Path | None, *, strictly: bool) -> None:
        """A task that could never run is a fault in a folder that someone wrote, but not in a real log."""
        kept, cause = runnable(scenario)
        if cause and not strictly:
            note = f"Tasks that could never run are left out: {len(scenario.tasks) - len(kept.tasks):,}."
            scenario = replace(kept, notes=[*scenario.notes, note, *cause])
        self.warn(scenario.notes)
        placements, summary = simulate(scenario, self.show_progress, starts_of if out else None)
        self.show_table([list(line) for line in summary])
        if out:
            self.save(placements_csv(placements), out)
            self.stdout.write(f"Wrote {len(placements):,} placements to {out}.")

    def show_comparison(self, comparison: Comparison, page: Path | None) -> None:
        self.warn(comparison.notes)
        lines = [["", *comparison.names]]
        for label, cells in comparison.rows():
            lines.append([label, *(cell.mean + f" ({cell.change})" * bool(cell.change) for cell in cells)])
            if any(cell.spread for cell in cells):
                lines.append([f"  over {comparison.copies} copies", *(cell.spread for cell in cells)])
        self.show_table(lines)
        if page:
            self.save(self_contained(comparison), page)
            self.stdout.write(f"Wrote {page}.")

    def warn(self, notes: list[str]) -> None:
        for note in notes:
            self.stderr.write(note, self.style.WARNING)

    def show_table(self, lines: list[list[str]]) -> None:
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        for line in lines:
            self.stdout.write("  ".join(map(str.ljust, line, widths)).rstrip())

    def show_progress(self, done: int, total: int) -> None:
        """One line that is rewritten on a terminal; elsewhere, a line for every tenth."""
        percent = 100 * done // total
        if percent <= self.shown_percent:
            return
        terminal = self.stderr.isatty()
        if terminal or percent // 10 > self.shown_percent // 10:
            ending = "\r" if terminal and done < total else "\n"
            self.stderr.write(f"Replaying: {percent}% ({done:,} of {total:,})", str, ending)
        self.shown_percent = percent

    def save(self, text: str, out: Path) -> None:
        try:
            out.write_text(text, encoding="utf-8", newline="")
        except OSError as error:
            raise CommandError(f"{out} cannot be written: {error.strerror}.") from None
