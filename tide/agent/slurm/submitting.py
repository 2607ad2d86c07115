"""Submitting a job as its owner.

The batch script holds no text of a user's: that travels in the environment, as it does on a workstation.
"""

from __future__ import annotations

import re
import shlex
import tempfile
from typing import IO, Any

from tide.agent import AgentError, fields, launching
from tide.agent.slurm import commands
from tide.agent.storage import Config

SLURMS_OWN = ("SLURM_", "SBATCH_", "SRUN_", "SALLOC_")  # of another job, if it was submitted from one
DEFAULTS = ("SBATCH_ACCOUNT", "SBATCH_QOS")  # which people keep in their profiles
ENTER = 'mkdir -p -m 700 "${1%/*}" "$1" && cd "$2" && shift 2 && exec "$@"'
SCRIPT = """#!/bin/bash
files={files}
# Only the first job with this key gets past here.
(set -C; echo "$SLURM_JOB_ID $SLURM_JOB_NODELIST $(date +%s)" > "$files.record") || exit 126
[ -e "$files.0" ] || ln -s "$(readlink /proc/$$/fd/1)" "$files.0"
export MASTER_ADDR=$HOSTNAME PET_MASTER_ADDR=$HOSTNAME
trap : TERM
{start}/bin/bash -c {replica}
code=$?
echo "$code $(date +%s)" >> "$files.record"
exit $code
"""
REPLICA = """rank=${{SLURM_PROCID:-0}}
export TIDE_NODE=$SLURMD_NODENAME TIDE_RANK=$rank TIDE_ROLE_RANK=$rank RANK=$rank PET_NODE_RANK=$rank
exec -a {shell}"""


def folder_of(home: str) -> str:
    return f"{home}/.tide/jobs"


def submit(order: Any, key: str, comment: str, config: Config, lock: IO[Any]) -> str:
    """Returns the job's id. sbatch keeps `lock` open for as long as it runs, even if the agent dies."""
    launch = fields.get(order, "launch", dict)
    job, options = launching.job(launch, 0, config), fields.strings(order, "options")
    if not all(re.fullmatch(r"--[a-z][^\0]*", each) for each in options):
        raise AgentError("`options` must be long options of sbatch.")
    home = job["environment"]["HOME"]
    folder, variables = folder_of(home), job["environment"].items()
    files = f"{folder}/{key}"
    pattern = files.replace("%", "%%")
    has_own_output = any(each.startswith("--output=") for each in options)
    output = [] if has_own_output else [f"--output={pattern}.0", "--open-mode=append"]
    with tempfile.TemporaryFile() as exported:
        kept = (f"{name}={value}\0" for name, value in variables if not name.startswith(SLURMS_OWN))
        # With --export-file, sbatch drops this one, and `%x` in a file's name is then "(null)".
        named = (
            f"SLURM_JOB_NAME={each.partition('=')[2]}\0" for each in options if each.startswith("--job-name=")
        )
        exported.write("".join([*kept, *named]).encode())
        exported.seek(0)
        ours = [f"--comment={comment}", f"--export-file={exported.fileno()}", "--no-requeue", "--parsable"]
        sbatch = [commands.path("sbatch"), *options, *output, *ours]
        # sbatch adds its own environment to the job's, so the two agree.
        own = {name: value for name, value in variables if name in DEFAULTS}
        printed = commands.run(
            ["/bin/sh", "-c", ENTER, "sbatch", folder, launching.directory(launch, home), *sbatch],
            input=_script(job, files, fields.get(order, "uses_srun", bool, False)).encode(),
            env={**own, **commands.settings()},
            pass_fds=(exported.fileno(), lock.fileno()),
            umask=job["umask"],
            **job["account"],
        )
    if not (found := re.search(rb"^(\d{1,10})(;.*)?$", printed, re.MULTILINE)):
        raise commands.Unreachable("sbatch printed no job's id.")
    return found[1].decode()


def _script(job: dict[str, Any], files: str, uses_srun: bool) -> str:
    name, *arguments = job["arguments"]
    replica = REPLICA.format(shell=shlex.join([name, job["program"], *arguments]))
    start = ""
    if uses_srun:
        output = f"--output={files.replace('%', '%%')}.%t"
        # Since 22.05 a step does not inherit the CPUs of each task.
        cpus = '${SLURM_CPUS_PER_TASK:+"--cpus-per-task=$SLURM_CPUS_PER_TASK"}'
        srun = [commands.path("srun"), "--kill-on-bad-exit=1", "--open-mode=append", output]
        start = f"{shlex.join(srun)} {cpus} "
    return SCRIPT.format(files=shlex.quote(files), start=start, replica=shlex.quote(replica))
