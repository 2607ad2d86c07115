from typing import Any

from django.core.management import CommandError

from scheduling.core import consistency
from tide.client.cli.output import counted
from tide.management.base import TideCommand


class Command(TideCommand):
    help = "Check every ledger rule, and exit 1 if one is broken."

    def handle(self, *args: Any, **options: Any) -> None:
        faults = consistency.ledger_faults()
        for fault in faults:
            self.stdout.write(fault)
        if faults:
            raise CommandError(f"The ledger has {counted(len(faults), 'fault')}.")
        self.stdout.write("The ledger is sound.")
