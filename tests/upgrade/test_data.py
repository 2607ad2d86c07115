"""What the release stored opens whole today, in place and from its backup, on both databases."""

import json
import shutil
import socket
from dataclasses import dataclass
from pathlib import Path
from zipfile import ZipFile

import pytest
import requests

from tests.support.installation import Installation
from tests.support.pgbouncer import pooled
from tests.support.terminal import Terminal

pytestmark = pytest.mark.xdist_group("upgrade")  # they share the release's data, which is slow to make

# The demo has a little of everything. The rest are the kinds of secret that it lacks.
FILL = """
from django.test import Client
from django.utils import timezone
from hardware.models import CarbonSource, Site
from scheduling.models import ClusterNode, LogChunk, Pod, Replica
from scheduling.models import Allocation, Cluster, ForeignPod
from scheduling.services import tasks
from tests.support import build
from tide import demo
from tide.accounts.models import Token, User
from tide.demo.outside import Outside
from tide.management.base import prepare_database

prepare_database()
demo.build(Outside({nowhere!r}))
admin = User.objects.get(username="admin")
build.pool("upgrade", nodes=[4], backend="local", site="upgrade")
CarbonSource.objects.create(site=Site.named("upgrade"), kind="electricity_maps", region="DE", secret="k3y-é")
tasks.submit(admin, tasks.TaskSpec(
    name="waits-through-the-upgrade", project="upgrade", pools=["upgrade"], environment={{"WORD": "潮汐"}},
    roles=[tasks.RoleSpec(command="echo $WORD")],
))
ClusterNode.objects.filter(name="l4-02").update(trouble="not_ready", trouble_since=timezone.now())
pod = Pod.objects.create(replica=Replica.objects.earliest("pk"), namespace="vision", name="tide-1-r0")
LogChunk.objects.create(pod=pod, start=0, end=2, data=b"ok")
held = Allocation.objects.exclude(reservation=None).first()
ForeignPod.objects.create(
    cluster=Cluster.objects.first(), uid="u1", namespace="outsiders", name="pod", node=held.node, gpus=1,
    cpus=2, memory_gib=4, first_seen_at=held.start, reported=[held.reservation_id],
).squats_on.add(held.reservation)
browser = Client()
browser.force_login(admin)
print(Token.issue(admin, "tests"), browser.session.session_key)
"""

# Today's models, in the form in which the release wrote its backup.
READ = """
import json
import orjson
from django.apps import apps
from tide.backups.tables import _as_text

def rows(table):
    return list(table._base_manager.order_by("pk").values())

tables = {table._meta.db_table: rows(table) for table in apps.get_models(include_auto_created=True)}
print(orjson.dumps(tables, default=_as_text).decode())
"""

RENAMED_TABLES = {
    "scheduling_backendcontact": "scheduling_backendhealth",
    "scheduling_logchunk": "scheduling_storedlogchunk",
    "scheduling_foreignpod": "scheduling_externalworkload",
    "scheduling_foreignpod_squats_on": "scheduling_externalworkload_conflicts_with",
    "scheduling_standing": "scheduling_userprofile",
    "scheduling_submission": "scheduling_idempotencykey",
    "scheduling_workspace": "scheduling_projectnamespace",
}
RENAMED_COLUMNS = {
    ("scheduling_task", "promised_since"): "backfill_since",
    ("scheduling_logchunk", "pod_id"): "replica_id",
    ("scheduling_reservation", "sketch"): "tentative_placement",
    ("scheduling_foreignpod", "uid"): "key",
    ("scheduling_foreignpod_squats_on", "foreignpod_id"): "externalworkload_id",
}
MOVED_COLUMNS = {  # see the assertions that `assert_whole` calls
    # The daemons' amounts are read from the cluster at each listing.
    "scheduling_clusternode": {"trouble", "trouble_since", "withdrawn", "daemon_cpus", "daemon_memory_gib"},
    "scheduling_foreignpod": {"cluster_id", "reported"},
    "scheduling_gpureading": {"logins", "flag", "flag_since"},
    "scheduling_nodereport": {"told"},
}
# Django makes these from the models, so they follow the code. Nothing of ours refers to their rows.
DJANGOS_OWN = {"auth_permission", "django_content_type"}
DROPPED = {"reset_mailed_at"}  # a timer of a few minutes
RESET_BY_A_RESTORE = {"nudged"}


@dataclass
class Stored:
    installation: Installation
    backup: Path
    token: str
    session: str

    def tables(self):
        with ZipFile(self.backup) as archive:
            return {
                name: [
                    dict(zip(table["columns"], json.loads(line), strict=True))
                    for line in archive.read(f"tables/{name}.jsonl").splitlines()
                ]
                for name, table in json.loads(archive.read("manifest.json"))["tables"].items()
            }


@pytest.fixture(scope="module")
def stored(release, tmp_path_factory):
    with socket.socket() as nowhere:  # the clusters' and webhooks' address: ours, and not listening
        nowhere.bind(("127.0.0.1", 0))
        old = Installation(tmp_path_factory.mktemp("stored"), source=release)
        printed = old.python(FILL.format(nowhere=f"http://127.0.0.1:{nowhere.getsockname()[1]}"))
        old.tide("backup", backup := old.folder / "backup.zip")
        yield Stored(old, backup, *printed.split())


@pytest.fixture(scope="module")
def upgraded(stored, tmp_path_factory):
    today = copy_of(stored.installation, tmp_path_factory.mktemp("upgraded"))
    today.tide("check_ledger")  # any command migrates the embedded database
    return today


def copy_of(installation, folder):
    shutil.copytree(installation.folder / "data", folder / "data")
    return Installation(folder)


def assert_whole(installation, stored, *, but=()):
    today, filled = json.loads(installation.python(READ)), 0
    for name, rows in stored.tables().items():
        if not rows or name in {*DJANGOS_OWN, *but}:
            continue
        filled += 1
        kept = today[RENAMED_TABLES.get(name, name)][: len(rows)]  # a restore adds an event
        columns = {column: RENAMED_COLUMNS.get((name, column), column) for column in rows[0]}
        for column in columns.keys() - DROPPED - RESET_BY_A_RESTORE - MOVED_COLUMNS.get(name, set()):
            assert [row[columns[column]] for row in kept] == [row[column] for row in rows], (name, column)
    assert filled > 30
    assert_outside_work_is_whole(today, stored.tables())
    assert_backends_are_whole(today, stored.tables())
    installation.tide("check_ledger")


def assert_backends_are_whole(today, old):
    failing = [row for row in old["scheduling_clusternode"] if row["trouble"]]
    assert [(row["node_id"], row["problem"], row["since"]) for row in today["scheduling_nodehealth"]] == [
        (row["node_id"], row["trouble"], row["trouble_since"]) for row in failing
    ]
    backends = {row["id"]: row["backend"] for row in today["scheduling_attempt"]}
    pods = {row["replica_id"]: f"{row['namespace']}/{row['name']}" for row in old["scheduling_pod"]}
    handles = {row["id"]: (backends[row["attempt_id"]], row["handle"]) for row in today["scheduling_replica"]}
    assert {pk: handles[pk] for pk in pods} == {pk: ("kubernetes", name) for pk, name in pods.items()}
    local = {pk: handle for pk, (backend, handle) in handles.items() if backend == "local"}
    assert all(handle.startswith(f"{socket.gethostname()}/{pk}-") for pk, handle in local.items())
    assert (bool(failing), bool(pods), bool(local)) == (True, True, True)


def assert_outside_work_is_whole(today, old):
    assert {"unbooked", "intruder", "idle"} <= {row["flag"] for row in old["scheduling_gpureading"]}
    for was, now in zip(old["scheduling_gpureading"], today["scheduling_gpureading"], strict=True):
        place = was["report_id"], [was["index"]]
        work = [
            row
            for row in today["scheduling_externalworkload"]
            if (row["node_id"], row["gpu_indices"]) == place
        ]
        assert [row["login"] for row in work if row["login"] is not None] == was["logins"]
        flags = {
            (row["verdict"], row["verdict_since"])
            for row in work
            if row["verdict"] in ("unbooked", "intruder")
        }
        flags |= {("idle", now["idle_since"])} if now["idle_since"] else set()
        assert flags == ({(was["flag"], was["flag_since"])} if was["flag"] else set())
    told = {(row["node_id"], key) for row in old["scheduling_nodereport"] for key in row["told"]}
    for pod in old["scheduling_foreignpod"]:
        told |= {(pod["node_id"], f"intruder/{pk}/{pod['uid']}") for pk in pod["reported"]}
    assert {(row["node_id"], row["key"]) for row in today["scheduling_sentalert"]} == told


def test_the_releases_data_folder_opens_whole(stored, upgraded):
    assert_whole(upgraded, stored)


def test_an_upgrade_encrypts_secrets_and_leaves_no_plain_copy(stored, upgraded):
    tables = stored.tables()
    secrets = {"k3y-é", *(row[name] for row in tables["scheduling_webhook"] for name in ("url", "secret"))}
    secrets.add(json.dumps("潮汐"))  # a task's variable

    def exposed(installation):
        content = b"".join(map(Path.read_bytes, installation.folder.glob("data/tide.sqlite3*")))
        return {secret for secret in secrets if secret.encode() in content}

    assert len(secrets) > 3
    assert exposed(stored.installation) == secrets
    assert exposed(upgraded) == set()


def test_the_releases_postgresql_database_opens_whole_behind_pgbouncer(stored, release, postgres, tmp_path):
    """A restore runs the same migrations on a direct connection."""
    with pooled(postgres, postgres.new_database()) as url:
        Installation(tmp_path, source=release, DATABASE_URL=url).tide("restore", stored.backup)
        (today := Installation(tmp_path, DATABASE_URL=url)).tide("migrate")
        assert_whole(today, stored)


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_the_releases_backup_restores_whole(stored, database, request, installation):
    if database == "postgresql":
        installation.environment["DATABASE_URL"] = request.getfixturevalue("postgres").new_database()
    installation.tide("restore", stored.backup)
    assert_whole(installation, stored, but={"django_session"})


def test_the_releases_tidectl_sign_ins_and_waiting_tasks_work_on_todays_server(
    stored, upgraded, release, tmp_path
):
    today = copy_of(upgraded, tmp_path)
    today.environment["TIDE_TICK_SECONDS"] = "0.5"
    tidectl = Terminal(today, stored.token, source=release)
    try:
        with today.serving():
            tidectl.login()
            assert tidectl("logs", "-f", "waits-through-the-upgrade").stdout == "潮汐\n"
            assert "upgrade" in tidectl("free").stdout
            assert "upgrade-1" in tidectl("nodes", "--pool", "upgrade").stdout
            asked = tidectl("book", "--pool", "upgrade", "--project", "upgrade", "--gpus", "2", "--json")
            booked = json.loads(asked.stdout)["id"]
            tidectl("approve", booked)
            tidectl("extend", booked)
            assert "CUDA_VISIBLE_DEVICES=0,1" in tidectl("env", booked).stdout
            ran = tidectl("run", "--reservation", booked, "--wait", "--", "echo done; exit 7", status=7)
            assert ran.stdout == "done\n"
            tidectl("release", booked)
            assert "waits-through-the-upgrade" in tidectl("list", "--all", "--past").stdout
            assert_old_rows_have_pages(today, stored)
    finally:
        shutil.rmtree(today.folder / "data" / "runs", ignore_errors=True)  # which stops any task


def assert_old_rows_have_pages(today, stored):
    """One reservation and one task in each state, and the lists that show old events."""
    tables, browser = stored.tables(), requests.Session()
    browser.trust_env, browser.cookies["sessionid"] = False, stored.session
    paths = ["/", "/audit/", "/notices/", "/reports/"]
    for noun in ("reservation", "task"):
        by_state = {row["state"]: row["id"] for row in tables[f"scheduling_{noun}"]}
        paths += [f"/{noun}s/{pk}/" for pk in by_state.values()]
    for path in paths:
        assert browser.get(today.url + path, allow_redirects=False).status_code == 200, path
