"""An import of nodes is planned before the lock, and written whole or not at all."""

import pytest

from hardware.importers.formats import read_files
from hardware.models import Gpu, Node, Pool
from scheduling.core.consistency import ledger_faults
from scheduling.errors import Conflict
from scheduling.models import Event, EventKind
from scheduling.services.imports.nodes import Destination, import_nodes
from scheduling.services.nodes import Handling
from scheduling.services.nodes.merge import write
from tests.support.booking import book
from tests.support.build import at

pytestmark = pytest.mark.usefixtures("db", "clock")


def bring(names, gpus, pool="main", **options):
    table = "\n".join(["name,gpu_model,gpus", *(f"{name},A100,{gpus}" for name in names.split())])
    described = read_files([("nodes.csv", table.encode())]).nodes
    return import_nodes(None, described, Destination(pool), **options)


def sizes():
    return {node.name: node.gpus.count() for node in Node.objects.all()}


def test_it_is_all_or_nothing_and_each_node_keeps_its_history(pool, owner, admin):
    promise = book(owner, admin, 8, at(10), at(12), named_nodes=[pool.nodes.get().pk])
    bring("a b c", 8)
    Gpu.objects.filter(node__name="a", index=0).update(in_service=False)
    before, events = sizes(), Event.objects.count()
    with pytest.raises(Conflict, match="in the way"):
        bring("main-1 a b c new", 4)
    assert [each.work for each in bring("main-1 a b c new", 4, preview=True).impact.in_the_way] == [promise]
    assert (sizes(), Event.objects.count()) == (before, events)

    bring("main-1 a b c new", 4, handling=Handling.WAIT)
    assert sizes() == {"main-1": 8, "a": 4, "b": 4, "c": 4, "new": 4}
    assert Gpu.objects.get(in_service=False).node.name == "a"
    told = Event.objects.filter(kind=EventKind.NODE_CHANGED).values_list("node__name", flat=True)
    assert sorted(told) == ["a", "b", "c", "main-1"]
    assert ledger_faults() == []


def test_a_plan_that_another_import_overtook_is_made_again(monkeypatch):
    rivals, changing = ["a b"], write.changing

    def after_a_rival(preview):
        if rivals:
            bring(rivals.pop(), 8, "lab")
        return changing(preview)

    monkeypatch.setattr(write, "changing", after_a_rival)
    assert bring("a b c", 8, "lab").counts == {"added": 1, "changed": 0, "unchanged": 2, "skipped": 0}
    assert Pool.objects.get().nodes.count() == 3
