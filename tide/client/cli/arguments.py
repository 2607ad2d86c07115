"""tidectl's commands and options."""

from __future__ import annotations

from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Callable

from tide.client.cli import (
    account,
    completion,
    queries,
    reservations,
    run,
    run_options,
    sessions,
    show,
    tasks,
)
from tide.client.cli.parser import Parser
from tide.client.cli.times import TIMES, checked, duration
from tide.client.cli.values import add_gpu_kind, add_slice, gpus, positive, some_gpus, whole

JSON = "print the server's JSON"
NewCommand = Callable[[str, Callable[[Namespace], "int | None"], str], ArgumentParser]


def parser() -> Parser:
    top = Parser(prog="tidectl", description="Book GPUs and run tasks on Compute Tide.", epilog=TIMES)
    top.add_argument("--json", action="store_true", help=JSON)
    commands = top.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, act: Callable[[Namespace], int | None], summary: str) -> ArgumentParser:
        made = top.commands[name] = commands.add_parser(
            name, help=summary, description=summary, allow_abbrev=False
        )
        made.add_argument("--json", action="store_true", default=SUPPRESS, help=JSON)
        made.set_defaults(run=act, misuse=made.error, top=top)
        return made

    for add_commands in (_account, _queries, _reservations, _tasks):
        add_commands(command)
    return top


def _account(command: NewCommand) -> None:
    login = command("login", account.login, "sign in with a token, typed or piped in")
    login.add_argument("url", nargs="?", metavar="URL", help="the server (default: TIDE_URL)")
    command("logout", account.logout, "forget the token")
    link = command("link", account.link, "let your tasks run as this Unix account")
    link.add_argument("-y", "--yes", action="store_true", help="do not ask first")
    command("join", account.join, "join a project or a class").add_argument("link", help="its join link")


def _queries(command: NewCommand) -> None:
    free = command("free", queries.free, "show free GPUs; with options, the earliest time for them")
    free.epilog = TIMES
    free.add_argument("--gpus", type=some_gpus, metavar="N")
    add_slice(free)
    free.add_argument("--for", dest="duration", type=duration, metavar="LENGTH", help="(default: 1h)")
    free.add_argument("--at", type=checked, metavar="TIME", help="no earlier than this")
    add_gpu_kind(free.add_argument)

    nodes = command("nodes", queries.nodes, "list machines")
    nodes.add_argument("words", nargs="*", metavar="WORD", help="to search for")
    for name in ("--pool", "--site", "--type"):
        nodes.add_argument(name)
    add_gpu_kind(nodes.add_argument)
    nodes.add_argument("--free", action="store_true", help="only those with nothing on them now")
    nodes.add_argument("--devices", action="store_true", help="list edge devices instead")

    add = command("list", queries.list_work, "list your projects' reservations and tasks").add_argument
    add("--all", action="store_true", help="everyone's")
    add("--past", action="store_true", help="also those that are over")
    add("--to-approve", action="store_true", help="the requests and changes that you can decide")
    add("--pool")
    add("--limit", type=positive, default=100, metavar="N", help="of each kind (default: %(default)s)")

    one = command("show", show.show, "print a task, a sweep or a reservation in full")
    which = one.add_mutually_exclusive_group().add_argument
    which("task", nargs="?", help="its number or name (default: your latest)")
    which("-r", "--reservation", type=positive, metavar="N")
    one.add_argument("--receipt", action="store_true", help="print its carbon receipt instead, as CSV")

    add = command("statement", queries.statement, "print what a month cost your group").add_argument
    add("month", nargs="?", help="such as 2030-01 (default: this one)")
    add("--group", help="for admins: another group's")

    tab = command("completion", completion.complete, 'make Tab complete: eval "$(tidectl completion bash)"')
    tab.add_argument("shell", choices=list(completion.SCRIPTS))
    tab.add_argument("--line", help=SUPPRESS)


def _reservations(command: NewCommand) -> None:
    book = command(
        "book", reservations.book, "reserve GPUs: by default one, now, for an hour, where there is room"
    )
    _terms(book)
    add_slice(book)
    add = book.add_argument
    add(
        "--node", action="append", default=[], help="only this node, and all of it without --gpus; repeatable"
    )
    add("--tolerate", dest="tolerations", action="append", metavar="TAINT", help="repeatable")
    add("--project", help="a new name creates one (default: your default project)")
    add("--purpose", metavar="TEXT")
    add("--owner", metavar="USER", help="for admins: book on someone's behalf")
    add("--keep", action="store_true", help="if it does not fit, store it as a conflict until there is room")

    extend = command("extend", sessions.extend, "keep a reservation for longer, by default an hour")
    extend.add_argument("--task", help="a shell or notebook instead: its number or name")
    _length(extend, "--by", "--for")
    release = command("release", reservations.release, "give the GPUs back, or withdraw a request")
    dates = release.add_mutually_exclusive_group().add_argument
    dates("--series", action="store_true", help="cancel all dates of its series that have not started")
    dates("--from-this-date", action="store_true", help="cancel only this date of its series and later ones")
    env = command("env", reservations.env, 'print the exports for its GPUs: eval "$(tidectl env)"')
    env.add_argument("--node", help="of several (default: this machine)")
    for each in (extend, release, env):
        each.add_argument(
            "reservation", nargs="?", type=positive, help="its number (default: your running one)"
        )

    approve = command(
        "approve", reservations.approve, "approve a request or a change; with options, on other terms"
    )
    _terms(approve)
    reject = command("reject", reservations.reject, "reject a request or a change")
    which = reject.add_mutually_exclusive_group()
    which.add_argument("--change", action="store_true", help="only the change that awaits approval")
    which.add_argument(
        "--whole", action="store_true", help="the reservation, though a change awaits approval"
    )
    for each in (approve, reject):
        each.add_argument("reservation", type=positive, help="its number")
    for each in (extend, release, approve, reject):
        each.add_argument("--reason", default="", metavar="TEXT")


def _tasks(command: NewCommand) -> None:
    run_options.add_to(command("run", run.run, "run a command in your reservation, or else from the queue"))
    shell = command("shell", sessions.shell, "open a prompt with GPUs, which it gives back when you leave")
    sessions.add_options(shell, "open one beside this running task instead")
    notebook = command("notebook", sessions.notebook, "start JupyterLab with GPUs, and print its link")
    sessions.add_options(notebook, "reach this notebook again instead")

    add = command("logs", tasks.logs, "print a task's output").add_argument
    add("task", nargs="?", help="its number or name (default: your latest)")
    add("-f", "--follow", action="store_true", help="until it ends")
    add("-n", "--tail", type=whole, metavar="N", help="begin this many lines before the end")
    add("--search", metavar="TEXT", help="print only the lines that contain it, in any case")
    add("--rank", type=whole, default=0, metavar="N", help="which replica (default: 0)")
    add("--attempt", type=positive, metavar="N", help="(default: the latest)")
    stop = command("stop", tasks.stop, "stop a task or a sweep")
    pause = command("pause", tasks.pause, "have a resumable task save and give back its GPUs")
    resume = command("resume", tasks.resume, "put a paused task back in the queue")
    resume.add_argument("--now", action="store_true", help="and stop it pausing for cleaner electricity")
    retry = command(
        "retry", tasks.retry, "run again what failed or was stopped, and bring back its followers"
    )
    retry.add_argument("--failed", action="store_true", help="not what was stopped")
    for each in (stop, pause, resume, retry):
        each.add_argument("task", help="its number or name")


def _terms(command: ArgumentParser) -> None:
    command.epilog, add = TIMES, command.add_argument
    add("--gpus", type=gpus, metavar="N", help="or part of one, such as 0.25")
    _length(command, "--for")
    add("--at", type=checked, metavar="TIME", help="the start")
    add("--pool")
    add_gpu_kind(add)
    add("--node-count", type=positive, metavar="N", help="spread evenly over this many nodes")
    add("--cpus", type=whole, metavar="N")
    add("--memory", dest="memory_gib", type=whole, metavar="GIB")


def _length(command: ArgumentParser, *flags: str) -> None:
    either = command.add_mutually_exclusive_group()
    either.add_argument(*flags, dest="duration", type=duration, metavar="LENGTH", help="such as 8h or 2d12h")
    either.add_argument("--until", type=checked, metavar="TIME", help="the end")
