"""Real agents and real Unix accounts on this machine, with a stand-in nvidia-smi.

The agent runs from its packed file, under the Python that TIDE_TEST_OLDEST_PYTHON names.
"""

import contextlib
import json
import os
import pwd
import secrets
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest

from supervision import control
from tests.support.installation import ROOT
from tests.support.servers import wait_for
from tide.agent import packing

OLDEST_PYTHON = Path(os.environ.get("TIDE_TEST_OLDEST_PYTHON", ROOT / ".tools/python39/bin/python"))
NVIDIA_SMI = """#!/bin/sh
cd "$(dirname "$0")"
[ -e hang ] && flock hang true
cat output
"""
GPU = """<gpu id="00000000:0{index}:00.0"><product_name>NVIDIA RTX A6000</product_name><uuid>{uuid}</uuid>
<fb_memory_usage><total>49140 MiB</total><used>{used} MiB</used></fb_memory_usage>
<utilization><gpu_util>{percent} %</gpu_util></utilization>
<gpu_power_readings><power_draw>{watts} W</power_draw></gpu_power_readings>
<supported_clocks><supported_mem_clock><value>8001 MHz</value></supported_mem_clock></supported_clocks>
<processes>{processes}</processes></gpu>"""
PROCESS = """<process_info><gpu_instance_id>N/A</gpu_instance_id><pid>{pid}</pid>
<type>{kind}</type><process_name>python</process_name><used_memory>4096 MiB</used_memory></process_info>"""


def oldest_python():
    if not OLDEST_PYTHON.exists():
        pytest.skip("Python 3.9 is not installed: name it in TIDE_TEST_OLDEST_PYTHON.")
    return OLDEST_PYTHON


@contextlib.contextmanager
def public_folder():
    """Other accounts cannot enter pytest's own folders."""
    with tempfile.TemporaryDirectory(prefix="tide-", dir="/tmp") as name:
        Path(name).chmod(0o755)
        yield Path(name)


class Account(NamedTuple):
    name: str
    uid: int
    gid: int
    home: Path
    group: str  # a second group, of which it is the only member

    def start(self, *arguments, **options):
        return subprocess.Popen(arguments, user=self.uid, group=self.gid, extra_groups=[], cwd="/", **options)


@contextlib.contextmanager
def unix_account():
    if os.geteuid() != 0 or sys.platform != "linux":
        pytest.skip("Making Unix accounts needs root on Linux.")
    name = f"tide-test-{secrets.token_hex(4)}"
    group = f"{name}-lab"
    with public_folder() as folder, contextlib.ExitStack() as cleanup:
        home = folder / "home"
        subprocess.run(["groupadd", group], check=True)
        cleanup.callback(subprocess.run, ["groupdel", group], check=True)
        options = ["--no-log-init", "--no-create-home", "--home-dir", home, "--shell", "/bin/bash"]
        subprocess.run(["useradd", *options, "--groups", group, name], check=True)
        cleanup.callback(subprocess.run, ["userdel", "--force", name], check=True)
        entry = pwd.getpwnam(name)
        home.mkdir(0o700)
        os.chown(home, entry.pw_uid, entry.pw_gid)
        yield Account(name, entry.pw_uid, entry.pw_gid, home, group)


class Workstation:
    """One agent, with a folder and GPUs of its own."""

    def __init__(self, folder, name, gpus):
        self.name, self.gpus, self.process = name, gpus, None
        self.state, self.bin, self.log = folder / "state", folder / "bin", folder / "agent.log"
        self.python, self.program = oldest_python(), self.bin / "tide-agent"
        self.environment = {"PATH": f"{self.bin}:/usr/bin:/bin", "TIDE_AGENT_DIR": str(self.state)}
        self.bin.mkdir()
        self.bin.chmod(0o755)  # whatever the umask
        self.program.write_bytes(packing.agent())
        (self.bin / "nvidia-smi").write_text(NVIDIA_SMI)
        (self.bin / "nvidia-smi").chmod(0o755)
        self.use_gpus()

    def command(self, *arguments, stdin="", **environment):
        line = [self.python, "-I", "-S", self.program, *arguments]
        options = {"capture_output": True, "text": True, "timeout": 60}
        return subprocess.run(line, input=stdin, env=self.environment | environment, check=False, **options)

    def join(self, url, token, *options):
        done = self.command("join", url, "--no-service", "--name", self.name, *options, stdin=f"{token}\n")
        assert done.returncode == 0, done.stderr

    def configure(self, **limits):
        (self.state / "config.json").write_text(json.dumps(limits))
        (self.state / "config.json").chmod(0o644)

    def start(self):
        with self.log.open("ab") as log:
            line = [self.python, "-I", "-S", self.program, "run"]
            self.process = subprocess.Popen(line, env=self.environment, stdout=log, stderr=log)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def use_gpus(self, *uses):
        """Each use is a GPU's index, a pid and nvidia-smi's type of process, such as "C"."""
        boards = []
        for index in range(self.gpus):
            found = [PROCESS.format(pid=pid, kind=kind) for gpu, pid, kind in uses if gpu == index]
            load = {"used": 4096 * len(found), "percent": 90 if found else 0, "watts": 280 if found else 20}
            uuid = f"GPU-{self.name}-{index}"
            boards.append(GPU.format(index=index, uuid=uuid, processes="".join(found), **load))
        (self.bin / "draft").write_text(f"<nvidia_smi_log>{''.join(boards)}</nvidia_smi_log>")
        (self.bin / "draft").replace(self.bin / "output")

    def run_folders(self):
        return [each for each in self.state.glob("private/runs/*") if each.is_dir()]


@contextlib.contextmanager
def workstation(name="ws1", gpus=2):
    with public_folder() as folder:
        machine = Workstation(folder, name, gpus)
        try:
            yield machine
        finally:
            machine.kill()
            for each in machine.run_folders():
                control.stop(each)
            wait_for(lambda: not any(map(control.is_supervised, machine.run_folders())), "the tasks to end")
            if machine.log.exists():
                print(machine.log.read_text())


def copy_of(program, folder, name):
    """The same program under another name, as a desktop's would have."""
    return shutil.copy(shutil.which(program), folder / name)
