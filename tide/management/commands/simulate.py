from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from hardware.errors import BadFile
from scheduling.replay.learning import starts_of
from scheduling.replay.placements import placements_csv
from scheduling.replay.scenario import read_scenario
from scheduling.replay.simulation import simulate


class Command(BaseCommand):
    help = "Replay a scenario through the scheduler on a virtual clock, and print what came of it."
    requires_system_checks = []
    shown_percent = 0

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("scenario", type=Path, help="a folder of CSV files; see docs/simulate.md")
        parser.add_argument("--out", type=Path, help="write every placement and estimate to this CSV file")

    def handle(self, *args: Any, scenario: Path, out: Path | None, **options: Any) -> None:
        if out and (out.is_dir() or not out.parent.is_dir()):
            raise CommandError(f"--out must name a file in a folder that exists, and {out} does not.")
        try:
            read = read_scenario(scenario)
            for note in read.notes:
                self.stderr.write(note, self.style.WARNING)
            placements, summary = simulate(read, self.show_progress, starts_of if out else None)
        except BadFile as error:
            raise CommandError(error) from None
        width = max(len(label) for label, _ in summary)
        for label, figure in summary:
            self.stdout.write(f"{label:<{width}}  {figure}")
        if out:
            self.save(placements_csv(placements), out)
            self.stdout.write(f"Wrote {len(placements):,} placements to {out}.")

    def show_progress(self, done: int, total: int) -> None:
        """One line that is rewritten on a terminal; elsewhere, a line for every tenth."""
        percent = 100 * done // total
        if percent == self.shown_percent:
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
