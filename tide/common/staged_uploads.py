"""Uploaded files between their preview and its confirmation: a browser cannot be made to send them again."""

import re
import secrets
import time
from pathlib import Path
from typing import NamedTuple
from zipfile import ZipFile

from django.conf import settings

from hardware.errors import BadFile
from hardware.phrases import Phrase
from scheduling.models import User

LIFETIME_S = 3600


class StagedUpload(NamedTuple):
    key: str  # ends with the second at which it expires
    files: list[tuple[str, bytes]]


def stage(user: User, files: list[tuple[str, bytes]]) -> StagedUpload:
    key = f"{secrets.token_hex(16)}-{int(time.time()) + LIFETIME_S}"
    _folder().mkdir(mode=0o700, exist_ok=True)
    with ZipFile(_path(user, key), "x") as archive:
        for index, (name, data) in enumerate(files):
            archive.writestr(f"{index}/{name}", data)  # two files may have one name
    return StagedUpload(key, files)


def fetch(user: User, key: str) -> StagedUpload:
    if not re.fullmatch("[0-9a-f]{32}-[0-9]{1,12}", key):
        raise BadFile(Phrase("Choose one or more files."))
    delete_expired()
    try:
        with ZipFile(_path(user, key)) as archive:
            return StagedUpload(
                key, [(name.partition("/")[2], archive.read(name)) for name in archive.namelist()]
            )
    except FileNotFoundError:
        raise BadFile(
            Phrase("Those files were imported already, or uploaded over an hour ago. Choose them again.")
        ) from None


def discard(user: User, key: str) -> None:
    _path(user, key).unlink(missing_ok=True)


def delete_expired() -> None:
    for path in _folder().glob("*-*-*[0-9].zip"):
        if int(path.stem.rpartition("-")[2]) < time.time():
            path.unlink(missing_ok=True)


def _folder() -> Path:
    return settings.TIDE_DATA_DIR / "uploads"


def _path(user: User, key: str) -> Path:
    return _folder() / f"{user.pk}-{key}.zip"
