"""Whom and where a sheet means by the names that it uses."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import TypeVar

from hardware.errors import quoted
from hardware.importers.host_ranges import expand
from hardware.models import Gpu, Node, Pool
from hardware.names import name_key
from hardware.phrases import Phrase
from scheduling.core import gpu_models
from scheduling.models import User
from scheduling.services.imports.bookings.questions import Answers, Question, Topic, spelling

T = TypeVar("T")
ADDRESS = re.compile(r"[^\s<>(),;:]+@[^\s<>(),;:]+")
BETWEEN_MACHINES = re.compile(r"(?:[,;、，；+&\n]| and )(?![^\[\]{}]*[\]}])")
PUNCTUATION = re.compile(r"[^\w.+]|_")  # apart from that of a MIG profile
MAX_MACHINES = 1000  # in one cell
MAX_SUGGESTIONS = 5


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name_key(name[:300]).casefold())


def _index(pairs: Iterable[tuple[str, T]]) -> dict[str, set[T]]:
    found = defaultdict(set)
    for name, thing in pairs:
        if name.strip():
            found[spelling(name)].add(thing)
    return dict(found)


def _names_of(user: User) -> Iterator[str]:
    """The family name may come first or last, and be of several words."""
    yield user.username
    words = user.get_full_name().replace(",", " ").split()
    yield from (" ".join(words[first:] + words[:first]) for first in range(len(words)))


class People:
    """Active accounts, by address, user name or full name. Part of a name is never enough."""

    def __init__(self, answers: Answers) -> None:
        users, self.answers = list(User.objects.filter(is_active=True)), answers
        self.by_username = {user.username: user for user in users}
        self.by_address = _index((user.email, user) for user in users)
        self.by_name = _index((name, user) for user in users for name in _names_of(user))
        self.by_word = _index(
            (word, user.username) for user in users for word in _words(f"{user} {user.get_full_name()}")
        )

    def find(self, name: str, address: str = "") -> User | None:
        """Raises Question if several fit."""
        written = name or address
        if answer := self.answers.get(Topic.PERSON, written):
            if user := self.named(answer):
                return user
            raise Question(
                Topic.PERSON, written, Phrase("There is no active user {text}.", text=quoted(answer))
            )
        found = self._matching(name, address)
        if len(found) > 1:
            candidates = tuple(sorted(user.username for user in found))[:MAX_SUGGESTIONS]
            problem = Phrase("{text} could be {names:or}.", text=quoted(written), names=candidates)
            raise Question(Topic.PERSON, written, problem, candidates)
        return next(iter(found), None)

    def named(self, name: str) -> User | None:
        """For a name that the admin gave, where a user name outranks someone else's full name."""
        found = [self.by_username[name]] if name in self.by_username else list(self._matching(name, ""))
        return found[0] if len(found) == 1 else None

    def ask_about(self, written: str) -> Question:
        """Suggests those who share a word of the name."""
        alike = Counter(user for word in _words(written) for user in self.by_word.get(word, ()))
        likely = sorted(alike, key=lambda user: (-alike[user], user))[:MAX_SUGGESTIONS]
        return Question(
            Topic.PERSON,
            written,
            Phrase("No active account matches {text}.", text=quoted(written)),
            tuple(likely),
        )

    def _matching(self, name: str, address: str) -> set[User]:
        written = ADDRESS.search(f"{address[:300]} {name[:300]}")
        found = self.by_address.get(spelling(written[0])) if written else None
        # A namesake with another address is someone else.
        return found or {u for u in self.by_name.get(spelling(name), ()) if not (written and u.email)}


class Places:
    def __init__(self, default: Pool | None, answers: Answers) -> None:
        pools, self.answers = list(Pool.objects.all()), answers
        nodes = list(Node.objects.exclude(state=Node.State.RETIRED).only("name", "address", "pool"))
        self.by_id = {pool.pk: pool for pool in pools}
        self.pools = _index((name, pool) for pool in pools for name in (pool.pk, pool.name))
        short = _index((name, node) for node in nodes for name in (node.address, node.name.split(".")[0]))
        self.nodes = short | _index((node.name, node) for node in nodes)
        self.default = default or (pools[0] if len(pools) == 1 else None)
        self.models: dict[tuple[str, tuple[Node, ...]], list[str]] = {}

    def find(self, pool_name: str, machines: str) -> tuple[Pool, list[Node]]:
        """Either cell may name a pool or machines. Raises ValueError."""
        pools: set[Pool] = set()
        nodes: set[Node] = set()
        for written, is_pool in ((pool_name, True), (machines, False)):
            text = self.answers.get(Topic.MACHINE, written) or written
            if spelling(text) in self.pools and (is_pool or spelling(text) not in self.nodes):
                pools |= self.pools[spelling(text)]
            else:
                nodes.update(self._node(name, written) for name in self._names(text))
        pools.update(self.by_id[node.pool_id] for node in nodes)
        if len(pools) > 1:
            raise ValueError(
                Phrase("A booking is in one pool, not in {pools:and}.", pools=sorted(map(str, pools)))
            )
        if not (pool := next(iter(pools), self.default)):
            raise ValueError(Phrase("It names no pool or machine. Add one, or choose a pool for such rows."))
        return pool, sorted(nodes, key=lambda node: node.pk)

    def model(self, written: str, pool: Pool, nodes: list[Node]) -> str:
        """The one model there that `3090` or `A40` is short for. Otherwise the name is left as it is."""
        if not written:
            return ""
        if (place := (pool.pk, tuple(nodes))) not in self.models:
            gpus = Gpu.objects.filter(node__in=nodes) if nodes else Gpu.objects.filter(node__pool=pool)
            self.models[place] = list(gpus.order_by().values_list("model", flat=True).distinct())
        same = [model for model in self.models[place] if spelling(model) == spelling(written)]
        found = same or gpu_models.meant_by(PUNCTUATION.sub(" ", name_key(written)), self.models[place])
        return found[0] if len(found) == 1 else written

    def _names(self, text: str) -> Iterator[str]:
        for name in filter(None, map(str.strip, BETWEEN_MACHINES.split(text[:10_000]))):
            yield from [name] if spelling(name) in self.nodes else expand(name, MAX_MACHINES)

    def _node(self, name: str, cell: str) -> Node:
        found = self.nodes.get(spelling(name), set())
        if not found:
            raise Question(
                Topic.MACHINE, cell, Phrase("There is no machine or pool called {text}.", text=quoted(name))
            )
        if len(found) > 1:
            candidates = tuple(sorted(map(str, found))[:MAX_SUGGESTIONS])
            problem = Phrase("{text} could be {names:or}.", text=quoted(name), names=candidates)
            raise Question(Topic.MACHINE, cell, problem, candidates)
        return next(iter(found))
