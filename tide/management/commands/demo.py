import os
import shutil
import sys
from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError

from scheduling.backends.registry import backend_for
from scheduling.models import Replica
from scheduling.models.attempt import PRESENT
from tide import demo, serving
from tide.management.base import prepare_database
from tide.serving import web

MARK = "TIDE_DEMO_FOLDER"


class Command(BaseCommand):
    help = "Serve a sample installation, made afresh in a data folder of its own."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--port", type=int, default=8000)

    def handle(self, *args: Any, port: int, **options: Any) -> None:
        listener = web.listen("127.0.0.1", port)  # which also shows that no other demo is using the folder
        if os.environ.get(MARK) != str(settings.TIDE_DATA_DIR):
            listener.close()
            _start_again_apart(port)
        self.stdout.write("Making a week of sample data…")
        prepare_database()
        passwords = demo.build()
        self.stdout.write(f"\nThe Compute Tide demo is at {web.url(listener)}. All of it is sample data.\n\n")
        for name, password in passwords.items():
            self.stdout.write(f"  {name:<10} {password}")
        self.stdout.write(f"\nIts data is in {settings.TIDE_DATA_DIR}. Press Ctrl-C to stop.")
        self.stdout.flush()
        try:
            serving.serve(listener)
        finally:
            for replica in Replica.objects.filter(state__in=PRESENT):  # they would outlive us otherwise
                backend_for(replica.allocation.pool).stop(replica)


def _start_again_apart(port: int) -> None:
    """Settings are read once, so the demo needs a new process that knows nothing of a real installation."""
    folder = settings.TIDE_DATA_DIR / f"demo-{port}"
    try:
        if folder.exists():
            shutil.rmtree(folder)
    except OSError as error:
        raise CommandError(f"Cannot clear the last demo's folder, {folder}: {error.strerror}.") from None
    kept = {k: v for k, v in os.environ.items() if k != "DATABASE_URL" and not k.startswith("TIDE_")}
    own = {"TIDE_DATA_DIR": str(folder), MARK: str(folder), "TIDE_SAMPLE_DATA": "1"}
    os.execve(
        sys.executable,
        [sys.executable, *sys.orig_argv[1:]],
        kept | own | {"TIDE_TIME_ZONE": settings.TIME_ZONE},
    )
