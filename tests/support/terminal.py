import subprocess
import sys

ADMIN = """
from tests.support import build
from tide.accounts.models import Token
print(Token.issue(build.user("admin", admin=True), "tests"))
"""


class Terminal:
    """Runs tidectl as a process, for the admin of a new installation in which `setup` has run."""

    def __init__(self, installation, setup):
        self.installation = installation
        installation.tide("migrate")
        self.token = installation.python(setup + ADMIN)
        self.environment = installation.environment | {
            "XDG_CONFIG_HOME": str(installation.folder),
            "TIDE_URL": "",
            "TIDE_TOKEN": "",
        }

    def login(self):
        self("login", self.installation.url, input=self.token)

    def __call__(self, *arguments, input=None, status=0):
        command = [sys.executable, "-m", "tide.client", *map(str, arguments)]
        done = subprocess.run(
            command, env=self.environment, input=input, text=True, capture_output=True, timeout=120
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done
