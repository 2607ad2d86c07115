"""The machine that this process runs on."""

import platform
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import psutil

from hardware.errors import BadFile
from hardware.importers import nvidia_smi
from hardware.importers.description import NodeDescription, architecture, known
from hardware.importers.formats import node_name

SOURCE = "this-machine"
TIMEOUT_S = 30


def describe(name: str = "") -> NodeDescription:
    program = shutil.which("nvidia-smi")
    node = nvidia_smi.describe(
        _readings(program) if program else [], node_name(name or platform.node()), "this machine"
    )
    model = re.search(r"^model name\s*: (.+)", _read("/proc/cpuinfo"), re.MULTILINE)
    system = {"os": platform.system(), "kernel": platform.release(), **node.details.get("system", {})}
    details = {
        "processor": known({"model": model[1] if model else platform.processor()}),
        "bios": known({part: _read(f"/sys/class/dmi/id/bios_{part}") for part in ("vendor", "version")}),
        "system": system,
    }
    return replace(
        node,
        source=SOURCE,
        cpus=psutil.cpu_count(),
        memory_gib=psutil.virtual_memory().total / 2**30,
        architecture=architecture(platform.machine()),
        address=platform.node(),
        details=known({**node.details, **details}),
        notes=node.notes if program else ("nvidia-smi is not installed, so no GPUs were looked for.",),
    )


def _readings(program: str) -> list[nvidia_smi.Reading]:
    output = _output(program, "-q", "-x")
    profiles = _output(program, "-L") if "<mig_device>" in output else ""
    return nvidia_smi.read_xml(output + profiles, "nvidia-smi")


def _output(*command: str) -> str:
    try:
        run = subprocess.run(command, capture_output=True, timeout=TIMEOUT_S, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BadFile(f"It did not answer: {error}.", "nvidia-smi") from None
    output = run.stdout.decode(errors="replace")
    if run.returncode:
        complaint = (output or run.stderr.decode(errors="replace")).strip()[:200]
        raise BadFile(f"It failed: {complaint}", "nvidia-smi")
    return output


def _read(path: str) -> str:
    try:
        return Path(path).read_text(encoding="utf-8", errors="replace").strip()
    except OSError:
        return ""
