"""Options that several commands share."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from django.core.management import CommandError

from hardware.tables import Spelling
from hardware.tables.columns import parse_mapping
from tide.key_rotation import OldKey


def add_table_options(parser: ArgumentParser) -> None:
    parser.add_argument("--encoding", help="such as gb18030 or cp1252, if it is not found by itself")
    parser.add_argument(
        "--column",
        action="append",
        default=[],
        type=argument_type(parse_mapping),
        metavar="HEADER=NAME",
        help="read this header as that column, or not at all with HEADER=-; may be repeated",
    )
    parser.add_argument("--skip-bad-rows", action="store_true", help="leave out rows that cannot be read")


def spelling_from(options: Mapping[str, Any], **others: Any) -> Spelling:
    columns = dict(options["column"])
    return Spelling(options["encoding"], columns=columns, skip_bad_rows=options["skip_bad_rows"], **others)


def zone_from(options: Mapping[str, Any]) -> ZoneInfo:
    try:
        return ZoneInfo(options["time_zone"])
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise CommandError(f"{options['time_zone']!r} is not a time zone like Europe/Berlin.") from None


def argument_type(parse: Callable[[str], tuple[str, str]]) -> Callable[[str], tuple[str, str]]:
    """argparse would replace the message of a ValueError with its own."""

    def checked(text: str) -> tuple[str, str]:
        try:
            return parse(text)
        except ValueError as error:
            raise ArgumentTypeError(str(error)) from None

    return checked


def add_key_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--key-file", type=Path, metavar="FILE", help="holds the secret key that encrypted the secrets"
    )
    parser.add_argument(
        "--discard-secrets",
        action="store_true",
        help="if that key is lost: drop providers' keys, webhooks' addresses and tasks' variables",
    )


def old_key_from(options: Mapping[str, Any]) -> OldKey:
    file: Path | None = options["key_file"]
    try:
        key = file.read_text("utf-8-sig", "replace").strip() if file else ""
    except OSError as error:
        raise CommandError(f"Cannot read {file}: {error.strerror}.") from None
    if file and not key:
        raise CommandError(f"{file} is empty.")
    return OldKey(key, is_lost=options["discard_secrets"])
