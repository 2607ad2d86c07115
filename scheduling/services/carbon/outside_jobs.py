"""The energy and emissions of other people's jobs, which reports count once the jobs have ended."""

from collections import defaultdict
from collections.abc import Sequence

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from hardware.grid import store
from hardware.grid.series import HOUR
from hardware.models import CarbonSource, Gpu, Node
from scheduling.core import access, bulk
from scheduling.core.bulk import Seconds
from scheduling.models import ExternalWorkload, OutsideJob, Reservation
from scheduling.services.carbon.receipts import AWAITED_FOR, correct_reports

ROWS_PER_WRITE = 2000


def keep(ended: Sequence[ExternalWorkload]) -> None:
    """Store these ended jobs, unless they are stored already. A booked job's energy is its reservation's."""
    ended = [each for each in ended if each.gpus and each.login and each.start and each.end]
    if not ended:
        return
    nodes = Node.objects.filter(pk__in={each.node_id for each in ended})
    places = {pk: (pool, pue) for pk, pool, pue in nodes.values_list("pk", "pool", "pool__site__pue")}
    watts = _mean_watts(nodes)
    groups: dict[int | None, int] = {
        user.pk: access.profile_of(user).group_id for user in {each.user for each in ended} if user
    }
    booked = dict(
        Reservation.objects.filter(pk__in={each.reservation_id for each in ended}).values_list("pk", "group")
    )
    rows = []
    for each in ended:
        assert each.node_id
        assert each.start
        assert each.end
        (pool, pue), is_booked = places[each.node_id], each.reservation_id in booked
        board_kwh = (
            each.gpus * watts.get(each.node_id, 0) / 1000 * (each.end - each.start).total_seconds() / HOUR
        )
        rows.append(
            OutsideJob(
                node_id=each.node_id,
                pool_id=pool,
                name=each.name,
                login=each.login or "",
                group_id=booked[each.reservation_id or 0] if is_booked else groups.get(each.user_id),
                reservation_id=each.reservation_id if is_booked else None,
                gpus=each.gpus,
                start=each.start,
                end=each.end,
                energy_kwh=0 if is_booked else board_kwh * pue,
            )
        )
    for first in range(0, len(rows), ROWS_PER_WRITE):
        OutsideJob.objects.bulk_create(rows[first : first + ROWS_PER_WRITE], ignore_conflicts=True)


def _mean_watts(nodes: QuerySet[Node]) -> dict[int, float]:
    """Of one GPU of each node: a cluster does not say which of them a job had."""
    power, models = store.power_table(), defaultdict(list)
    for node, model in Gpu.objects.filter(node__in=nodes).order_by().values_list("node", "model"):
        models[node].append(model)
    return {node: power.mean_watts(its_models) for node, its_models in models.items()}


def price() -> None:
    """Fill in the grams of the jobs whose actual intensities have come in."""
    now = timezone.now()
    awaited = OutsideJob.objects.filter(grams=None, energy_kwh__gt=0, end__gt=now - AWAITED_FOR)
    awaited = awaited.filter(pool__site__carbon_source__isnull=False)
    if not (
        rows := list(awaited.values_list("pk", "pool__site", Seconds("start"), Seconds("end"), "energy_kwh"))
    ):
        return
    sources = CarbonSource.objects.filter(site__in={row[1] for row in rows})
    hours = store.hours(sources, min(row[2] for row in rows), now.timestamp() + HOUR, now.timestamp())
    actual = {site: store.series(each, "actual") for site, each in hours.items()}
    means = ((pk, kwh, actual[site].mean(start, end)) for pk, site, start, end, kwh in rows)
    priced = [(round(mean * kwh, 3), pk) for pk, kwh, mean in means if mean is not None]
    for first in range(0, len(priced), ROWS_PER_WRITE):
        with transaction.atomic():
            bulk.update(OutsideJob, ["grams"], priced[first : first + ROWS_PER_WRITE])
    if priced:
        correct_reports(now - AWAITED_FOR)
