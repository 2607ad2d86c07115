from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import CommandError
from django.db import OperationalError

from tide import backups
from tide.management.base import TideCommand
from tide.management.options import add_key_options, old_key_from


class Command(TideCommand):
    help = "Load a backup, from either kind of database, into this installation."
    prepares_database = False  # it must first be migrated only as far as the backup

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument("--replace", action="store_true", help="discard what this installation holds")
        add_key_options(parser)

    def handle(self, file: Path, replace: bool, **options: Any) -> None:
        try:
            restored = backups.restore(file, replace=replace, old_key=old_key_from(options))
        except OperationalError as error:
            raise CommandError(f"Cannot use the database: {error}") from None
        self.stdout.write(
            f"Restored {restored.rows:,} rows, as of {restored.taken_at}. Everyone must sign in again."
        )
        for loss in restored.losses:
            self.stderr.write(loss)
