"""A backup of a busy SQLite installation goes to PostgreSQL, and one taken there, as busy, comes back."""

import json
import subprocess
from contextlib import contextmanager

from tests.support.installation import Installation
from tests.support.servers import wait_for

# Each round is one transaction over many tables, so a backup that mixed two moments would count unevenly.
WRITER = """
from datetime import timedelta
from django.utils import timezone
from scheduling.models import Reservation
from scheduling.core import ledger
from scheduling.services import tasks
from tests.support import booking, build
from scheduling.models import User
from tide.management.base import prepare_database

prepare_database()
if not User.objects.exists():
    build.user("admin", admin=True), build.pool("main", nodes=[8], backend="local")
admin = User.objects.get()
while True:
    with ledger.locked():
        start = timezone.now() + timedelta(hours=1 + Reservation.objects.count())
        booked = booking.book(admin, admin, 1, start, start + timedelta(minutes=30), purpose="训练")
        roles = [tasks.RoleSpec(command="true")]
        tasks.submit(admin, tasks.TaskSpec(reservation=booked.pk, roles=roles, environment={"KEY": "hush"}))
    print(booked.pk, flush=True)
"""
CENSUS = """
import json
from scheduling.models import *
from scheduling.core import consistency

print(json.dumps({
    "counts": [model.objects.count() for model in (Allocation, Reservation, Role, Task)],
    "first": str(Reservation.objects.values("start", "purpose", "tolerations", "lends_idle").get(pk=1)),
    "ids": list(Reservation.objects.values_list("id", flat=True)),
    "faults": consistency.ledger_faults(),
    "environment": Task.objects.get(pk=1).environment,
}))
"""


@contextmanager
def writing(site):
    """Yields a function that gives the ids of the reservations acknowledged so far."""
    file = site.folder / "acknowledged"
    with file.open("w") as output:
        command = site.command("shell", "--no-imports", "-c", WRITER)
        writer = subprocess.Popen(command, env=site.environment, stdout=output)
    try:
        wait_for(lambda: len(file.read_text().split()) > 5 or writer.poll(), "the first writes")
        yield lambda: {int(pk) for pk in file.read_text().split()}
        assert writer.poll() is None
    finally:
        writer.kill()
        writer.wait()


def move(source, target):
    file = source.folder / "backup.zip"
    with writing(source) as acknowledged:
        before = acknowledged()
        source.tide("backup", file)
        after = acknowledged()
    target.tide("restore", file, "--key-file", source.folder / "data" / "secret-key")
    census = json.loads(target.python(CENSUS))
    assert before <= set(census["ids"])
    assert after - set(census["ids"]), "the writer should have carried on during the backup"
    assert len(set(census["counts"])) == 1
    assert census["faults"] == []
    return census


def test_backups_taken_under_load_restore_whole_from_one_database_to_the_other(tmp_path_factory, postgres):
    first, grown, last = (Installation(tmp_path_factory.mktemp("site")) for _ in range(3))
    grown.environment["DATABASE_URL"] = postgres.new_database()
    there, back = move(first.migrated(), grown.migrated()), move(grown, last.migrated())
    assert there["first"] == back["first"]
    assert there["environment"] == back["environment"] == {"KEY": "hush"}
    assert set(there["ids"]) < set(back["ids"])
