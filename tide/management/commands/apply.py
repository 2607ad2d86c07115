from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from hardware.tables import read_file
from tide.client.cli.output import counted
from tide.configuration.changes import apply
from tide.management.base import TideCommand


class Command(TideCommand):
    help = (
        "Apply a file like the one that `export_config` prints, all or nothing. What it omits is left alone."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("-f", "--file", type=Path, required=True)
        parser.add_argument("--dry-run", action="store_true", help="show the changes, and make none")
        parser.add_argument(
            "--confirm-evictions",
            action="store_true",
            help="allow a new NoExecute taint on an enforced cluster",
        )

    def handle(self, file: Path, dry_run: bool, confirm_evictions: bool, **options: Any) -> None:
        outcome = apply(read_file(file), str(file), dry_run=dry_run, confirm_evictions=confirm_evictions)
        for text in (*outcome.changes, *outcome.remarks):
            self.stdout.write(text)
        changes = counted(len(outcome.changes), "change")
        done = f"Would make {changes}. Nothing was saved." if dry_run else f"Made {changes}."
        self.stdout.write(done if outcome.changes else "Nothing to change.")
