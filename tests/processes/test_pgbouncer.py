"""The product behind a real PgBouncer in transaction mode, which changes the server session at every turn."""

from tests.support import databases
from tests.support.installation import Installation
from tests.support.pgbouncer import pooled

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


def test_pages_reports_ticks_and_backups_work(tmp_path, postgres):
    """The test of upgrading a PostgreSQL database runs every migration through the pooler."""
    databases.load_template(direct := postgres.new_database())
    with pooled(postgres, direct) as url:
        site = Installation(tmp_path, DATABASE_URL=url)
        site.python(USE)
        assert "Wrote" in site.tide("backup", tmp_path).stdout
