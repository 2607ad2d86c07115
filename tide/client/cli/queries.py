"""free, nodes, list and statement."""

from argparse import Namespace

from tide.client import Client, Reservation, Sweep, Task, User
from tide.client.bookings import LIVE
from tide.client.cli import output, times
from tide.client.cli.offers import pasteable
from tide.client.hardware import HOUR
from tide.client.records import NODE_HEADERS
from tide.client.tasks import UNFINISHED

RESERVATION_HEADERS = ("Reservation", "State", "Owner", "Project", "Pool", "GPUs", "Start", "End", "Note")
TASK_HEADERS = ("Task", "Name", "State", "Owner", "Pool", "GPUs", "Started", "Expected start", "Reason")
SWEEP_HEADERS = ("Sweep", "State", "Owner", "Pool", "Progress", "Next start", "Reason")


def free(given: Namespace) -> None:
    shape = given.gpus, given.gpu_model, given.gpu_memory_gib, given.gpu_slice_gib, given.mig_profile
    if any(shape) or given.duration or given.at:
        return _find(given)
    pools = [pool for pool in Client().pools() if pool.status == "active"]
    if given.json:
        return output.as_json(pools)
    if not pools:
        return output.say("There are no open pools yet.")
    rows = (
        (each.id, each.site, round(each.free_gpus_exact, 3), each.gpus, ", ".join(each.gpu_models))
        for each in pools
    )
    output.table(("Pool", "Site", "Free now", "GPUs", "Models"), rows)
    for pool in pools:
        if pool.occupied_gpus:
            gpus = output.counted(pool.occupied_gpus, "GPU")
            output.say(f"Not counted as free in {pool.id}: {gpus} in use without a booking.")
    return None


def _find(given: Namespace) -> None:
    client = Client()
    after = times.moment(given.at, client.now()) if given.at else None
    found = client.find(
        given.gpus or 1,
        given.duration or HOUR,
        after=after,
        gpu_model=given.gpu_model,
        gpu_memory_gib=given.gpu_memory_gib,
        gpu_slice_gib=given.gpu_slice_gib,
        mig_profile=given.mig_profile,
    )
    if given.json:
        return output.as_json(found)
    for offer in found.offers:
        approval = "approved at once" if offer.automatic else "needs approval"
        output.show(f"{output.when(offer.terms.start)} in {offer.terms.pool}, {approval}:")
        output.show(f"  {pasteable(offer, given)}")
        for warning in offer.raw.get("warnings", ()):
            output.show(f"  # {warning}")
    for pool, why in found.left_out.items():
        output.say(f"Not in {pool}: {why}")
    return None if found.offers else output.say("No pool that is open to you can take this.")


def nodes(given: Namespace) -> None:
    client = Client()
    found = (client.devices if given.devices else client.nodes)(
        search=" ".join(given.words),
        pool=given.pool,
        site=given.site,
        type=given.type,
        gpu_model=given.gpu_model,
        least_gpu_memory_gib=given.gpu_memory_gib,
        free_now=given.free or None,
    )
    if given.json:
        output.as_json(found)
    elif found:
        output.table(NODE_HEADERS, (node.as_row() for node in found))
    else:
        output.say(
            "No device matches." if given.devices else "No node matches. --devices lists edge devices."
        )


def list_work(given: Namespace) -> None:
    client, mine, limit = Client(), not given.all, given.limit
    pool = client.pool(given.pool).id if given.pool else None
    if given.to_approve:
        live = client.reservations(mine=False, pool=pool)
        reservations = [each for each in live if _is_to_decide(client.me, each)][:limit]
        tasks, sweeps = [], []
    else:
        reservations = client.reservations(
            mine=mine, states=() if given.past else LIVE, pool=pool, limit=limit
        )
        tasks = client.tasks(
            mine=mine, states=() if given.past else UNFINISHED, pool=pool, limit=limit, in_sweep=False
        )
        sweeps = client.sweeps(mine=mine, past=given.past, pool=pool, limit=limit)
    if given.json:
        return output.as_json({"reservations": reservations, "tasks": tasks, "sweeps": sweeps})
    if not (reservations or tasks or sweeps):
        return output.say(
            "Nothing awaits you." if given.to_approve else "Nothing is booked, waiting or running."
        )
    tables = {
        RESERVATION_HEADERS: [_reservation_row(each) for each in sorted(reservations, key=lambda r: r.start)],
        TASK_HEADERS: [_task_row(each) for each in tasks],
        SWEEP_HEADERS: [_sweep_row(each) for each in sweeps],
    }
    for number, headers in enumerate(each for each in tables if tables[each]):
        if number:
            output.show()
        output.table(headers, tables[headers])
    is_cut = any(len(rows) == limit for rows in tables.values())
    more = f" These are the newest {limit:,}; --limit shows more." if is_cut else ""
    return output.say(f"Times are in {client.me.time_zone}.{more}")


def _is_to_decide(me: User, reservation: Reservation) -> bool:
    is_undecided = not reservation.is_holding or reservation.amendment is not None
    return is_undecided and (me.is_admin or reservation.pool in me.approves)


def _reservation_row(it: Reservation) -> tuple[object, ...]:
    owner = it.owner if it.raw.get("owner_is_active", True) else f"{it.owner} (deactivated)"
    note = it.remark or it.purpose
    if change := it.amendment:
        note = f"asks for {output.counted(change.gpus_exact, 'GPU')} until {output.when(change.end)}"
    start, end = output.when(it.start), output.when(it.end)
    return it.id, it.state, owner, it.project, it.pool, round(it.held_gpus_exact, 3), start, end, note


def _task_row(it: Task) -> tuple[object, ...]:
    started, expected = output.when(it.started_at), output.when(it.likely_start)
    gpus: object = round(it.gpus_exact, 3)
    if it.raw.get("gpu_slice_gib") and not it.started_at:
        gpus = f"<={gpus}"  # a slice is a smaller part of a larger GPU
    return it.id, it.name, it.state, it.owner, it.pool, gpus, started, expected, it.reason


def _sweep_row(it: Sweep) -> tuple[object, ...]:
    return it.name, it.state, it.owner, it.pool, it.summary, output.when(it.likely_start), it.reason


def statement(given: Namespace) -> None:
    found = Client().statement(given.month, given.group)
    if given.json:
        return output.as_json(found)
    if not found.lines:
        return output.say(f"{found.group} was charged nothing in {found.month}.")
    rows = (
        (each.project, each.pool, each.gpu_model, each.use, each.gpu_hours, each.per_gpu_hour, each.cost)
        for each in found.lines
    )
    output.table(("Project", "Pool", "Model", "For", "GPU-hours", "Price", "Cost"), rows)
    so_far = "" if found.is_final else " so far"
    return output.show(f"{found.group}, {found.month}{so_far}: {found.total:,} {found.currency}")
