from datetime import UTC, datetime

import pytest

from hardware.importers.description import MAX_GPUS
from hardware.models import Gpu
from scheduling.core import bulk, snapshots
from scheduling.engine.parts import exact
from scheduling.models import Event, Scheduler
from tests.support import build


@pytest.mark.parametrize("microsecond", [0, 1, 500_000, 123_457, 999_999])
def test_the_databases_seconds_are_pythons_to_the_last_bit(db, microsecond):
    moment = datetime(2031, 12, 31, 23, 59, 59, microsecond, UTC)
    Scheduler.set(last_tick_at=moment)
    times = Scheduler.objects.values_list(bulk.Seconds("last_tick_at"), bulk.Seconds("lease_until"))
    assert list(times) == [(moment.timestamp(), None)]


def test_a_mask_holds_as_many_gpus_as_a_node_can_have(pool):
    nodes = [build.node(pool, f"n{gpus}", gpus).pk for gpus in (MAX_GPUS, 0)]
    found = snapshots.capacities_of(nodes)
    assert [found[node].devices for node in nodes] == [2**MAX_GPUS - 1, 0]


def test_rows_are_added_or_updated(pool):
    one, none, other = (build.node(pool, name, gpus).pk for name, gpus in (("a", 1), ("b", 0), ("c", 0)))
    Gpu.objects.filter(node=one).update(in_service=False)
    rows = [(node, *gpu) for node in (one, none) for gpu in ((0, "T4", None), (1, "100% 'L4'", 24.5))]
    bulk.upsert(
        Gpu, ("node", "index", "model", "memory_gib"), [*rows, (other, 3, "T4", 16)], unique=("node", "index")
    )
    found = Gpu.objects.filter(node__in=[one, none, other])
    assert list(found.values_list("node", "index", "model", "memory_gib", "in_service")) == [
        (one, 0, "T4", None, False),
        (one, 1, "100% 'L4'", 24.5, True),
        (none, 0, "T4", None, True),
        (none, 1, "100% 'L4'", 24.5, True),
        (other, 3, "T4", 16, True),
    ]


def test_a_list_of_ids_filters_as_one_parameter(pool):
    first, _, last = build.node(pool, "a", 3).gpus.order_by("id")
    for rows in ([first, last], []):
        assert list(Gpu.objects.filter(id__in=bulk.among(row.pk for row in rows)).order_by("id")) == rows


def test_json_may_be_missing_or_hold_part_of_a_gpu(db):
    rows = [(None,), ({"gpus": exact(0.25)},)]
    missing, part = bulk.insert(Event, ["terms"], rows, at=datetime.now(UTC))
    assert Event.objects.get(pk=part).terms == {"gpus": 0.25}
    assert Event.objects.filter(pk=missing, terms__isnull=True).exists()
