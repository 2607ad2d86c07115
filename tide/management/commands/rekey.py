from argparse import ArgumentParser
from typing import Any

from django.apps import apps

from scheduling.core import events, ledger
from scheduling.engine.messages import Message, sentences
from scheduling.models import EventKind
from tide import key_rotation
from tide.management.base import TideCommand
from tide.management.options import add_key_options, old_key_from


class Command(TideCommand):
    help = "Encrypt the stored secrets with the present secret key, after that key was changed or lost."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_key_options(parser)

    def handle(self, **options: Any) -> None:
        old = old_key_from(options)
        with ledger.locked():
            done = key_rotation.rekey(apps.get_models(), old)
            message = sentences(Message("rekeyed", n=done.encrypted), *done.losses())
            if done.encrypted or done.discarded:
                events.record(EventKind.SETTINGS_CHANGED, None, message)
        self.stdout.write(message)
