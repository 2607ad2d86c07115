"""A real Slurm on this machine: munged, a controller and one slurmd for each node. It touches no cgroup.

slurmd and srun listen on every address, so all of it runs in a network namespace that has only loopback.
"""

import contextlib
import ctypes
import os
import secrets
import socket
import stat
import subprocess
import time
from pathlib import Path

import pytest

from tests.support.servers import listening, program, wait_for
from tests.support.workstations import public_folder

CLONE_NEWNET = 0x40000000
PORT = 6817  # slurmctld's usual one
GPUS = 2  # on each node
CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
SlurmdSpoolDir={folder}/%n
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerParameters=sched_interval=1,bf_interval=1,batch_sched_delay=0,sched_min_interval=0
ReturnToService=2
KillWait=1
MessageTimeout=5
GresTypes=gpu
NodeName=DEFAULT CPUs=4 RealMemory=8192 Gres=gpu:a100:{gpus}
NodeName=n1 NodeHostname={host} NodeAddr=127.0.0.1 Port=17001 Features=nvlink
NodeName=n2 NodeHostname={host} NodeAddr=127.0.0.1 Port=17002
PartitionName=gpu Nodes=n[1-2] Default=YES MaxTime=INFINITE
PartitionName=short Nodes=n2 MaxTime=30
"""
NODES = ("n1", "n2")


@contextlib.contextmanager
def only_loopback():
    """This thread, and every process that it starts, is in a network namespace of its own meanwhile."""
    ip, libc = program("ip", "/usr/sbin"), ctypes.CDLL(None)
    with Path("/proc/thread-self/ns/net").open() as before:
        if libc.unshare(CLONE_NEWNET):
            pytest.skip("needs the right to make a network namespace")
        try:
            subprocess.run([ip, "link", "set", "lo", "up"], check=True)
            subprocess.run([ip, "address", "add", "127.0.0.2/8", "dev", "lo"], check=True)  # or none resolves
            yield
        finally:
            assert libc.setns(before.fileno(), CLONE_NEWNET) == 0


class Slurm:
    def __init__(self, folder):
        self.folder, self.daemons = folder, {}
        self.programs = {name: program(name, "/usr/sbin") for name in ("munged", "slurmctld", "slurmd")}
        # Far from UTC, and not by whole hours, so that a time read in the wrong zone shows.
        self.environment = {"PATH": "/usr/bin:/bin", "TZ": "IST-5:30", "SLURM_CONF": f"{folder}/slurm.conf"}

    def start(self):
        folder, host = self.folder, socket.gethostname().partition(".")[0]
        for name in ("state", *NODES):
            (folder / name).mkdir()
        for index in range(GPUS):
            os.mknod(folder / f"nvidia{index}", stat.S_IFCHR | 0o600, Path(os.devnull).stat().st_rdev)
        (folder / "gres.conf").write_text(f"Name=gpu Type=a100 File={folder}/nvidia[0-{GPUS - 1}]\n")
        (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder, host=host, gpus=GPUS))
        (folder / "slurm.conf").chmod(0o644)
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(secrets.token_bytes(128))
        files = (f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed"))
        self._launch("munged", "munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files)
        wait_for((folder / "munge.socket").exists, "munged")
        self.start_controller()
        for node in NODES:
            self._launch(node, "slurmd", "-D", "-N", node)

    def wait_until_idle(self):
        wait_for(
            lambda: set(self.run("sinfo", "--noheader", "--format=%t").split()) == {"idle"}, "idle nodes"
        )

    def start_controller(self):
        self._launch("slurmctld", "slurmctld", "-D")
        wait_for(lambda: listening(PORT) or self.daemons["slurmctld"].poll() is not None, "slurmctld")
        assert "UP" in self.run("scontrol", "ping")

    def stop_controller(self):
        self.daemons["slurmctld"].terminate()
        self.daemons["slurmctld"].wait()

    def close(self):
        if self.daemons.get("slurmctld") and self.daemons["slurmctld"].poll() is None:
            self.cancel_all()
        for process in reversed(self.daemons.values()):
            process.kill()
            process.wait()

    def _launch(self, name, daemon, *arguments):
        with (self.folder / "log").open("a") as log:
            line = [self.programs[daemon], *arguments]
            self.daemons[name] = subprocess.Popen(line, env=self.environment, stdout=log, stderr=log)

    def run(self, *command, account=None, check=True):
        who = {"user": account.uid, "group": account.gid, "extra_groups": []} if account else {}
        options = {
            "env": self.environment | {"SLURM_TIME_FORMAT": "%s"},
            "cwd": "/",
            "capture_output": True,
            "text": True,
        }
        done = subprocess.run(command, **options, **who)
        assert not (check and done.returncode), done.stderr
        return done.stdout

    def submit(self, account, *options, command="sleep 600"):
        """As someone who has never heard of Compute Tide would. Returns the job's id."""
        line = ["sbatch", "--parsable", "--output=/dev/null", f"--wrap={command}", *options]
        return self.run(*line, account=account).strip()

    def jobs(self, field="%T", *options):
        """One of squeue's fields for each job that Slurm remembers, by id."""
        lines = self.run("squeue", "--noheader", "--states=all", f"--format=%A {field}", *options)
        return dict(line.split(" ", 1) for line in lines.splitlines())

    def reservations(self):
        """The fields of each that has not ended, by name."""
        lines = self.run("scontrol", "--oneliner", "show", "reservations").splitlines()
        found = [dict(word.split("=", 1) for word in line.split() if "=" in word) for line in lines]
        return {
            each["ReservationName"]: each for each in found if each and int(each["EndTime"]) > time.time()
        }

    def cancel_all(self):
        if live := self.run("squeue", "--noheader", "--format=%A").split():
            self.run("scancel", *live, check=False)
            wait_for(lambda: not self.run("squeue", "--noheader"), "the jobs to end")


@contextlib.contextmanager
def cluster():
    """Call it inside `only_loopback`. Its nodes may take a moment more: see `wait_until_idle`."""
    with public_folder() as folder, contextlib.closing(Slurm(folder)) as slurm:
        try:
            slurm.start()
            yield slurm
        finally:
            print((folder / "log").read_text()[-5000:])
