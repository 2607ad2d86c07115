import shlex
from collections.abc import Iterator
from datetime import tzinfo
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandError, CommandParser

from hardware.tables import read_file
from scheduling.services.imports.bookings import (
    OVER,
    Collisions,
    Entry,
    Options,
    Outcome,
    Question,
    Report,
    Topic,
    import_bookings,
    parse_answer,
)
from tide.client.cli.output import counted, plain
from tide.management.base import TideCommand
from tide.management.options import add_table_options, argument_type, spelling_from, zone_from

REMEDIES = {
    Outcome.AMBIGUOUS: "Give --day-first or --month-first, or write dates like 2027-01-31.",
    Outcome.UNKNOWN: "Add the people, say who they are with --answer, or give --stand-in USER.",
    Outcome.INVALID: "Answer the questions and mend the invalid rows, or give --skip-bad-rows.",
    Outcome.COLLIDES: "Settle the collisions, or give --collisions skip or --collisions keep.",
}


class Command(TideCommand):
    help = "Import existing bookings from a CSV or XLSX sheet, all or nothing."

    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add("file", type=Path)
        add("--dry-run", action="store_true", help="show what would happen, and change nothing")
        add("--pool", default="", help="for rows that name no pool or machine")
        add("--time-zone", default=settings.TIME_ZONE, help="of the sheet's times (default: %(default)s)")
        add("--stand-in", default="", metavar="USER", help="holds the bookings of people without an account")
        add(
            "--collisions",
            default=Collisions.REFUSE.value,
            choices=[each.value for each in Collisions],
            help="refuse the sheet, skip those rows, or keep them as conflicts (default: %(default)s)",
        )
        add(
            "--answer",
            action="append",
            default=[],
            type=argument_type(parse_answer),
            metavar="TOPIC:WRITTEN=MEANT",
            help=f"such as 'person:J. Doe=jdoe'; the topics are {', '.join(Topic)}; may be repeated",
        )
        add_table_options(parser)
        order = parser.add_mutually_exclusive_group()
        for flag, day_first, date in (
            ("--day-first", True, "1 February"),
            ("--month-first", False, "2 January"),
        ):
            order.add_argument(
                flag, dest="day_first", action="store_const", const=day_first, help=f"01/02/2027 is {date}"
            )

    def handle(self, file: Path, dry_run: bool, **given: Any) -> None:
        options = Options(
            zone=zone_from(given),
            spelling=spelling_from(given, day_first=given["day_first"]),
            pool=given["pool"],
            stand_in=given["stand_in"],
            collisions=Collisions(given["collisions"]),
            answers=dict(given["answer"]),
        )
        report = import_bookings(None, read_file(file), file.name, options, preview=dry_run)
        for line in lines(report, options.zone, every_row=given["verbosity"] > 1):
            self.stdout.write(plain(line))
        if found := {entry.outcome for entry in report.obstacles}:
            remedies = " ".join(remedy for outcome, remedy in REMEDIES.items() if outcome in found)
            raise CommandError(f"{report} Nothing was saved. {remedies}")
        self.stdout.write(f"{report} Saved." if report.is_saved else f"{report} This was a dry run.")


def lines(report: Report, zone: tzinfo, every_row: bool) -> Iterator[str]:
    for entry in report.entries:
        if every_row or (entry.outcome is not Outcome.PRESENT and entry.detail != OVER):
            yield described(entry, zone)
    if not every_row and (over := [entry.row for entry in report.entries if entry.detail == OVER]):
        yield f"Left out, being over: {counted(len(over), 'row')}, from row {over[0]} to row {over[-1]}."
    yield from (f"Note: {note}" for note in report.notes)
    yield from map(asked, report.questions)


def asked(question: Question) -> str:
    likely = f", perhaps with {' or '.join(question.choices)}" if question.choices else ""
    return f"Question: {question} Give --answer {shlex.quote(f'{question.name}=ANSWER')}{likely}."


def described(entry: Entry, zone: tzinfo) -> str:
    facts = [entry.person, entry.place]
    if draft := entry.reservation:
        which = f" ({','.join(map(str, entry.gpu_indices))})" if entry.gpu_indices else ""
        facts = [draft.owner.username, draft.project.name, entry.place, f"GPUs: {draft.gpus}{which}"]
    if entry.start and entry.end:
        facts.append(
            " to ".join(f"{each.astimezone(zone):%Y-%m-%d %H:%M}" for each in (entry.start, entry.end))
        )
    return f"Row {entry.row}: {entry.label}: {', '.join(filter(None, facts))}. {entry.detail}".rstrip()
