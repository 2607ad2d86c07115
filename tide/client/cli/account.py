"""login, logout, link and join."""

import getpass
import os
import sys
from argparse import Namespace

from tide.client import Client, TideError, credentials, local_agent
from tide.client.cli import output
from tide.client.transport import is_loopback


def login(given: Namespace) -> None:
    """The token is never an argument, where other users and the shell's history would see it."""
    if not (address := given.url or os.environ.get("TIDE_URL", "")):
        given.misuse("name the server, as in: tidectl login https://tide.example.org")
    url = credentials.clean_url(address)
    if url.startswith("http:") and not is_loopback(url):
        output.say("This address is not HTTPS, so the token will cross the network unencrypted.")
    if sys.stdin.isatty():
        output.say(f"Make a token at {url}/account/tokens/")
        try:
            token = getpass.getpass("Token: ")
        except EOFError:
            token = ""
    else:
        token = sys.stdin.readline()
    checked = credentials.Credentials(url, token.strip())
    me = Client(checked.url, checked.token).me
    file = credentials.save(checked)
    signed_in = f"Signed in to {url} as {me.username}. Times are in {me.time_zone}."
    output.result(given, me, signed_in, f"The token is in {file}, which only you can read.")


def logout(given: Namespace) -> None:
    credentials.path().unlink(missing_ok=True)
    output.say("The token is forgotten here. It works until you revoke it on your account page.")


def link(given: Namespace) -> None:
    client = Client()
    if not (here := local_agent.node()):
        raise TideError("No agent answers on this machine. Log in to one that runs tasks, and link there.")
    if sys.stdin.isatty() and not given.yes:
        output.say(f"Let {client.me.username} at {client.url} run commands as {here['account']}? [y/N]")
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise TideError("Nothing was linked.")
    login = client.link()
    where = f"every machine of {login.shared_in}" if login.shared_in else login.node
    linked = f"Tasks of {login.user} now run as {login.name} on {where}."
    output.result(given, login, linked, f"To undo this, see {client.url}/account/logins/")


def join(given: Namespace) -> None:
    project = Client().join(given.link)
    output.result(given, project, f"You are in {project.name}. `tidectl list` shows its reservations.")
