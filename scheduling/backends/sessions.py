"""What a shell or a notebook runs, on every backend."""

import hashlib
import re
import shlex
from dataclasses import replace
from importlib.resources import files
from typing import NamedTuple

from django.utils.crypto import salted_hmac

from scheduling.backends.capabilities import Capabilities
from scheduling.backends.routes import LOOPBACK
from scheduling.backends.state import Launch
from scheduling.models import Replica
from scheduling.models.task import TaskKind

# If its port is taken, Jupyter tries the next four. It binds the one that it found free only once it has
# loaded, so notebooks that start together must have none of these in common.
NOTEBOOK_PORTS = range(18_000, 20_000, 5)
# What `jupyter_identity` prints. `WATCH` prints the second too.
LISTENING = re.compile(r"^Compute Tide: JupyterLab listens on ([0-9.]{7,15}):([0-9]{1,5})$", re.MULTILINE)
ACTIVITY = re.compile(r"^Compute Tide: it is (idle|in use again)", re.MULTILINE)

HOLD = "while sleep 3600; do :; done"  # a shell's prompts are opened beside this
# In place of HOLD, where bash closes an idle prompt by TMOUT. The shell is idle while only bash is in the
# foreground of its terminals, and nothing is typed at them. Its processes are known by TIDE_SHELL.
WATCH = """\
tide_last_typed() {{
    for tide_file in $(grep -lszx "TIDE_SHELL=$TIDE_SHELL" /proc/[0-9]*/environ); do
        read -r tide_stat < "${{tide_file%/*}}/stat" || continue
        set -- ${{tide_stat##*) }}  # its own group is $3, and its terminal's foreground group $6
        [ "$6" -gt 0 ] || continue
        [ "$3" != "$6" ] || grep -qxE 'bash|zsh' "${{tide_file%/*}}/comm" || return 1
        grep -qxE 'bash|zsh' "/proc/$6/comm" && stat -Lc %X "/proc/$6/fd/0" || return 1
    done
}} 2>/dev/null
tide_before= tide_looks=0
while sleep {every_s}; do
    tide_typed=$(tide_last_typed) || tide_typed=
    tide_typed=$(echo "$tide_typed" | sort -u)
    if [ "$tide_typed" ] && [ "$tide_typed" = "$tide_before" ]; then
        [ $((tide_looks += 1)) != {looks} ] || echo 'Compute Tide: it is idle, and ends soon unless used.'
    else
        [ $tide_looks -lt {looks} ] || echo 'Compute Tide: it is in use again.'
        tide_before=$tide_typed tide_looks=0
    fi
done
"""
WATCH_EVERY_S = 15
NO_JUPYTER = (
    "JupyterLab is not installed here. Run `python3 -m pip install --user jupyterlab`, or name set-up lines "
    "or an image that provide it, or ask an admin to give the pool one."
)
NOTEBOOK = """\
for tide_jupyter in jupyter-lab "$HOME/.local/bin/jupyter-lab" {of_pool} ''; do
    command -v "$tide_jupyter" >/dev/null && break
done
[ "$tide_jupyter" ] || {{ echo {missing}; exit 127; }}
tide_module=$(mktemp -d 2>/dev/null || mktemp -d -p /dev/shm) || exit
printf %s {source} > "$tide_module/tide_jupyter.py" || exit
export PYTHONPATH="$tide_module${{PYTHONPATH:+:$PYTHONPATH}}"
export TIDE_NOTEBOOK_DIGEST={digest} TIDE_NOTEBOOK_WARN_S={idle.warn_s} TIDE_NOTEBOOK_IDLE_S={idle.limit_s}
# A Jupyter too old to load the module would otherwise log a token of its own.
export JUPYTER_TOKEN="$(od -An -N24 -tx1 /dev/urandom | tr -d ' \\n')"
exec "$tide_jupyter" --no-browser --allow-root --ip={ip} --port={port} --ServerApp.base_url=/ \\
    --ServerApp.identity_provider_class=tide_jupyter.Identity
"""


def token(replica: Replica) -> str:
    """Derived from the secret key, so that it is new for each run and stored nowhere."""
    run = f"{replica.pk}-{replica.attempt.started_at.timestamp()}"
    return "tide_notebook_" + salted_hmac("notebook", run, algorithm="sha256").hexdigest()


class IdleRule(NamedTuple):
    """Both count from the last activity. Zeros mean that the session does not end itself."""

    warn_s: int = 0
    limit_s: int = 0


def idle_rule(replica: Replica, capabilities: Capabilities) -> IdleRule:
    """Where no reading can show that its GPUs are idle, a session watches its own activity."""
    task, pool = replica.attempt.task, replica.allocation.pool
    warn, release = pool.idle_warn_minutes, pool.idle_release_minutes
    if not (task.is_interactive and warn and release) or (capabilities.takes_reporters and task.gpus):
        return IdleRule()
    return IdleRule(60 * warn, 60 * (warn + release))


def says_it_is_idle(log: str) -> bool:
    return ACTIVITY.findall(log)[-1:] == ["idle"]


def launch(usual: Launch, replica: Replica, capabilities: Capabilities) -> Launch:
    task, pool, idle = replica.attempt.task, replica.allocation.pool, idle_rule(replica, capabilities)
    if task.kind == TaskKind.SHELL:
        if not idle.limit_s:
            return replace(usual, kind=task.kind, command=HOLD)
        environment = {**usual.environment, "TMOUT": str(idle.limit_s), "TIDE_SHELL": str(replica.pk)}
        # A look sooner, since the first look comes some time after the last key.
        script = WATCH.format(every_s=WATCH_EVERY_S, looks=idle.warn_s // WATCH_EVERY_S - 1)
        command = f"exec /bin/sh -c {shlex.quote(script)}"  # zsh would not split its words
        return replace(usual, kind=task.kind, command=command, environment=environment)
    command = NOTEBOOK.format(
        of_pool=shlex.quote(pool.jupyter_command),
        missing=shlex.quote(NO_JUPYTER),
        source=shlex.quote((files(__package__) / "jupyter_identity.py").read_text()),
        digest=hashlib.sha256(token(replica).encode()).hexdigest(),
        idle=idle,
        ip="0.0.0.0" if pool.trusted_network else LOOPBACK,
        port=NOTEBOOK_PORTS[replica.pk % len(NOTEBOOK_PORTS)],
    )
    return replace(usual, kind=task.kind, command=command)
