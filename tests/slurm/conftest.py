"""One real Slurm, one installation and one agent serve these tests."""

import contextlib

import pytest

from tests.support import labs, slurm, workstations
from tests.support.installation import Installation
from tests.support.servers import wait_for

# Ada is linked by an admin, and Ben links himself. The grid is dirty until three hours from now.
SET_UP = """
import json
from datetime import timedelta
from django.utils import timezone
from tests.support import build, carbon
from scheduling.services.admin import slurm_setup
from scheduling.services.sync import logins
from tide.accounts.models import Token
people = dict(admin=build.user("admin", admin=True), ada=build.user("ada"), ben=build.user("ben"))
for name in ("ada", "ben"):
    build.project(name, people[name])
logins.assign(None, {ada!r}, people["ada"], runs_tasks=True)
cluster, secret = slurm_setup.issue_token(None, "hill")
hour = timezone.now().replace(minute=0, second=0, microsecond=0)
carbon.give_hours(cluster.site, hour - timedelta(hours=1), [800] * 4 + [50] * 3 + [800] * 30)
print(json.dumps(dict(join=secret, **{{name: Token.issue(user, "tests") for name, user in people.items()}})))
"""


class Site(labs.Lab):
    """`slurm` is the cluster, and `agent` its login node."""

    def __init__(self, installation, accounts, cluster, agent):
        super().__init__(installation, accounts, SET_UP.format(ada=accounts["ada"].name))
        self.slurm, self.agent, self.machines = cluster, agent, [agent]

    def cluster(self):
        return self.call("admin", "GET", "slurm-clusters/1")

    def enforce(self, is_enforced=True):
        self.call("admin", "PATCH", "slurm-clusters/1", {"observe_only": not is_enforced})

    def run(self, who, command, **fields):
        return super().run(who, command, **{"pools": ["gpu"]} | fields)


@pytest.fixture(scope="module")  # so that no other test runs in its network namespace
def running_site():
    with contextlib.ExitStack() as stack:
        accounts = {name: stack.enter_context(workstations.unix_account()) for name in ("ada", "ben")}
        stack.enter_context(slurm.only_loopback())
        cluster = stack.enter_context(slurm.cluster())
        folder = stack.enter_context(workstations.public_folder())
        agent = stack.enter_context(workstations.workstation("login", gpus=0))
        agent.environment |= cluster.environment | {"PATH": agent.environment["PATH"]}
        site = Site(Installation(folder).migrated(), accounts, cluster, agent)
        stack.callback(lambda: print((folder / "server.log").read_text()[-20_000:]))
        stack.callback(site.stop_server)
        site.start_server()
        cluster.wait_until_idle()
        agent.join(site.url, site.tokens["join"], "--slurm")
        agent.configure(slurm_poll_s=3)
        agent.start()
        site.wait_for(lambda: site.cluster()["health"] == "reachable", "the first look")
        yield site


@pytest.fixture
def site(running_site):
    """Enforced and empty."""
    running_site.enforce()
    yield running_site
    for each in running_site.call("admin", "GET", "reservations")["results"]:
        if action := {"running": "end", "approved": "cancel"}.get(each["state"]):
            running_site.call("admin", "POST", f"reservations/{each['id']}/{action}", {})
    running_site.slurm.cancel_all()
    wait_for(lambda: not running_site.slurm.reservations(), "the reservations to go")
