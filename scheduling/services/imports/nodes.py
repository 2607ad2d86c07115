"""Importing the nodes of an inventory file: all of them, or none."""

from collections.abc import Sequence
from dataclasses import dataclass

from hardware.errors import BadFile
from hardware.importers.description import NodeDescription
from hardware.models import Pool, Site
from hardware.names import caseless, name_key
from hardware.phrases import Phrase
from scheduling.core.access import require_admin
from scheduling.core.validation import line
from scheduling.errors import Invalid
from scheduling.models import User
from scheduling.services.nodes import merge, stored_nodes
from scheduling.services.nodes.impact import Handling
from scheduling.services.nodes.merge import Entry, Report


@dataclass(frozen=True)
class Destination:
    """Where nodes go. With no pool, each goes to the one in its own row. New pools and sites are created."""

    pool: str = ""
    site: str = ""
    backend: str = ""


def import_nodes(
    by: User | None,
    nodes: Sequence[NodeDescription],
    to: Destination,
    *,
    ignore_reserve: bool = False,
    max_gpus: int | None = None,
    handling: Handling = Handling.REFUSE,
    preview: bool = False,
) -> Report:
    """Add and update nodes. Those that the inventory leaves out are left alone."""
    require_admin(by, Phrase("import nodes"))
    if ignore_reserve:
        nodes = [node.without_reserve() for node in nodes]
    if max_gpus is not None:
        if max_gpus < 0:
            raise Invalid.at("max_gpus", Phrase("The most GPUs to take from a node cannot be negative."))
        nodes = [node.with_at_most(max_gpus) for node in nodes]
    return merge.save(by, lambda: _plan(nodes, to), handling, preview)


def _plan(nodes: Sequence[NodeDescription], to: Destination) -> Report:
    pools: dict[str, Pool] = {}
    new_pools: dict[str, Pool] = {}
    sites: dict[str, Site] = {}
    entries = []
    try:
        for node in nodes:
            name = to.pool or node.pool
            if not name_key(name):
                raise Invalid.at(
                    "pool", Phrase("Name a pool for {node}. A new name creates one.", node=node.name)
                )
            if name_key(name) not in pools:
                site = to.site if to.pool else to.site or node.site
                pool = _pool(line("pool", name), line("site", site), to.backend, sites)
                pools[name_key(name)] = pool if pool.pk else new_pools.setdefault(caseless(name), pool)
            entries.append(Entry(node, stored_nodes.described(node), pools[name_key(name)]))
    except BadFile as error:
        raise Invalid(str(error)) from None
    return merge.compare(entries)


def _pool(name: str, site_name: str, backend: str, sites: dict[str, Site]) -> Pool:
    """`sites` gathers the new sites, each of which several new pools may share."""
    pool = merge.destination(name, site_name, backend or Pool().backend)
    if backend and backend != pool.backend:
        problem = Phrase(
            "{pool} has the {backend} backend. Name another pool.", pool=pool, backend=pool.backend
        )
        raise Invalid.at("backend", problem)
    if not pool.site.pk:
        pool.site = sites.setdefault(caseless(pool.site.name), pool.site)
    return pool
