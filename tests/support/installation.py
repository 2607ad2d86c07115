"""A whole installation in a folder of its own, driven from outside as an operator would."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import requests

from tests.support import databases
from tests.support.build import PASSWORD
from tests.support.servers import free_port, listening, wait_for

ROOT = Path(__file__).resolve().parents[2]
ADD_USER = """
from django.core.management import call_command
{set_up}
call_command("adduser", {name!r}, "--password-stdin", *{flags!r})
call_command("token", {name!r})
"""


class Installation:
    def __init__(self, folder, source=ROOT, **environment):
        self.folder, self.source, self.port = Path(folder), source, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.environment = os.environ | {
            "TIDE_DATA_DIR": str(self.folder / "data"),
            "DATABASE_URL": "",
            "DJANGO_SETTINGS_MODULE": "tide.settings",
            "PYTHONPATH": str(source),
            **environment,
        }

    def migrated(self):
        """Start from the template, for tests that are not about starting from an empty database."""
        if url := self.environment["DATABASE_URL"]:
            databases.load_template(url)
        else:
            databases.copy_template(self.folder / "data" / "tide.sqlite3")
        return self

    def command(self, *arguments):
        return [sys.executable, str(self.source / "manage.py"), *map(str, arguments)]

    def tide(self, *arguments, input=None, check=True):
        done = subprocess.run(
            self.command(*arguments),
            env=self.environment,
            cwd=self.folder,
            input=input,
            text=True,
            capture_output=True,
        )
        assert not (check and done.returncode), done.stdout + done.stderr
        return done

    def python(self, code, input=None):
        """Run code with the installation's Django, and return what it prints."""
        return self.tide("shell", "--no-imports", "-c", code, input=input).stdout.strip()

    def add_user(self, name, *flags, set_up=""):
        """Returns an API session of the new user's. `set_up` is code to run first, in the same process."""
        code = ADD_USER.format(name=name, flags=flags, set_up=set_up)
        token = self.python(code, input=PASSWORD).splitlines()[-1]
        session = requests.Session()
        session.trust_env = False
        session.headers["Authorization"] = f"Bearer {token}"
        return session

    @contextmanager
    def running(self, command):
        """Run a command that listens on `self.port`, until the block ends."""
        log = self.folder / "server.log"
        with log.open("a") as output:
            process = subprocess.Popen(
                command, env=self.environment, cwd=self.folder, stdout=output, stderr=output
            )
        try:
            # It may have to migrate first.
            wait_for(lambda: listening(self.port) or process.poll() is not None, "the server", 240)
            assert process.poll() is None, log.read_text()
            yield process
        finally:
            process.terminate()
            process.wait(60)

    def serving(self):
        return self.running(self.command("serve", "--port", self.port))
