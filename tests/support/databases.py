"""Empty, migrated databases, made once and copied: migrating takes seconds."""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import platformdirs
from django.db import connection
from filelock import FileLock

from tests.support.servers import postgres_program

ROOT = Path(__file__).resolve().parents[2]
SOURCES = ("requirements/dev.txt", "*/migrations/*.py", "tide/*/migrations/*.py")
TEMPLATES = platformdirs.user_cache_path("compute-tide-tests")  # shared by checkouts with equal migrations


def copy_template(file):
    """Put a migrated SQLite database there."""

    def make(folder):
        _tide(folder, "", "check_ledger")  # as for a newcomer, the first command of any kind migrates
        return folder / "tide.sqlite3"

    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    shutil.copy(_template("sqlite3", make), file)


def load_template(url):
    """Give an empty PostgreSQL database its tables. The template is a dump, so it serves any server."""

    def make(folder):
        _tide(folder, url, "migrate", "-v0", "--skip-checks")
        subprocess.run(
            [postgres_program("pg_dump"), "--clean", "--if-exists", "-f", folder / "dump", url], check=True
        )
        return folder / "dump"

    options = ["--no-psqlrc", "--single-transaction", "--set=ON_ERROR_STOP=1", "-f", _template("sql", make)]
    subprocess.run([postgres_program("psql"), *options, url], check=True, stdout=subprocess.DEVNULL)


def restart_ids():
    """Ids start from 1, even after a test that committed rows and then emptied the tables."""
    if connection.vendor == "sqlite":
        connection.cursor().execute("DELETE FROM sqlite_sequence")


def _template(suffix, make):
    kept = TEMPLATES / f"{_digest()}.{suffix}"
    with FileLock(f"{kept}.lock"), tempfile.TemporaryDirectory(dir=TEMPLATES) as folder:
        if not kept.exists():
            make(Path(folder)).rename(kept)
    return kept


@cache
def _digest():
    files = sorted(file for pattern in SOURCES for file in ROOT.glob(pattern))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]


def _tide(folder, url, *arguments):
    environment = os.environ | {"TIDE_DATA_DIR": str(folder), "DATABASE_URL": url}
    command = [sys.executable, ROOT / "manage.py", *arguments]
    subprocess.run(command, env=environment, check=True, stdout=subprocess.DEVNULL)
