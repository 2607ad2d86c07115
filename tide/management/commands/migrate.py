from django.core.management.commands import migrate

from tide.management.autodetector import IgnoringWords


class Command(migrate.Command):
    autodetector = IgnoringWords
