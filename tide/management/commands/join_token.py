from argparse import ArgumentParser
from typing import Any

from scheduling.services.admin import slurm_setup
from scheduling.services.nodes import agents
from tide.management.base import TideCommand


class Command(TideCommand):
    help = "Print a token with which workstations join a pool. A new pool is made; a manual one gets agents."

    def add_arguments(self, parser: ArgumentParser) -> None:
        which = parser.add_mutually_exclusive_group(required=True)
        which.add_argument("--pool", help="its name")
        which.add_argument("--slurm", metavar="CLUSTER", help="for a Slurm cluster's agent instead")
        parser.add_argument("--site", default="", help="of a new pool or cluster")
        parser.add_argument("--hours", type=int, default=agents.TOKEN_HOURS, help="until the token expires")

    def handle(self, pool: str, slurm: str | None, site: str, hours: int, **options: Any) -> None:
        issue = agents.issue_token if slurm is None else slurm_setup.issue_token
        self.stdout.write(issue(None, pool if slurm is None else slurm, site, hours)[1])
