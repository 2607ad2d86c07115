import json
import re
import shutil
import tempfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.management import call_command
from django.core.management.color import no_style
from django.db import DataError, IntegrityError, connection
from django.db.migrations.executor import MigrationExecutor

from scheduling.backends import runs
from scheduling.core import events, ledger
from scheduling.engine.messages import Message
from scheduling.errors import Conflict, Invalid
from scheduling.models import Event, EventKind, Replica, Scheduler
from scheduling.models.attempt import PRESENT
from tide.backups import tables
from tide.backups.export import RUN_FILES
from tide.key_rotation import OldKey, Rekeyed, rekey

RUN_FILE = re.compile(rf"files/runs/{runs.NAME.pattern}/({'|'.join(RUN_FILES)})")
SIGNS_OF_USE = ("accounts_user", "hardware_site")


@dataclass(frozen=True)
class Restored:
    taken_at: str
    rows: int
    losses: list[str]  # a sentence for each kind of secret that was discarded


def restore(file: Path, *, replace: bool = False, old_key: OldKey | None = None) -> Restored:
    """The rows change in one transaction, so a failure leaves them as they were."""
    try:
        with ZipFile(file) as archive:
            manifest = _manifest(archive, file)
            wanted = _migrate_to(manifest)
            rekeyed = _restore_database(archive, manifest, wanted, replace, old_key or OldKey())
            _restore_files(archive)
    except OSError as error:
        raise Invalid(f"Cannot restore {file}: {error.strerror}: {error.filename}.") from None
    except (BadZipFile, zlib.error, EOFError):
        raise Invalid(f"{file} is damaged, cut short, or not a backup. Nothing was restored.") from None
    call_command("migrate", verbosity=0, skip_checks=True)
    Scheduler.objects.update(lease_until=None, nudged=False)
    live = Replica.objects.filter(state__in=PRESENT).select_related("attempt")
    runs.stop_all_but({runs.folder_of(replica) for replica in live})  # the backup knows of no others
    rows = sum(table["rows"] for name, table in manifest["tables"].items() if name not in tables.SIGN_INS)
    return Restored(manifest["taken_at"], rows, rekeyed.losses())


def _manifest(archive: ZipFile, file: Path) -> dict[str, Any]:
    if archive.testzip():
        raise BadZipFile
    try:
        manifest = json.loads(archive.read("manifest.json"))
        is_ours = manifest["format"] == tables.FORMAT and {"migrations", "tables"} < manifest.keys()
    except (KeyError, ValueError, TypeError):
        is_ours = False
    if not is_ours:
        raise Invalid(f"{file} is not a backup that this version of Compute Tide can read.")
    return manifest


def _migrate_to(manifest: dict[str, Any]) -> dict[str, tables.Table]:
    """Migrate the database to the schema that the backup was taken from."""
    executor = MigrationExecutor(connection)
    targets = [(app, name) for app, name in manifest["migrations"]]
    if unknown := [
        f"{app}.{name}" for app, name in targets if (app, name) not in executor.loader.graph.nodes
    ]:
        raise Invalid(f"The backup is from a newer version: it needs {unknown[0]}. Upgrade first.")
    wanted = tables.at(targets)
    theirs = {name: table["columns"] for name, table in manifest["tables"].items()}
    if theirs != {name: tables.columns(table) for name, table in wanted.items()}:
        raise Invalid("The backup's tables are not this version's. Restore it with the version that took it.")
    needed = {node for target in targets for node in executor.loader.graph.forwards_plan(target)}
    if (executor.loader.applied_migrations.keys() & executor.loader.graph.nodes.keys()) - needed:
        raise Conflict("The backup is from an older version. Restore it into a new database or data folder.")
    executor.migrate(targets)
    return wanted


def _restore_database(
    archive: ZipFile,
    manifest: dict[str, Any],
    wanted: dict[str, tables.Table],
    replace: bool,
    old_key: OldKey,
) -> Rekeyed:
    audit_log = wanted[Event._meta.db_table]._base_manager
    name = "the backup"
    try:
        with ledger.locked() as now, connection.cursor() as cursor:
            if not replace and any(wanted[each]._base_manager.exists() for each in SIGNS_OF_USE):
                raise Conflict("This installation has data of its own. Add --replace to discard it.")
            before = events.latest()
            for name, table in wanted.items():  # foreign keys are checked at the commit, so any order will do
                cursor.execute(f"DELETE FROM {connection.ops.quote_name(name)}")
                if name in tables.SIGN_INS:
                    continue
                with archive.open(f"tables/{name}.jsonl") as lines:
                    if tables.load(table, lines) != manifest["tables"][name]["rows"]:
                        raise BadZipFile
            name = "the backup"
            rekeyed = rekey(wanted.values(), old_key, from_backup=True)
            # Above every id that was ever the latest here, or a running process could trust an old cache.
            audit_log.create(
                id=max(before, events.latest()) + 1,
                at=now,
                kind=EventKind.SETTINGS_CHANGED.value,
                message=Message("restored", taken_at=manifest["taken_at"]),
            )
            for statement in connection.ops.sequence_reset_sql(no_style(), list(wanted.values())):
                cursor.execute(statement)
    except (DataError, IntegrityError, KeyError, ValueError, ValidationError) as error:
        cause = str(error).partition("\n")[0]
        raise Invalid(f"A row of {name} cannot be stored here: {cause}. Nothing was restored.") from None
    return rekeyed


def _restore_files(archive: ZipFile) -> None:
    for member in filter(RUN_FILE.fullmatch, archive.namelist()):
        file = settings.TIDE_DATA_DIR / member.removeprefix("files/")
        if not file.exists():  # an existing file is at least as new, and a task may be writing it
            _extract(archive, member, file)


def _extract(archive: ZipFile, member: str, file: Path) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with archive.open(member) as source, tempfile.NamedTemporaryFile(dir=file.parent, delete=False) as draft:
        shutil.copyfileobj(source, draft)
    Path(draft.name).replace(file)
