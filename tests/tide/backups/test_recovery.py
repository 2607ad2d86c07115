import json
import sqlite3
from contextlib import closing
from zipfile import ZipFile

import pytest
from django.apps import apps

from scheduling.backends.runs import folder_of
from scheduling.core import events
from scheduling.errors import Conflict, Invalid
from scheduling.models import Event, Replica, StoredLogChunk, User
from tests.support import build
from tests.support.attempts import start, task
from tests.support.booking import book
from tests.support.build import at
from tests.support.queueing import submit
from tide import backups

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def file(owner, admin, pool, clock, settings, tmp_path):
    settings.TIDE_DATA_DIR = tmp_path
    book(owner, admin, 2, at(12), at(13), purpose='训练\n"quoted" 🌊')
    start(task(owner, pool, environment={"A": "1"}))
    replica = Replica.objects.get()
    StoredLogChunk.objects.create(replica=replica, start=0, end=3, data=b"\0\xff\n")
    folder_of(replica).mkdir(parents=True)
    (folder_of(replica) / "output").write_text("loss 0.3\n")
    backups.take(tmp_path / "backup.zip")
    return tmp_path / "backup.zip"


def everything():
    models = apps.get_models(include_auto_created=True)
    return {model: list(model._base_manager.order_by("pk").values()) for model in models}


def rewritten(file, member, change):
    copy = file.with_name("changed.zip")
    with ZipFile(file) as source, ZipFile(copy, "w") as target:
        for name in source.namelist():
            target.writestr(name, change(source.read(name)) if name == member else source.read(name))
    return copy


def test_every_row_and_log_comes_back_and_later_changes_are_gone(file, owner, admin):
    before, log = everything(), folder_of(Replica.objects.get()) / "output"
    book(build.user("newcomer"), admin, 1, at(14), at(15), project="later")
    log.unlink()
    version = events.latest()

    backups.restore(file, replace=True)
    assert events.latest() > version
    Event.objects.filter(message__startswith="Restored the backup").delete()
    assert everything() == before
    assert log.read_text() == "loss 0.3\n"
    assert build.user("next").pk > admin.pk


def test_a_backup_is_private_and_overwrites_nothing(file):
    assert file.stat().st_mode & 0o777 == 0o600
    with pytest.raises(Invalid, match="already exists"):
        backups.take(file)
    with pytest.raises(Invalid, match="No such file or directory"):
        backups.take(file.parent / "missing" / "backup.zip")


def test_data_is_not_discarded_unless_that_is_asked_for(file):
    with pytest.raises(Conflict, match="--replace"):
        backups.restore(file)


def cut_short(file):
    file.write_bytes(file.read_bytes()[:-500])
    return file


def with_manifest(**changes):
    return lambda file: rewritten(file, "manifest.json", lambda text: json.dumps(json.loads(text) | changes))


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (cut_short, "cut short"),
        (lambda file: file.with_name("missing.zip"), "No such file"),
        (with_manifest(format=99), "not a backup that this version"),
        (with_manifest(migrations=[["scheduling", "9999_later"]]), "newer version"),
        (lambda file: rewritten(file, "tables/scheduling_role.jsonl", lambda _: b""), "damaged"),
        (lambda file: rewritten(file, "tables/scheduling_role.jsonl", lambda _: b"[1]\n"), "scheduling_role"),
    ],
)
def test_a_spoilt_backup_is_refused_and_changes_nothing(file, spoil, words):
    build.user("newcomer")
    with pytest.raises(Invalid, match=words):
        backups.restore(spoil(file), replace=True)
    assert User.objects.filter(username="newcomer").exists()


def test_a_backup_from_an_older_version_is_migrated_where_the_database_is_no_newer(file, installation):
    def before_sessions(text):
        manifest = json.loads(text)
        manifest["migrations"] = [each for each in manifest["migrations"] if each[0] != "sessions"]
        del manifest["tables"]["django_session"]
        return json.dumps(manifest)

    older = rewritten(file, "manifest.json", before_sessions)
    with pytest.raises(Conflict, match="older version"):
        backups.restore(older, replace=True)
    installation.migrated().tide("migrate", "sessions", "zero", "--skip-checks")
    installation.tide("restore", older, "--discard-secrets")
    with closing(sqlite3.connect(installation.folder / "data" / "tide.sqlite3")) as database:
        query = "SELECT (SELECT count(*) FROM django_session), (SELECT count(*) FROM scheduling_task)"
        assert database.execute(query).fetchone() == (0, 1)


def test_a_sweep_and_its_follower_come_back(owner, settings, tmp_path):
    """A sweep and its first run refer to each other."""
    settings.TIDE_DATA_DIR = tmp_path
    build.pool("lab", nodes=[2], backend="local")
    submit(owner, "grid", each=["a", "b", "c"], max_running=1)
    submit(owner, "pick", after=["grid"])
    backups.take(tmp_path / "backup.zip")
    before = everything()
    submit(owner, "later", array="1-2", after=["pick"])

    backups.restore(tmp_path / "backup.zip", replace=True)
    Event.objects.filter(message__startswith="Restored the backup").delete()
    assert everything() == before
