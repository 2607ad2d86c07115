"""A real sshd on loopback, and terminals from which to use it."""

import contextlib
import os
import pty
import re
import select
import subprocess
from pathlib import Path

from tests.support import workstations
from tests.support.servers import free_port, listening, program, wait_for

SERVER = """
ListenAddress 127.0.0.1:{port}
HostKey {folder}/host
PidFile none
AllowUsers {account}
AuthenticationMethods publickey
StrictModes no
UsePAM no
"""
CLIENT = """
Host *
  HostName 127.0.0.1
  Port {port}
  StrictHostKeyChecking accept-new
  BatchMode yes
  LogLevel ERROR
"""


@contextlib.contextmanager
def serving(account):
    """For this account, every host's name leads to the sshd."""
    sshd, port, keys = program("sshd", "/usr/sbin"), free_port(), account.home / ".ssh"
    Path("/run/sshd").mkdir(exist_ok=True)
    subprocess.run(["usermod", "--password", "*", account.name], check=True)  # without PAM, "!" bars keys too
    keys.mkdir()
    with workstations.public_folder() as folder:
        for key in (folder / "host", keys / "id_ed25519"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
        (keys / "id_ed25519.pub").rename(keys / "authorized_keys")
        (keys / "config").write_text(CLIENT.format(port=port))
        (keys / "config").chmod(0o600)
        for each in (keys, *keys.iterdir()):
            os.chown(each, account.uid, account.gid)
        (folder / "config").write_text(SERVER.format(port=port, folder=folder, account=account.name))
        server = subprocess.Popen([sshd, "-D", "-e", "-f", folder / "config"])
        try:
            wait_for(lambda: listening(port), "sshd")
            yield
        finally:
            server.terminate()
            server.wait()


class Screen:
    """A pseudo-terminal. `start` is given Popen's options for it."""

    def __init__(self, start):
        self.master, slave = pty.openpty()
        self.text = ""
        self.process = start(stdin=slave, stdout=slave, stderr=slave, preexec_fn=lambda: os.login_tty(0))
        os.close(slave)

    def expect(self, pattern):
        def has_shown():
            with contextlib.suppress(OSError):
                while select.select([self.master], [], [], 0)[0]:
                    self.text += os.read(self.master, 4096).decode(errors="replace")
            return re.search(pattern, self.text)

        found = wait_for(has_shown, f"the terminal to show {pattern!r}")
        print(self.text[: found.end()])
        self.text = self.text[found.end() :]
        return found

    def type(self, line):
        os.write(self.master, f"{line}\n".encode())

    def hang_up(self):
        if self.master is not None:
            os.close(self.master)
            self.master = None

    def close(self):
        print(self.text)
        self.hang_up()
        self.process.kill()
        self.process.wait()
