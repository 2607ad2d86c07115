"""A lab from end to end: the real `tide serve`, real agents, and people with real Unix accounts.

with labs.lab() as lab:
    task = lab.run("ada", "id -un")
    lab.ended(task), lab.log(task)
"""

import contextlib
import json
import sqlite3
import subprocess

import requests

from tests.support import workstations
from tests.support.installation import Installation
from tests.support.servers import wait_for

POOL = "lab"
SET_UP = """
import json
from tests.support import build
from scheduling.services.sync import logins
from tide.accounts.models import Token
tokens = dict(admin=Token.issue(build.user("admin", admin=True), "tests"))
for name, account in {accounts!r}.items():
    user = build.user(name)
    build.project(name, user)
    logins.assign(None, account, user, runs_tasks=True)
    tokens[name] = Token.issue(user, "tests")
print(json.dumps(tokens))
"""


class Lab:
    def __init__(self, installation, accounts, set_up=None):
        """`set_up` is code that makes the people, and prints their tokens."""
        self.installation, self.url, self.machines = installation, installation.url, []
        names = {name: account.name for name, account in accounts.items()}
        self.tokens = json.loads(installation.python(set_up or SET_UP.format(accounts=names)))
        self.accounts, self._server = accounts, contextlib.ExitStack()

    def start_server(self):
        self.server = self._server.enter_context(self.installation.serving())

    def stop_server(self):
        self._server.close()

    def call(self, who, method, path, body=None):
        """A call of the API that must succeed, as "admin" or as one of the people."""
        with requests.Session() as session:
            session.trust_env = False
            headers = {"Authorization": f"Bearer {self.tokens[who]}"}
            response = session.request(method, f"{self.url}/api/v1/{path}", json=body, headers=headers)
        assert response.ok, response.text
        return response.json() if response.content else None

    def add(self, machine, url=None):
        """Join a workstation and start its agent. `url` may be that of a relay."""
        machine.join(url or self.url, self.call("admin", "POST", "join-tokens", {"pool": POOL})["secret"])
        machine.start()
        self.machines.append(machine)

    def sql(self, statement, *values):
        """Read or change the embedded database behind the server's back."""
        with self._database() as database:
            return database.execute(statement, values).fetchall()

    def _database(self):
        file = self.installation.folder / "data" / "tide.sqlite3"
        return contextlib.closing(sqlite3.connect(file, timeout=30, isolation_level=None))

    def wait_for(self, check, what):
        """Calls of the API are dear, so `check` is repeated only after a write, as by any tick."""
        seen = None

        def check_if_changed():
            nonlocal seen
            before, seen = seen, database.execute("PRAGMA data_version").fetchone()
            return seen != before and check()

        with self._database() as database:
            return wait_for(check_if_changed, what)

    def agents(self):
        return {each["name"]: each for each in self.call("admin", "GET", "agents")["results"]}

    def run(self, who, command, *, gpus=1, replicas=1, **fields):
        """Submit a task, and return its id."""
        roles = [{"command": command, "gpus": gpus, "replicas": replicas}]
        body = {"project": who, "pools": [POOL], "limit_s": 600, "grace_s": 1, "roles": roles}
        return self.call(who, "POST", "tasks", body | fields)["id"]

    def task(self, task):
        return self.call("admin", "GET", f"tasks/{task}")

    def until(self, task, *states):
        state = f"SELECT state FROM scheduling_task WHERE id = {task}"

        def has_come():
            return self.sql(state)[0][0] in states and (now := self.task(task))["state"] in states and now

        return self.wait_for(has_come, f"the task to be {states}")

    def ended(self, task):
        return self.until(task, "finished", "failed", "stopped")

    def log(self, task, rank=0):
        return self.call("admin", "GET", f"tasks/{task}/logs?rank={rank}")["text"]

    def tidectl(self, who, *arguments, machine=None, folder=None, **options):
        """Start the file that the site serves, from the person's own account on a workstation."""
        machine, account = machine or self.machines[0], self.accounts[who]
        program = machine.bin / "tidectl"
        if not program.exists():
            program.write_bytes(self.download("tidectl"))
            program.chmod(0o755)
        environment = machine.environment | {
            "HOME": str(account.home),
            "TIDE_URL": self.url,
            "TIDE_TOKEN": self.tokens[who],
        }
        identity = {"user": account.uid, "group": account.gid, "extra_groups": []}
        line = ["python3", "-I", program, *arguments]
        return subprocess.Popen(line, env=environment, cwd=folder or account.home, **identity, **options)

    def download(self, name):
        with requests.Session() as session:
            session.trust_env = False
            response = session.get(f"{self.url}/downloads/{name}")
        response.raise_for_status()
        return response.content


@contextlib.contextmanager
def lab(*, people=("ada", "ben"), machines=("ws1", "ws2"), gpus=2, **environment):
    """`environment` is the server's. Its data is in a folder that others can enter, as /var/lib is."""
    workstations.oldest_python()
    with contextlib.ExitStack() as stack:
        accounts = {name: stack.enter_context(workstations.unix_account()) for name in people}
        folder = stack.enter_context(workstations.public_folder())
        made = Lab(Installation(folder, **environment).migrated(), accounts)
        stack.callback(lambda: print((folder / "server.log").read_text()))
        stack.callback(made.stop_server)
        made.start_server()
        for name in machines:
            made.add(stack.enter_context(workstations.workstation(name, gpus)))
        made.wait_for(lambda: not any(each["is_silent"] for each in made.agents().values()), "the agents")
        yield made
