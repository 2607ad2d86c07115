"""A class is a project with students, a share for each, and a weekly reservation."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from math import ceil

from django.db.models import Q
from django.db.models.functions import Lower
from django.utils import timezone

from hardware.models import Pool
from hardware.phrases import Phrase
from scheduling.backends import registry
from scheduling.core import access, default_projects, ledger, sharing
from scheduling.engine.parts import LEAST_GPUS, WHOLE, from_parts, is_part
from scheduling.errors import Invalid
from scheduling.models import Project, Task, User
from scheduling.models.project import ProjectRole
from scheduling.services.admin import projects
from scheduling.services.reservations import Repeat, ReservationSpec, node_counts, recurrence, refusal_of

MAX_SEATS = 1000
USUAL_WEEKS = 13
SEPARATORS = ",;，；、"
ADDRESS = re.compile(rf'[^\s<>"{SEPARATORS}]{{1,64}}@[^\s<>"{SEPARATORS}]{{1,255}}')


@dataclass(frozen=True, kw_only=True)
class ClassSpec:
    """Days and times are in the teacher's zone. Errors name these fields."""

    name: str
    pool: str
    seats: int
    gpus: int
    weekday: int  # Monday is 0
    start: time
    end: time
    weeks: int = USUAL_WEEKS
    not_before: date | None = None


@dataclass
class Enrolled:
    added: list[str] = field(default_factory=list)  # user names
    present: list[str] = field(default_factory=list)  # they keep the role that they had
    unknown: list[str] = field(default_factory=list)  # as the roster wrote them


def class_pools() -> list[Pool]:
    """Those where a student can open a notebook, with the likeliest choice first."""
    backends = registry.backends_with(runs_notebooks=True)
    pools = Pool.objects.filter(backend__in=backends, status=Pool.Status.ACTIVE)
    return sorted(pools, key=lambda pool: (not pool.gpu_sharing, registry.capabilities(pool).runs_as_service))


def share_for(seats: int, gpus: int) -> float:
    """The most that each seat can have, given that a part of a GPU never spans two."""
    return gpus // seats or from_parts(WHOLE // ceil(seats / gpus))


def set_up(teacher: User, spec: ClassSpec) -> tuple[Project, recurrence.Repeats]:
    """The project and the request for its dates, or neither."""
    _check(spec, pool := access.find_pool(spec.pool))
    share, (start, end) = _deliverable_share(spec, pool), _first_period(spec, teacher)
    terms = ReservationSpec(project=spec.name, pool=pool.pk, gpus=spec.gpus, start=start, end=end)
    weekly = Repeat("week", start.date() + timedelta(weeks=spec.weeks - 1))
    with ledger.locked():
        usual = default_projects.stored(teacher)
        project = projects.create(spec.name, by=teacher)
        projects.change(project, by=teacher, student_gpus=share)
        repeats = recurrence.request_series(teacher, _spread(teacher, terms), weekly)
        # The teacher's own work goes where it went before.
        default_projects.forget(teacher, project)
        if usual:
            default_projects.store(teacher, usual.project, pinned=usual.pinned)
    return project, repeats


def still_needed(project: Project, pool: Pool) -> list[str]:
    """What an admin must set up before the students' notebooks can start."""
    needs = [problem for _, problem in registry.BACKENDS[pool.backend].validate(pool, Task(project=project))]
    if registry.capabilities(pool).runs_containers and not pool.session_image:
        needs.append(Phrase("{pool} has no default image for notebooks. Ask an admin.", pool=pool))
    return needs


def add_students(project: Project, roster: str, *, by: User) -> Enrolled:
    """The roster has user names or e-mail addresses. An address counts only if one account has it."""
    projects.require_member(by, project, Phrase("add students"))
    entries = roster_entries(roster)
    if not 0 < len(entries) <= MAX_SEATS:
        raise Invalid.at(
            "roster",
            Phrase("A roster has 1 to {most:,} people, and this has {n:,}.", most=MAX_SEATS, n=len(entries)),
        )
    enrolled = Enrolled()
    with ledger.locked():
        by_name = _people([cell for entry in entries for cell in _cells(entry)], "username")
        by_address = _people(entries if may_use_addresses(by) else [], "email")
        members = set(project.members.all())
        for entry in entries:
            named = {person for cell in _cells(entry) for person in by_name[cell.lower()]}
            found = list(named) or by_address[entry.lower()]
            if len(found) != 1:
                enrolled.unknown.append(entry)
            elif found[0] in members:
                enrolled.present.append(found[0].username)
            else:
                projects.add_member(project, found[0], by=by, role=ProjectRole.STUDENT)
                members.add(found[0])
                enrolled.added.append(found[0].username)
    return enrolled


def may_use_addresses(user: User) -> bool:
    """Anyone can make a project, and its roster would tell them whose an address is."""
    return access.Rights(user).is_approver


def roster_entries(roster: str) -> list[str]:
    """One for each person: an address, a user name, or a spreadsheet's row that has no address."""
    found = (each for line in roster.lstrip("\ufeff").splitlines() for each in _entries_on(line))
    return list(dict.fromkeys(entry for each in found if (entry := each.strip().strip('"')[:254])))


def _entries_on(line: str) -> list[str]:
    """A row stays whole, since a given name in one of its cells may be someone else's user name."""
    return ADDRESS.findall(line) or ([line] if "\t" in line.strip() else re.split(f"[{SEPARATORS}]", line))


def _cells(entry: str) -> list[str]:
    return [cell.strip().strip('"') for cell in entry.split("\t")]


def _people(entries: list[str], column: str) -> dict[str, list[User]]:
    found: dict[str, list[User]] = defaultdict(list)
    active = User.objects.filter(is_active=True).annotate(key=Lower(column))
    # SQLite lowers only ASCII, so other names must be written as they are stored.
    for person in active.filter(
        Q(key__in={each.lower() for each in entries}) | Q((f"{column}__in", entries))
    ):
        found[getattr(person, column).lower()].append(person)
    return found


def _check(spec: ClassSpec, pool: Pool) -> None:
    limits = {"seats": MAX_SEATS, "gpus": MAX_SEATS, "weeks": recurrence.MAX_DATES}
    for name, most in limits.items():
        if not 1 <= getattr(spec, name) <= most:
            raise Invalid.at(name, Phrase("This must be from 1 to {most:,}.", most=most))
    if spec.end <= spec.start:
        raise Invalid.at("end", Phrase("The end must be after the start, on the same day."))
    if spec.not_before and spec.not_before.year > timezone.now().year + 10:
        raise Invalid.at("not_before", Phrase("It must begin within ten years."))
    if not registry.capabilities(pool).runs_notebooks:
        raise Invalid.at("pool", Phrase("{pool} has no notebooks. Choose another pool.", pool=pool))
    if spec.seats > spec.gpus and not pool.gpu_sharing:
        advice = Phrase(
            "{pool} gives out only whole GPUs. Book one for each seat, or ask an admin to allow parts.",
            pool=pool,
        )
        raise Invalid.at("pool", advice)


def _deliverable_share(spec: ClassSpec, pool: Pool) -> float:
    """A cluster gives no part of a GPU but its time slices, so a seat gets the largest that fits."""
    share = share_for(spec.seats, spec.gpus)
    slices = sharing.time_slices(pool.nodes.all()) if is_part(share) else None
    if slices == set():
        raise Invalid.at("seats", sharing.NOT_TIME_SLICED)
    if share < (least := min(slices or [LEAST_GPUS])):
        raise Invalid.at("seats", Phrase("At most {most} seats can share each GPU.", most=round(1 / least)))
    return max(each for each in slices if each <= share) if slices else share


def _spread(teacher: User, terms: ReservationSpec) -> ReservationSpec:
    """Seats need not be spread evenly, so ten GPUs can also be a node of eight and a node of two."""
    even = node_counts.on_fewest_nodes(terms)
    named = node_counts.on_largest_nodes(terms) if refusal_of(teacher, even) else None
    return named if named and not refusal_of(teacher, named) else even


def _first_period(spec: ClassSpec, teacher: User) -> tuple[datetime, datetime]:
    """Today's counts if it has not ended."""
    now = timezone.now().astimezone(teacher.zone)
    earliest = now.date() + timedelta(days=spec.end <= now.time())
    earliest = max(earliest, spec.not_before or earliest)
    day = earliest + timedelta(days=(spec.weekday - earliest.weekday()) % 7)
    return datetime.combine(day, spec.start, teacher.zone), datetime.combine(day, spec.end, teacher.zone)
