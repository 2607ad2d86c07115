import sys
from typing import Any

from tide.configuration.writer import export
from tide.management.base import TideCommand


class Command(TideCommand):
    help = "Print the settings as a YAML file that `apply` reads back. It holds no secrets."

    def handle(self, **options: Any) -> None:
        self.stdout.write(export(ascii_only=sys.stdout.encoding.lower() != "utf-8"), ending="")
