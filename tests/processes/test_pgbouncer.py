"""The product behind a real PgBouncer in transaction mode, which changes the server session at every turn."""

import subprocess

import pytest

from tests.support.installation import Installation
from tests.support.servers import free_port, listening, program, wait_for

CONFIGURATION = """
[databases]
* = host=127.0.0.1 port={server_port} user=tide
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
server_round_robin = 1
"""
USE = """
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from django.db import connection
from django.test import Client
from django.utils import timezone
from scheduling.core import locks
from scheduling.services import tick
from tests.support import booking, build

others = [connection.copy() for _ in range(3)]  # so that the pooler has several sessions to choose among
for other in others:
    other.cursor().execute("BEGIN")
for other in others:
    other.cursor().execute("COMMIT")

def is_free(key):
    with locks.try_lock(key) as is_alone:
        return is_alone

admin, pool = build.user("admin", admin=True), build.pool("main", nodes=[8])
booking.book(admin, admin, 2, timezone.now() + timedelta(hours=1), timezone.now() + timedelta(hours=2))
client = Client(headers={"host": "localhost"})
client.force_login(admin)
for path in ("/readyz", "/", "/reports/"):
    assert client.get(path).status_code == 200, path
assert [tick.tick() for _ in range(4)] == [True] * 4
with locks.try_lock("job"), ThreadPoolExecutor(1) as elsewhere:
    assert not elsewhere.submit(is_free, "job").result()
with connection.cursor() as cursor:
    cursor.execute("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'")
    assert cursor.fetchone() == (0,), "a lock was left behind"
"""


@pytest.fixture
def pooled_url(postgres):
    port = free_port()
    file = postgres.folder / f"pgbouncer-{port}.ini"
    file.write_text(CONFIGURATION.format(server_port=postgres.port, port=port))
    file.chmod(0o644)
    command = [program("pgbouncer", "/usr/sbin"), "--quiet", file]
    with subprocess.Popen(command, user=postgres.user) as process:
        try:
            wait_for(lambda: listening(port), "PgBouncer")
            yield postgres.new_database().replace(f":{postgres.port}/", f":{port}/")
        finally:
            process.kill()


def test_migrations_pages_reports_ticks_and_backups_work(tmp_path, pooled_url):
    site = Installation(tmp_path, DATABASE_URL=pooled_url)
    site.tide("migrate")
    site.python(USE)
    assert "Wrote" in site.tide("backup", tmp_path).stdout
