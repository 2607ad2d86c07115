"""The side bar's sections and their tabs. A page gets its place from its address, so templates name none."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from django.urls import reverse
from django.utils.functional import Promise
from django.utils.translation import pgettext_lazy

from hardware.models import CarbonSource, Pool
from hardware.phrases import Phrase
from scheduling.backends import registry
from scheduling.core import prices
from scheduling.core.access import Rights
from scheduling.models import Amendment, Reservation, ReservationState
from scheduling.services.notifications import inbox

# These run on every page, and Django takes longer to build them than the database to answer.
_BACKENDS = Pool.objects.order_by().values_list("backend", flat=True)
_REQUESTS = Reservation.objects.filter(state=ReservationState.PENDING).order_by().values_list("id", "pool")
_AMENDED = Amendment.objects.filter(state=Amendment.State.PENDING).order_by()
_WAITING = _REQUESTS.union(_AMENDED.values_list("reservation", "reservation__pool"))


class Viewer(Rights):
    """A user's rights, and what this installation has for them."""

    @cached_property
    def _backends(self) -> set[str]:
        return set(_BACKENDS.all())

    @property
    def has_tasks(self) -> bool:
        return not self._backends.isdisjoint(registry.backends_with(runs_tasks=True))

    @property
    def has_unix_accounts(self) -> bool:
        may_link = not self._backends.isdisjoint(registry.backends_with(runs_as_user=True))
        return may_link or self.user.logins.filter(runs_tasks=True).exists()

    @cached_property
    def has_carbon(self) -> bool:
        return CarbonSource.objects.exists()


@dataclass(frozen=True)
class Tab:
    route: str
    label: str | Promise
    shown_to: Callable[[Viewer], bool] = lambda viewer: True
    also: tuple[str, ...] = ()  # the addresses that belong to it, beside those under its own

    @cached_property
    def url(self) -> str:
        return reverse(self.route)

    def coverage(self, path: str) -> int:
        """The length of its longest address that the path lies under, or 0."""
        addresses = (self.url, *self.also)
        under = (each for each in addresses if path == each or (each != "/" and path.startswith(each)))
        return max(map(len, under), default=0)


@dataclass(frozen=True)
class Section:
    """An entry of the side bar. It leads to its first tab, which is for all who see the section."""

    label: str
    icon: str
    tabs: tuple[Tab, ...]
    shown_to: Callable[[Viewer], bool] = lambda viewer: True
    count: Callable[[Viewer], int] = lambda viewer: 0
    """How many things there wait for the viewer. It runs on every page, so it is one cheap query."""


@dataclass(frozen=True)
class Link:
    url: str
    label: str | Promise
    current: bool
    icon: str = ""
    count: int = 0


def _is_admin(viewer: Viewer) -> bool:
    return viewer.is_admin


def _undecided(viewer: Viewer) -> int:
    return sum(viewer.approves(pool) for _, pool in _WAITING.all())


SECTIONS = (
    Section(Phrase("Home"), "house", (Tab("overview", Phrase("Home")),)),
    Section(
        Phrase("Book"),
        "calendar-plus",
        (
            Tab("find", Phrase("Book GPUs"), also=("/reservations/new/",)),
            Tab("timeline", Phrase("Timeline")),
            Tab("reservations", pgettext_lazy("list", "Reservations")),
        ),
    ),
    Section(
        Phrase("Tasks"),
        "square-terminal",
        (
            Tab("tasks", Phrase("Tasks")),
            Tab("queue", Phrase("Queue")),
            Tab("scheduler", Phrase("Scheduler"), lambda viewer: viewer.is_approver),
            Tab("what-if", Phrase("What if"), _is_admin),
        ),
        lambda viewer: viewer.has_tasks,
    ),
    Section(
        Phrase("Approvals"),
        "inbox",
        (Tab("approvals", Phrase("Approvals")),),
        lambda viewer: viewer.is_approver,
        _undecided,
    ),
    Section(
        Phrase("Notices"),
        "bell",
        (Tab("notices", Phrase("Notices")),),
        count=lambda viewer: inbox.unread_count(viewer.user),
    ),
    Section(
        Phrase("Pools"),
        "layers",
        (
            Tab("pools", Phrase("Pools"), also=("/sites/",)),
            Tab("nodes", Phrase("Nodes")),
            Tab("usage", Phrase("Live use")),
            Tab("policies", Phrase("Labels and taints"), _is_admin),
            Tab("clusters", Phrase("Clusters"), _is_admin),
            Tab("join-tokens", Phrase("Add workstations"), _is_admin),
        ),
    ),
    Section(
        Phrase("Reports"),
        "chart-column",
        (
            Tab("reports", Phrase("GPU-hours")),
            Tab("statement", Phrase("Statement"), lambda viewer: bool(prices.currency()), also=("/prices/",)),
            Tab("groups", Phrase("Groups"), lambda viewer: not viewer.is_approver),
            Tab("carbon", Phrase("Carbon"), lambda viewer: viewer.is_admin or viewer.has_carbon),
            Tab("carbon-totals", Phrase("Carbon totals"), lambda viewer: viewer.has_carbon),
            Tab("audit", Phrase("Audit trail")),
        ),
    ),
    Section(
        Phrase("People"),
        "users",
        (
            Tab("people", Phrase("Users")),
            Tab("groups", Phrase("Groups")),
            Tab("projects", Phrase("Projects")),
            Tab("invitations", Phrase("Invitations"), _is_admin),
        ),
        lambda viewer: viewer.is_approver,
    ),
    Section(
        Phrase("Settings"),
        "settings",
        (
            Tab("delivery", Phrase("Delivery")),
            Tab("queue-policy", Phrase("Queue policy"), lambda viewer: viewer.has_tasks),
            Tab("prices", Phrase("Prices")),
            Tab("carbon-options", Phrase("Carbon options")),
            Tab("carbon-boards", Phrase("Board power")),
            Tab("reporters", Phrase("Reporters")),
            Tab("logins", Phrase("Login names")),
        ),
        _is_admin,
    ),
)
# The viewer's name, at the foot of the side bar, leads to this one.
ACCOUNT = Section(
    Phrase("My account"),
    "circle-user",
    (
        Tab("account", Phrase("Profile")),
        Tab("projects", Phrase("Projects"), lambda viewer: not viewer.is_approver),
        Tab("account-password", Phrase("Password"), lambda viewer: viewer.user.has_usable_password()),
        Tab("account-tokens", Phrase("API tokens"), also=("/api/",)),
        Tab("account-logins", Phrase("Unix accounts"), lambda viewer: viewer.has_unix_accounts),
        Tab("account-notices", Phrase("E-mail and calendar")),
    ),
)


class Navigation:
    """One page's links. Each part is worked out when a template asks for it, so fragments pay nothing."""

    def __init__(self, viewer: Viewer, path: str) -> None:
        self.viewer, self.path = viewer, path

    @cached_property
    def entries(self) -> list[Link]:
        return [link for section in SECTIONS if (link := self._entry(section))]

    @cached_property
    def account(self) -> Link | None:
        return self._entry(ACCOUNT)

    @cached_property
    def tabs(self) -> list[Link]:
        """Those of the page's section, if there is a choice."""
        section, current = self._place
        shown = [tab for tab in section.tabs if tab.shown_to(self.viewer)] if section else []
        return [Link(tab.url, tab.label, tab is current) for tab in shown if len(shown) > 1]

    @cached_property
    def _place(self) -> tuple[Section, Tab] | tuple[None, None]:
        """The viewer's tab that covers most of the path. Of two that tie, the later."""
        places = [
            (coverage, section, tab)
            for section in (*SECTIONS, ACCOUNT)
            for tab in section.tabs
            if (coverage := tab.coverage(self.path))
        ]
        places.sort(key=lambda place: place[0])
        for _, section, tab in reversed(places):
            if section.shown_to(self.viewer) and tab.shown_to(self.viewer):
                return section, tab
        return None, None

    def _entry(self, section: Section) -> Link | None:
        if not section.shown_to(self.viewer):
            return None
        url, is_current = section.tabs[0].url, section is self._place[0]
        return Link(url, section.label, is_current, section.icon, section.count(self.viewer))
