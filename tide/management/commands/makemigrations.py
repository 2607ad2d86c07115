from django.core.management.commands import makemigrations

from tide.management.autodetector import IgnoringWords


class Command(makemigrations.Command):
    autodetector = IgnoringWords
