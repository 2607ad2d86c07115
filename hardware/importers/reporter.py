"""What a reporter posts: the output of `nvidia-smi -q -x`, then a line of `PID LOGIN` per process."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from hardware.errors import BadFile, quoted
from hardware.importers import nvidia_smi
from hardware.phrases import Phrase, sentences
from supervision.processes import DESKTOP

MAX_BYTES = 4 * 2**20  # a GPU takes up to 70 kB, most of it a list of clock speeds
BUSY_FROM_PERCENT = 20  # above what a desktop draws
FILE = Phrase("The report")
WORK_FROM_MIB = 1024  # more than a desktop's program holds
INTERPRETER = re.compile(r"(python|julia|matlab)[\w.]*|", re.IGNORECASE)  # or a name that is hidden
OWNER = re.compile(r"\s*([0-9]{1,10})\s+(\S.{0,63}?)\s*")


class Owner(NamedTuple):
    """Whose a process is. Only an agent says more than the account."""

    account: str = ""  # empty if it is not known
    pid: int | None = None
    start: float | None = None  # tells the process from a later one with the same pid
    protected: str = ""  # why the agent would never stop it
    replica: str = ""  # the handle of the replica that it belongs to, if Compute Tide launched it


@dataclass(frozen=True, slots=True)
class Sample:
    reading: nvidia_smi.Reading
    owners: tuple[Owner, ...]  # of its compute processes, without repeats
    memory_mib: Mapping[Owner, int] = field(default_factory=dict)
    slices: tuple["Sample", ...] = ()

    @property
    def logins(self) -> tuple[str, ...]:
        return tuple(sorted({each.account for each in self.owners if not each.replica}))

    @property
    def is_busy(self) -> bool | None:
        """None where there is no telling, as under MIG or of a faulty GPU."""
        if self.owners:
            return True
        percent = self.reading.utilisation_percent
        return None if percent is None or self.reading.fault else percent >= BUSY_FROM_PERCENT


def read_report(data: bytes) -> list[Sample]:
    text = data.decode(errors="replace")
    xml, end, listing = text.partition(nvidia_smi.END)
    if not end:
        began = (
            Phrase("It begins {value}.", value=quoted(text.strip()))
            if text.strip()
            else Phrase("It is empty.")
        )
        raise BadFile(
            sentences(Phrase("It does not hold the whole output of `nvidia-smi -q -x`."), began), FILE
        )
    return samples(nvidia_smi.read_xml(xml + end, FILE), _owners(listing))


def samples(readings: Iterable[nvidia_smi.Reading], owners: Mapping[int, Owner]) -> list[Sample]:
    """`owners` is by pid."""
    found = []
    for each in readings:
        memory_mib = Counter[Owner]()
        for process in _work(each, owners):
            memory_mib[owners.get(process.pid, Owner())] += process.memory_mib
        found.append(Sample(each, tuple(memory_mib), memory_mib, tuple(samples(each.slices, owners))))
    return found


def _work(gpu: nvidia_smi.Reading, owners: Mapping[int, Owner]) -> list[nvidia_smi.Process]:
    """A GPU's compute processes. Type C+G may be just a desktop, so it needs more evidence."""
    computing = [
        each
        for each in gpu.processes
        if each.type != "G" and not _is_desktop(each, owners.get(each.pid, Owner()))
    ]
    sure = [
        each
        for each in computing
        if each.type != "C+G" or each.memory_mib >= WORK_FROM_MIB or INTERPRETER.fullmatch(_program(each))
    ]
    return sure or (computing if (gpu.utilisation_percent or 0) >= BUSY_FROM_PERCENT else [])


def _is_desktop(process: nvidia_smi.Process, owner: Owner) -> bool:
    """Any program can take a desktop's name, so a large process that an agent does not protect is work."""
    is_work = owner.start is not None and not owner.protected and process.memory_mib >= WORK_FROM_MIB
    return not is_work and bool(DESKTOP.fullmatch(_program(process)))


def _program(process: nvidia_smi.Process) -> str:
    return re.split(r"[/\\]", process.name.partition(" -")[0])[-1]


def _owners(listing: str) -> dict[int, Owner]:
    """Other lines, such as a heading or a warning, name no owner."""
    rows = (OWNER.fullmatch(line[:200]) for line in listing.splitlines())
    return {int(row[1]): Owner(row[2]) for row in rows if row and row[2].isprintable()}
