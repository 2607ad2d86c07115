"""Importing a sheet: all of it, or none."""

from collections import defaultdict
from collections.abc import Mapping

from django.utils import timezone

from hardware.phrases import Phrase, sentences
from scheduling.core import access, bulk, events, ledger
from scheduling.engine.messages import Message
from scheduling.models import EventKind, Project, Reservation, User
from scheduling.services.imports.bookings.drafts import Drafts
from scheduling.services.imports.bookings.placement import place
from scheduling.services.imports.bookings.plan import UNREAD, Entry, Options, Outcome, Report
from scheduling.services.imports.bookings.sheet import Sheet
from scheduling.services.reservations import calendars, request_limit, review, transitions

APPROVED = Message("imported_approved")
REQUESTED = Message("imported")


def import_bookings(
    by: User | None, data: bytes, file: str, options: Options, *, preview: bool = False
) -> Report:
    """Saves nothing if it is a preview, or if the report has obstacles. `by` is None for the operator.

    Raises BadFile if the sheet as a whole cannot be read.
    """
    access.require_admin(by, Phrase("import bookings"))
    sheet, last_change = Sheet(data, file, options.spelling), events.latest()
    drafts = Drafts(sheet, options, timezone.now())
    report = _plan(drafts, {})
    if preview or report.obstacles:
        return report
    with ledger.locked() as now:
        if events.latest() != last_change:  # it was overtaken, so each booking is checked again
            drafts.look_up(now)
            report = _plan(drafts, {entry.row: entry for entry in report.entries})
        if report.obstacles:
            return report
        _save(report, by)
    # One by one, so that others get the lock in between. The tick would finish what a crash left.
    for entry in report.to_save:
        if entry.reservation and not entry.fit:
            review.bring_up_to_date(entry.reservation, calendars.PoolCalendar(entry.reservation.pool_id))
    return report


def _plan(drafts: Drafts, earlier: Mapping[int, Entry]) -> Report:
    entries = drafts.entries(earlier)
    place(entries, drafts.now, earlier)
    _apply_cap([entry for entry in entries if entry.outcome in drafts.options.collisions.undecided])
    if drafts.options.spelling.skip_bad_rows:
        entries = _without_bad_rows(entries, drafts.sheet)
    notes = [*drafts.periods.notes, *drafts.sheet.notes]
    if created := [project.name for project in drafts.new_projects.values()]:
        notes.append(
            Phrase("It names {count:new_projects}: {names}.", count=len(created), names=created[:20])
        )
    return Report(entries, notes, drafts.options.collisions)


def _apply_cap(entries: list[Entry]) -> None:
    """Each of these rows becomes one of its owner's undecided requests."""
    by_owner = defaultdict(list)
    for entry in entries:
        if entry.reservation:
            by_owner[entry.reservation.owner].append(entry)
    for owner, requests in by_owner.items():
        if over_cap := request_limit.refusal(owner, len(requests)):
            for entry in requests[request_limit.spare(owner) :]:
                entry.mark(Outcome.INVALID, sentences(entry.detail, str(over_cap)))


def _without_bad_rows(entries: list[Entry], sheet: Sheet) -> list[Entry]:
    for entry in entries:
        if entry.outcome in UNREAD:
            entry.outcome, entry.reservation = Outcome.LEFT_OUT, None
    unread = [
        Entry(int(error.row or 0), "", Outcome.LEFT_OUT, error.problem) for error in sheet.table.left_out
    ]
    return sorted([*entries, *unread], key=lambda entry: entry.row)


def _save(report: Report, by: User | None) -> None:
    planned = [(entry.reservation, entry.fit) for entry in report.to_save if entry.reservation]
    reservations = [reservation for reservation, _ in planned]
    _create_projects(reservations, by)
    bulk.create(reservations)
    transitions.approve({each: fit for each, fit in planned if fit}, APPROVED, by)
    kind = EventKind.RESERVATION_REQUESTED
    events.record_all([events.draft(kind, each, REQUESTED, by=by) for each, fit in planned if not fit])
    report.is_saved = True


def _create_projects(reservations: list[Reservation], by: User | None) -> None:
    """The members of a new project are all whom the sheet books for in it."""
    members = [(each.project, each.owner) for each in reservations if each.project.pk is None]
    for project, _ in members:
        if project.pk is None:
            project.save()
            events.record(
                EventKind.PEOPLE_CHANGED, project, Message("project_created", project=project), by=by
            )
    membership = Project.members.through
    membership.objects.bulk_create(membership(project=project, user=user) for project, user in set(members))
