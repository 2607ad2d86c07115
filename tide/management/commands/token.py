from argparse import ArgumentParser
from typing import Any

from tide.accounts.services import tokens, users
from tide.management.base import TideCommand


class Command(TideCommand):
    help = "Print a new API token for a user, and nothing else."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", help="the user's name")

    def handle(self, name: str, **options: Any) -> None:
        self.stdout.write(tokens.issue(users.named(name), "Command line"))
