"""login, logout, free, nodes and list."""

import getpass
import os
import sys
from argparse import Namespace

from tide.client import Client, Reservation, User, credentials
from tide.client.bookings import LIVE
from tide.client.cli import output, sweeps, times
from tide.client.cli.offers import pasteable
from tide.client.hardware import HOUR
from tide.client.records import NODE_HEADERS
from tide.client.tasks import UNFINISHED
from tide.client.transport import is_loopback


def login(given: Namespace) -> None:
    """The token is never an argument, where other users and the shell's history would see it."""
    if not (address := given.url or os.environ.get("TIDE_URL", "")):
        given.misuse("name the server, as in: tidectl login https://tide.example.org")
    url = credentials.clean_url(address)
    if url.startswith("http:") and not is_loopback(url):
        output.say("This address is not HTTPS, so the token will cross the network unencrypted.")
    if sys.stdin.isatty():
        output.say(f"Make a token at {url}/account/tokens/")
        try:
            token = getpass.getpass("Token: ")
        except EOFError:
            token = ""
    else:
        token = sys.stdin.readline()
    checked = credentials.Credentials(url, token.strip())
    me = Client(checked.url, checked.token).me
    file = credentials.save(checked)
    if given.json:
        output.as_json(me.raw)
    else:
        output.show(f"Signed in to {url} as {me.username}. Times are in {me.time_zone}.")
        output.show(f"The token is in {file}, which only you can read.")


def logout(given: Namespace) -> None:
    credentials.path().unlink(missing_ok=True)
    output.say("The token is forgotten here. It works until you revoke it on your account page.")


def free(given: Namespace) -> None:
    shape = given.gpus, given.model, given.gpu_memory, given.gpu_slice_gib, given.mig_profile
    if any(shape) or given.duration or given.at:
        return _find(given)
    pools = [pool for pool in Client().pools() if pool.status == "active"]
    if given.json:
        return output.as_json([pool.raw for pool in pools])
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
        gpu_model=given.model,
        gpu_memory_gib=given.gpu_memory,
        gpu_slice_gib=given.gpu_slice_gib,
        mig_profile=given.mig_profile,
    )
    if given.json:
        return output.as_json(found.raw)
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
        gpu_model=given.model,
        least_gpu_memory_gib=given.gpu_memory,
        free_now=given.free or None,
    )
    if given.json:
        output.as_json([node.raw for node in found])
    elif found:
        output.table(NODE_HEADERS, (node.as_row() for node in found))
    else:
        output.say(
            "No device matches." if given.devices else "No node matches. --devices lists edge devices."
        )


def list_work(given: Namespace) -> None:
    client, mine, limit = Client(), not given.all, given.limit
    pool = client.pool(given.pool).id if given.pool else None
    swept = [] if given.to_approve else client.sweeps(mine=mine, past=given.past, pool=pool, limit=limit)
    if given.to_approve:
        live = client.reservations(mine=False, pool=pool)
        reservations, tasks = [each for each in live if _is_to_decide(client.me, each)][:limit], []
    else:
        reservations = client.reservations(
            mine=mine, states=() if given.past else LIVE, pool=pool, limit=limit
        )
        tasks = client.tasks(
            mine=mine, states=() if given.past else UNFINISHED, pool=pool, limit=limit, in_sweep=False
        )
    if given.json:
        return output.as_json(
            {
                "reservations": [r.raw for r in reservations],
                "tasks": [t.raw for t in tasks],
                "sweeps": [s.raw for s in swept],
            }
        )
    if not (reservations or tasks or swept):
        return output.say(
            "Nothing awaits you." if given.to_approve else "Nothing is booked, waiting or running."
        )
    output.table(
        ("Reservation", "State", "Owner", "Project", "Pool", "GPUs", "Start", "End", "Note"),
        (
            (
                r.id,
                r.state,
                r.owner if r.raw.get("owner_is_active", True) else f"{r.owner} (deactivated)",
                r.project,
                r.pool,
                round(r.held_gpus_exact, 3),
                output.when(r.start),
                output.when(r.end),
                _note(r),
            )
            for r in sorted(reservations, key=lambda each: each.start)
        ),
    )
    if reservations and tasks:
        output.show()
    output.table(
        ("Task", "Name", "State", "Owner", "Pool", "GPUs", "Started", "Expected start", "Reason"),
        (
            (
                t.id,
                t.name,
                t.state,
                t.owner,
                t.pool,
                round(t.gpus_exact, 3),
                output.when(t.started_at),
                output.when(t.likely_start),
                t.reason,
            )
            for t in tasks
        ),
    )
    if swept and (reservations or tasks):
        output.show()
    sweeps.table(swept)
    more = (
        f" These are the newest {limit:,}; --limit shows more."
        if limit in (len(reservations), len(tasks), len(swept))
        else ""
    )
    return output.say(f"Times are in {client.me.time_zone}.{more}")


def _is_to_decide(me: User, reservation: Reservation) -> bool:
    is_undecided = not reservation.is_holding or reservation.amendment is not None
    return is_undecided and (me.is_admin or reservation.pool in me.approves)


def _note(reservation: Reservation) -> str:
    if change := reservation.amendment:
        return f"asks for {output.counted(change.gpus_exact, 'GPU')} until {output.when(change.end)}"
    return reservation.remark or reservation.purpose
