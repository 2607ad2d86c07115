from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.utils import timezone

from tide import backups
from tide.management.base import TideCommand


class Command(TideCommand):
    help = "Write the whole installation to one file. It is safe while the service runs."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("path", type=Path, help="a new file, or a folder to put a dated one in")

    def handle(self, path: Path, **options: Any) -> None:
        file = path / f"tide-{timezone.now():%Y%m%dT%H%M%SZ}.zip" if path.is_dir() else path
        rows = sum(table["rows"] for table in backups.take(file)["tables"].values())
        self.stdout.write(
            f"Wrote {rows:,} rows to {file}. Keep it private. It does not hold the secret key, which another "
            "host needs to restore its secrets: keep a copy of the key elsewhere."
        )
