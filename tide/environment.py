"""Reading and checking what the settings take from outside."""

import contextlib
import json
import os
import tempfile
from pathlib import Path
from urllib.parse import SplitResult, urlsplit
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from django.core.exceptions import ImproperlyConfigured
from django.core.management.utils import get_random_secret_key


def data_folder(path: str) -> Path:
    folder = Path(path).expanduser().resolve()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ImproperlyConfigured(f"TIDE_DATA_DIR: cannot create {folder}: {error.strerror}.") from None
    return folder


def stored_secret(file: Path) -> str:
    """The installation's secret key, generated on first use."""
    if not file.exists():
        # A link appears whole or not at all, so processes that start together agree on one key.
        with tempfile.NamedTemporaryFile("w", dir=file.parent) as draft:
            draft.write(get_random_secret_key())
            draft.flush()
            os.fsync(draft.fileno())
            with contextlib.suppress(FileExistsError):
                os.link(draft.name, file)
    return file.read_text().strip()


def origin(setting: str, url: str) -> SplitResult:
    parts = urlsplit(url.strip().rstrip("/").lower())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.path or parts.query:
        raise ImproperlyConfigured(
            f"{setting}: {url!r} must look like https://tide.example.org, with no path."
        )
    return parts


def time_zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ImproperlyConfigured(f"TIDE_TIME_ZONE: {name!r} is not a zone such as Europe/Berlin.") from None


def name_map(setting: str, text: str) -> dict[str, str]:
    with contextlib.suppress(ValueError):
        names = json.loads(text or "{}")
        if isinstance(names, dict) and all(isinstance(name, str) for name in names.values()):
            return names
    raise ImproperlyConfigured(f'{setting}: {text!r} must be JSON such as {{"their name": "our name"}}.')


def broker_url(url: str) -> str:
    if url and not url.startswith(("redis://", "rediss://")):
        raise ImproperlyConfigured("TIDE_BROKER_URL must begin with redis:// or rediss://.")
    return url or "folder://localhost"


def one_of(setting: str, value: str, *choices: str) -> str:
    if value not in choices:
        raise ImproperlyConfigured(f"{setting}: {value!r} is not one of {', '.join(choices)}.")
    return value
