"""Whom and where a sheet means by the names that it uses."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING, TypeVar

from django.contrib.auth import get_user_model

from hardware.errors import quoted
from hardware.models import Node, Pool
from hardware.names import name_key

if TYPE_CHECKING:
    from tide.accounts.models import User

T = TypeVar("T")
ADDRESS = re.compile(r"[^\s<>(),;:]+@[^\s<>(),;:]+")


def spelling(name: str) -> str:
    """Case, spacing and commas make no difference: `Lead, Vision` is `lead vision`."""
    return re.sub(r"[\s,]", "", name_key(name).casefold())


def _index(pairs: Iterable[tuple[str, T]]) -> dict[str, set[T]]:
    found = defaultdict(set)
    for name, thing in pairs:
        if name.strip():
            found[spelling(name)].add(thing)
    return dict(found)


class People:
    """Active accounts, by address, user name or full name. Part of a name is never enough."""

    def __init__(self) -> None:
        users = list(get_user_model().objects.filter(is_active=True))
        self.by_address = _index((user.email, user) for user in users)
        self.by_name = _index(
            (name, user)
            for user in users
            for name in (user.username, user.first_name + user.last_name, user.last_name + user.first_name)
        )

    def find(self, name: str, address: str = "") -> "User | None":
        """Raises ValueError if several fit."""
        written = ADDRESS.search(f"{address[:300]} {name[:300]}")
        found = self.by_address.get(spelling(written[0])) if written else None
        # A namesake with another address is someone else.
        found = found or {u for u in self.by_name.get(spelling(name), ()) if not (written and u.email)}
        if len(found) > 1:
            candidates = " or ".join(sorted(user.username for user in found))
            raise ValueError(
                f"{quoted(name or address)} could be {candidates}. Write the user name or address."
            )
        return next(iter(found), None)


class Places:
    def __init__(self, default: Pool | None) -> None:
        pools = list(Pool.objects.all())
        nodes = list(Node.objects.exclude(state=Node.State.RETIRED).only("name", "address", "pool"))
        self.by_id = {pool.pk: pool for pool in pools}
        self.pools = _index((name, pool) for pool in pools for name in (pool.pk, pool.name))
        short = _index((name, node) for node in nodes for name in (node.address, node.name.split(".")[0]))
        self.nodes = short | _index((node.name, node) for node in nodes)
        self.default = default or (pools[0] if len(pools) == 1 else None)

    def find(self, pool_name: str, machines: str) -> tuple[Pool, list[Node]]:
        """Either cell may name a pool or machines. Raises ValueError."""
        pools: set[Pool] = set()
        nodes: set[Node] = set()
        for text, is_pool in ((pool_name, True), (machines, False)):
            if spelling(text) in self.pools and (is_pool or spelling(text) not in self.nodes):
                pools |= self.pools[spelling(text)]
            else:
                nodes.update(self._node(name) for name in re.split(r"[,;、，；+\n]", text) if name.strip())
        pools.update(self.by_id[node.pool_id] for node in nodes)
        if len(pools) > 1:
            raise ValueError(f"A booking is in one pool, not in {' and '.join(sorted(map(str, pools)))}.")
        if not (pool := next(iter(pools), self.default)):
            raise ValueError("It names no pool or machine. Add one, or choose a pool for such rows.")
        return pool, sorted(nodes, key=lambda node: node.pk)

    def _node(self, name: str) -> Node:
        found = self.nodes.get(spelling(name), set())
        if not found:
            raise ValueError(f"There is no machine or pool called {quoted(name.strip())}.")
        if len(found) > 1:
            raise ValueError(f"{quoted(name.strip())} could be {' or '.join(sorted(map(str, found))[:5])}.")
        return next(iter(found))
