"""run."""

from __future__ import annotations

import secrets
import shlex
from argparse import Namespace

from tide.client import Client, Conflict, Pool, Reservation, Role, Task, TideError
from tide.client.cli import directives, output, sbatch, sweeps, tasks, times, values
from tide.client.cli.reservations import current, the_only
from tide.client.tasks import TaskOptions


def run(given: Namespace) -> int:
    words = given.words[1:] if given.words[:1] == ["--"] else given.words
    typed_name = given.name
    if script := directives.find(words[0]) if words else None:
        directives.apply(script, given)
    if not (words or given.each or given.role):
        given.misuse("name the command, as in: tidectl run -- python train.py")
    client, command = Client(), _command(words, script, given)
    given.each = given.each and sweeps.lines(given.each, are_commands=not (words or given.role))
    try:
        task = submit(client, given, command)
    except Conflict as refusal:
        if typed_name or "name" not in refusal.fields or not (script and "#SBATCH" in script.text):
            raise
        # Slurm's users submit one script many times. Rename the task, but not the job: %x names its files.
        given.sbatch = [shlex.quote(f"--job-name={given.name}"), *given.sbatch]
        given.name = f"{given.name[:50]}-{secrets.token_hex(3)}"
        task = submit(client, given, command)
    where = whereabouts(task, given)
    if task.raw["sweep"]:
        return sweeps.submitted(client, task, given, where)
    submitted = f"{tasks.title(task)} was submitted to {where}"
    if given.wait:
        output.say(submitted)
        return _follow_to_the_end(client, task, given)
    output.result(given, task, f"{submitted} Follow it with: tidectl logs -f {task.id}")
    return 0


def _command(words: list[str], script: directives.Script | None, given: Namespace) -> str | list[str]:
    """A sweep's placeholders are filled in a script's arguments, and never in its text."""
    is_sweep, has_items = given.array or given.each, bool(given.each)
    if script and is_sweep:
        *launcher, name = script.launcher()
        rest = sweeps.command([name, *words[1:]], has_items=has_items) if words[1:] else shlex.quote(name)
        return f"{shlex.join(launcher)} {rest}"
    if script:
        return [*script.launcher(), *words[1:]]
    if is_sweep and (words or not given.role):
        return sweeps.command(words, has_items=has_items)
    return words[0] if len(words) == 1 else words


def submit(
    client: Client, given: Namespace, command: str | list[str], *, kind: str = "batch", from_here: bool = True
) -> Task:
    """`from_here` gives it this folder and environment, in pools that can use them."""
    every_pool = client.pools()
    reservation, pools = _where(client, given, every_pool)
    options = values.options_of(TaskOptions, given)
    options["environment"] = dict(given.env)
    options["node_labels"] = dict(given.label)
    options["sbatch_options"] = " ".join(given.sbatch) or None
    options["deadline"] = times.moment(given.deadline, client.now()) if given.deadline else None
    named = {name.strip().casefold() for name in ([reservation.pool] if reservation else pools)}
    options["directory"] = given.chdir
    if from_here and any(
        pool.runs_as_user and named & {pool.id, pool.name.casefold()} for pool in every_pool
    ):
        options.update(client.surroundings(given.chdir, environment=not given.clean_env, warn=output.warn))
        if given.any_node:
            options["submitted_from"] = None
    gpus = _default_gpus(reservation, given.replicas) if given.gpus is None else given.gpus
    main = Role("main", command, given.replicas, gpus, given.cpus, given.memory)
    others = getattr(given, "role", None) or []
    task = client.submit(
        [main, *others] if command or not others else others,
        kind=kind,
        reservation=reservation,
        pools=pools,
        project=given.project,
        limit=given.duration,
        **options,
    )
    if given.gpus and given.gpus < 1 and (given.gpu_slice_gib or given.mig_profile):
        output.warn(f"--gpus {given.gpus:g} is ignored: the slice says how much of a GPU it gets.")
    output.warn(*task.raw.get("warnings", ()))
    return task


def _default_gpus(reservation: Reservation | None, replicas: int) -> float:
    """For each replica: an equal part of the reservation, or of a student's share in it."""
    if not reservation:
        return 1
    if share := reservation.raw.get("your_share"):
        return share / replicas if share < 1 else share // replicas or 1
    if 0 < reservation.gpus_exact < 1:
        return reservation.gpus_exact / replicas
    if replicas == len(reservation.machines) > 1:  # its nodes may be of unequal size
        return min(len(each.gpu_indices) for each in reservation.machines)
    # During maintenance it holds none, and the task waits for them all.
    return (reservation.held_gpus or reservation.gpus) // max(reservation.node_count, replicas)


def whereabouts(task: Task, given: Namespace) -> str:
    place = f"reservation {task.reservation}" if task.reservation else task.pool
    return f"{place}, in the project {task.project}.{_as_whom(task, given)}"


def exit_status(task: Task) -> int:
    """Zero only if it finished: a task that is stopped may exit with 0 all the same."""
    if task.state == "finished":
        return 0
    code = task.exit_code or 1
    return (128 - code if code < 0 else code) % 256 or 1


def _as_whom(task: Task, given: Namespace) -> str:
    if not (accounts := task.raw.get("accounts")):
        return ""
    said = f" It runs as {' or '.join(accounts)} in {task.raw['directory'] or '~'}"
    if not (node := task.raw["node"]):
        return f"{said}."
    why = "" if given.node else ", since folders are not shared"
    return f"{said}, and stays on {node}{why}."


def _where(client: Client, given: Namespace, pools: list[Pool]) -> tuple[Reservation | None, list[str]]:
    """What was named, or else your running reservation, or else the only pool that runs tasks."""
    if given.reservation or given.pool:
        return client.reservation(given.reservation) if given.reservation else None, given.pool
    runners = {pool.id: pool for pool in pools if pool.runs_tasks}
    partition = sbatch.partition(" ".join(given.sbatch)).casefold()
    namesakes = {key: pool for key, pool in runners.items() if partition in (key, pool.name.casefold())}
    runners = namesakes or runners
    usable = [
        each for each in current(client) if each.pool in runners and given.project in (None, each.project)
    ]
    if profile := (given.mig_profile or "").lower():  # no other reservation could hold it
        usable = [each for each in usable if f"(MIG {profile})" in each.gpu_model]
    if usable:
        return the_only(usable), []
    open_ones = [pool.id for pool in runners.values() if namesakes or pool.status == "active"]
    if not open_ones:
        raise TideError("No pool here runs tasks. Book GPUs, log in to the machine, and use `tidectl env`.")
    if len(open_ones) > 1:
        raise TideError(f"Say where it should queue, with --pool: {', '.join(open_ones)}.")
    return None, open_ones


def _follow_to_the_end(client: Client, task: Task, given: Namespace) -> int:
    try:
        for seen in client.watch(task):
            if seen.attempts or seen.ended_at:
                break
            if seen.reason:
                output.say(f"Waiting: {seen.reason}")
        for data in client.log_bytes(task, follow=True, attempt=1 if seen.attempts else None):
            output.log(data, aside=given.json)
        task = client.wait(task)
    except KeyboardInterrupt:
        output.say(f"Task {task.id} goes on. Stop it with: tidectl stop {task.id}")
        raise
    output.say(f"Task {task.id} {task.state}. {task.reason}".strip())
    output.result(given, task)
    return exit_status(task)
