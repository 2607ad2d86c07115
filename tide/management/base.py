from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError, call_command
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock

from hardware.errors import BadFile
from scheduling.errors import Refusal


def is_migrated() -> bool:
    executor = MigrationExecutor(connection)
    return not executor.migration_plan(executor.loader.graph.leaf_nodes())


def prepare_database() -> None:
    """Create or migrate the embedded database. An operator migrates a database server by hand."""
    try:
        if connection.vendor == "sqlite":
            with FileLock(settings.TIDE_DATA_DIR / "migrate.lock"):
                if not is_migrated():
                    call_command("migrate", verbosity=0, skip_checks=True)
        elif not is_migrated():
            raise CommandError("The database is behind this version. Run `tide migrate` first.")
    except DatabaseError as error:
        raise CommandError(f"Cannot open the database: {error}") from None


class TideCommand(BaseCommand):
    """A command whose refusals are one line, not a traceback."""

    requires_system_checks = []
    prepares_database = True

    def execute(self, *args: Any, **options: Any) -> str | None:
        if self.prepares_database:
            prepare_database()
        try:
            return super().execute(*args, **options)
        except (Refusal, BadFile) as refusal:
            raise CommandError(str(refusal)) from None
