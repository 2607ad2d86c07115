"""What someone learns from the database's file or a backup, and what happens when the key changes."""

from pathlib import Path
from zipfile import ZipFile

import pytest
from django.contrib.sessions.models import Session
from django.core.exceptions import FieldError
from django.core.management import CommandError, call_command
from django.db import connection

from hardware.models import CarbonSource
from hardware.models.encrypted import WrongKey
from scheduling.models import Task, User, Webhook
from tests.support import build
from tests.support.attempts import task
from tide import backups, key_rotation

pytestmark = pytest.mark.django_db(transaction=True)

SECRETS = ["provider-key-€", "https://chat.example.org/hooks/private", "whsec_c2lnbmluZw==", "hf_private"]


@pytest.fixture(autouse=True)
def _secrets(owner, pool, clock):
    CarbonSource.objects.create(site=pool.site, kind="watttime", secret=SECRETS[0])
    Webhook.objects.create(name="chat", url=SECRETS[1], secret=SECRETS[2])
    task(owner, pool, environment={"TOKEN": SECRETS[3]})


@pytest.fixture
def backup(tmp_path):
    backups.take(tmp_path / "backup.zip")
    return tmp_path / "backup.zip"


@pytest.fixture
def old_key(backup, settings, tmp_path):
    """A file with the key that encrypted everything. The installation has another from here on."""
    (tmp_path / "old-key").write_text(f"{settings.SECRET_KEY}\n")
    settings.SECRET_KEY = "another key"
    return tmp_path / "old-key"


def readable():
    webhook, environment = Webhook.objects.get(), Task.objects.get().environment
    return [CarbonSource.objects.get().secret, webhook.url, webhook.secret, environment.get("TOKEN")]


def exposed(content):
    return [secret for secret in SECRETS if secret.encode() in content]


def stored():
    if connection.vendor == "sqlite":
        file = Path(connection.settings_dict["NAME"])
        return b"".join(each.read_bytes() for each in file.parent.glob(f"{file.name}*"))
    with connection.cursor() as cursor:
        cursor.execute("SELECT * FROM hardware_carbonsource, scheduling_webhook, scheduling_task")
        return repr(cursor.fetchall()).encode()


def test_secrets_are_read_back_but_not_stored_in_the_clear():
    assert readable() == SECRETS
    assert exposed(stored()) == []
    with pytest.raises(FieldError):
        Webhook.objects.filter(url=SECRETS[1])


def test_a_backup_holds_no_secret_no_key_and_no_session(client, admin, settings, tmp_path):
    client.force_login(admin)
    backups.take(tmp_path / "backup.zip")
    with ZipFile(tmp_path / "backup.zip") as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert exposed(content) == []
    assert settings.SECRET_KEY.encode() not in content
    assert Session.objects.get().session_key.encode() not in content


def test_another_host_restores_with_the_old_key_and_keeps_its_own(backup, old_key):
    call_command("restore", backup, "--replace", "--key-file", old_key)
    assert readable() == SECRETS


@pytest.mark.parametrize("key", [None, "a wrong key"])
def test_without_the_old_key_a_restore_says_what_it_needs_and_changes_nothing(backup, old_key, key):
    build.user("newcomer")
    old_key.write_text(key or "")
    with pytest.raises(CommandError, match=r"--key-file.*--discard-secrets"):
        call_command("restore", backup, "--replace", *(["--key-file", old_key] if key else []))
    assert User.objects.filter(username="newcomer").exists()


def test_with_the_key_lost_all_else_is_restored_and_the_losses_are_named(backup, old_key, capsys):
    call_command("restore", backup, "--replace", "--discard-secrets")
    assert not set(readable()) & set(SECRETS)
    assert "Webhooks whose address must be entered again: 1." in capsys.readouterr().err


def test_a_changed_key_stops_the_service_until_the_secrets_are_rekeyed(old_key):
    with pytest.raises(WrongKey, match="tide rekey"):
        call_command("serve", "--port", 0)
    call_command("rekey", "--key-file", old_key)
    key_rotation.require_right_key()
    assert readable() == SECRETS


def test_only_a_task_that_has_yet_to_end_makes_a_restore_need_the_key(settings, tmp_path, capsys):
    CarbonSource.objects.all().delete()
    Webhook.objects.all().delete()
    backups.take(tmp_path / "waiting.zip")
    Task.objects.update(state="finished")
    backups.take(tmp_path / "ended.zip")
    settings.SECRET_KEY = "another key"
    with pytest.raises(CommandError, match="--key-file"):
        call_command("restore", tmp_path / "waiting.zip", "--replace")
    with pytest.raises(CommandError, match="--key-file"):
        call_command("rekey")  # here the database holds the only copy
    call_command("restore", tmp_path / "ended.zip", "--replace")
    assert Task.objects.get().environment == {}
    assert "Ended tasks whose variables were left out" in capsys.readouterr().err
