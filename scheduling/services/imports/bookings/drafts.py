"""From a sheet's rows to unsaved reservations. Nothing here writes."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import cache
from typing import Any

from hardware.errors import BadFile, quoted
from hardware.models import Node, Pool
from hardware.names import name_key
from hardware.phrases import Phrase, sentences
from hardware.tables.numbers import is_missing
from scheduling.core import access, default_projects
from scheduling.errors import Forbidden, Invalid, Refusal
from scheduling.models import Project, Reservation, User
from scheduling.models.reservation import LIVE
from scheduling.services.imports.bookings.gpu_cells import Gpus, read_gpus
from scheduling.services.imports.bookings.names import People, Places
from scheduling.services.imports.bookings.periods import Ambiguous, Periods
from scheduling.services.imports.bookings.plan import OVER, Entry, Options, Outcome
from scheduling.services.imports.bookings.questions import Answers, Question, spelling
from scheduling.services.imports.bookings.sheet import Sheet
from scheduling.services.imports.bookings.statuses import Status, Statuses
from scheduling.services.reservations import create, node_counts, rules
from scheduling.services.reservations.create import ReservationSpec

MAX_BOOKINGS = 500  # saving them holds the ledger lock
MAX_PURPOSE = create.TEXTS["purpose"]
NOBODY = {"", "free", "available", "vacant", "空闲"}


class Drafts:
    def __init__(self, sheet: Sheet, options: Options, now: datetime) -> None:
        self.sheet, self.options, self.answers = sheet, options, Answers(options.answers)
        self.periods = Periods(sheet.table, sheet.rows, options.zone, now.year, self.answers)
        self.statuses = Statuses(sheet.rows, "approved" in sheet.table, self.answers)
        self.sizes: dict[tuple[object, ...], dict[str, Any]] = {}
        self.look_up(now)

    def look_up(self, now: datetime) -> None:
        """Read all that can change between two readings of the sheet."""
        options, self.now, self.people = self.options, now, People(self.answers)
        self.places = Places(access.find_pool(options.pool) if options.pool else None, self.answers)
        self.stand_in = self._stand_in(options.stand_in) if options.stand_in else None
        self.new_projects: dict[str, Project] = {}
        self.existing_projects = set(Project.objects.values_list("name", flat=True))
        self.project_names = {spelling(name): name for name in sorted(self.existing_projects)}
        self.rows_by_key: dict[str, int] = {}
        self.default_project, self.find_project = cache(default_projects.name_for), cache(access.find_project)
        self.require_pool = cache(access.require_pool)
        earlier = Reservation.objects.exclude(import_key="")
        self.imported = dict(earlier.values_list("import_key", "id"))
        live = Reservation.objects.filter(state__in=LIVE, import_key="")
        self.booked = {
            tuple(terms): pk for pk, *terms in live.values_list("id", "owner", "pool", "gpus", "start", "end")
        }

    def entries(self, earlier: Mapping[int, Entry] = {}) -> list[Entry]:
        """A row that made no booking in an `earlier` reading is not read again."""
        entries = []
        for row, cells in zip(self.sheet.table.rows, self.sheet.rows, strict=True):
            if row in earlier and not earlier[row].reservation:
                entries.append(earlier[row])
                continue
            entries.append(entry := Entry(row, (cells["person"] or cells["email"])[:100]))
            try:
                self._read(entry, cells)
            except Ambiguous as doubt:
                entry.mark(Outcome.AMBIGUOUS, str(doubt))
            except Question as question:
                entry.mark(Outcome.INVALID, str(question))
                entry.question = question.with_traceback(None)
            except (ValueError, Refusal) as problem:
                entry.mark(Outcome.INVALID, str(problem))
            if len(self.rows_by_key) > MAX_BOOKINGS:
                too_many = Phrase(
                    "It has more than the limit of {most:,} bookings to come. Split it.", most=MAX_BOOKINGS
                )
                raise BadFile(too_many, self.sheet.table.file)
        return entries

    def _stand_in(self, name: str) -> User:
        if (found := self.people.named(name)) is None:
            raise Invalid.at("stand_in", Phrase("There is no active user {text}.", text=quoted(name)))
        return found

    def _read(self, entry: Entry, cells: dict[str, str]) -> None:
        if _is_vacant(cells):
            return entry.mark(Outcome.LEFT_OUT, Phrase("Nobody has booked it."))
        entry.place = (cells["machine"] or cells["pool"])[:100]
        # Nothing is asked about a row that is left out whatever the answer.
        with suppress(ValueError):
            entry.start, entry.end = self.periods.read(cells)
        if entry.end and entry.end <= self.now:
            return entry.mark(Outcome.LEFT_OUT, OVER)
        status, marked = self.statuses.read(cells)
        if status is Status.CANCELLED:
            return entry.mark(Outcome.LEFT_OUT, marked)
        start, end = (entry.start, entry.end) if entry.start and entry.end else self.periods.read(cells)
        if source := self.sheet.dated_by.get(entry.row):
            entry.remark(Phrase("It has the date of row {row}.", row=source))
        pool, nodes = self.places.find(cells["pool"], cells["machine"])
        entry.place, gpus = ", ".join(map(str, nodes)) or str(pool), read_gpus(cells, self.answers)
        if not entry.person:
            raise ValueError(Phrase("It names nobody."))
        known = self.people.find(cells["person"], cells["email"])
        # By the written name too, so that a row is still recognised after its person gets an account.
        terms = (
            [node.pk for node in nodes] or pool.pk,
            (gpus.number, gpus.indices),
            start.timestamp(),
            end.timestamp(),
        )
        keys = [_key(who, *terms) for who in (known and known.pk, spelling(entry.person)) if who]
        if earlier := next((self.imported[key] for key in keys if key in self.imported), None):
            return entry.mark(
                Outcome.PRESENT, Phrase("It was imported as reservation {number}.", number=earlier)
            )
        if (twin := self.rows_by_key.setdefault(keys[0], entry.row)) != entry.row:
            return entry.mark(Outcome.LEFT_OUT, Phrase("It repeats row {row}.", row=twin))
        entry.question = None if known else self.people.ask_about(cells["person"] or cells["email"])
        if not (owner := known or self.stand_in):
            return entry.mark(Outcome.UNKNOWN, str(entry.question))
        spec = ReservationSpec(
            project=self._project_name(cells["project"]) or self.default_project(owner),
            pool=pool.pk,
            start=start,
            end=end,
            gpus=gpus.number,
            gpu_model=self.places.model(cells["gpu_model"] or gpus.model, pool, nodes),
            named_nodes=[node.pk for node in nodes],
            applicant="" if known else entry.person,
            purpose=cells["purpose"][:MAX_PURPOSE],
        )
        draft = self._draft(owner, self._sized(spec, pool, nodes, gpus), pool)
        if same := self.booked.get((owner.pk, pool.pk, draft.gpus, start, end)):
            return entry.mark(
                Outcome.PRESENT, Phrase("It was already booked, as reservation {number}.", number=same)
            )
        draft.import_key = keys[0]
        if draft.gpus and not (cells["gpus"] or cells["gpu_ids"]):
            entry.remark(Phrase("It gives no number of GPUs, so it takes them all."))
        if len(cells["purpose"]) > MAX_PURPOSE:
            entry.remark(Phrase("Its purpose is cut to {most:,} characters.", most=MAX_PURPOSE))
        if status is Status.PENDING:
            entry.outcome = Outcome.PENDING
            entry.remark(_as_a_request(marked, draft, gpus))
        entry.reservation, entry.gpu_indices = draft, gpus.indices
        return None

    def _draft(self, owner: User, spec: ReservationSpec, pool: Pool) -> Reservation:
        """As `create.draft`, without its queries for every row."""
        project = self._project(owner, spec)
        values = create.cleaned(spec, self.now, pool) | create.payer_fields(owner, project)
        self.require_pool(owner, pool, project.group)
        return Reservation(created_at=self.now, **values)

    def _sized(self, spec: ReservationSpec, pool: Pool, nodes: Sequence[Node], gpus: Gpus) -> ReservationSpec:
        if gpus.indices:
            if not nodes:
                raise ValueError(Phrase("It says which GPUs, but not of which machine."))
            if gpus.number not in (0, listed := len(gpus.indices) * len(nodes)):
                raise ValueError(
                    Phrase("It counts {count} GPUs, but lists {listed}.", count=gpus.number, listed=listed)
                )
            spec = replace(spec, gpus=listed)
        if not spec.gpus and not nodes:
            raise ValueError(Phrase("It needs a number of GPUs, or a machine to book whole."))
        shape = (pool.pk, tuple(nodes), spec.gpus, spec.gpu_model)
        if shape not in self.sizes:
            spread = node_counts.on_fewest_nodes(spec)
            self.sizes[shape] = {"node_count": spread.node_count, **create.whole_nodes(spread, pool)}
        return replace(spec, **self.sizes[shape])

    def _project_name(self, written: str) -> str:
        """`Vision` and `vision.` create no second project beside `vision`."""
        if written in self.existing_projects:
            return written
        return self.project_names.setdefault(spelling(written).rstrip("."), written)

    def _project(self, owner: User, spec: ReservationSpec) -> Project:
        """A sheet can create a project, but adds no member to one that exists."""
        try:
            project = self.find_project(owner, spec.project)
        except Forbidden:
            raise ValueError(
                Phrase(
                    "{person} is not a member of {project}. Add them to it.",
                    person=owner,
                    project=quoted(spec.project),
                )
            ) from None
        return project if project.pk else self.new_projects.setdefault(name_key(spec.project), project)


def _is_vacant(cells: Mapping[str, str]) -> bool:
    others = (cells[name] for name in ("email", "project", "gpus", "purpose"))
    return cells["person"].casefold() in NOBODY and all(map(is_missing, others))


def _as_a_request(reason: str, draft: Reservation, gpus: Gpus) -> str:
    outcome = (
        Phrase("It becomes a request, which the pool approves by itself if it fits.")
        if rules.is_automatic(draft)
        else Phrase("It becomes a request, for the approvers.")
    )
    return sentences(reason, outcome, Phrase("A request cannot name its GPUs.") if gpus.indices else "")


def _key(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]
