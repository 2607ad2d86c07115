"""What a reporter posts: the output of `nvidia-smi -q -x`, then a line of `PID LOGIN` per process."""

import re
from dataclasses import dataclass

from hardware.errors import BadFile, quoted
from hardware.importers import nvidia_smi

MAX_BYTES = 4 * 2**20  # a GPU takes up to 70 kB, most of it a list of clock speeds
BUSY_FROM_PERCENT = 20  # above what a desktop draws
FILE = "The report"
XML_START, XML_END = "<?xml", "</nvidia_smi_log>"
OWNER = re.compile(r"\s*([0-9]{1,10})\s+(\S.{0,63}?)\s*")


@dataclass(frozen=True, slots=True)
class Sample:
    reading: nvidia_smi.Reading
    logins: tuple[str, ...]  # of its compute processes; "" for one whose owner is not known

    @property
    def is_busy(self) -> bool | None:
        """None where there is no telling, as under MIG."""
        if self.logins:
            return True
        percent = self.reading.utilisation_percent
        return None if percent is None else percent >= BUSY_FROM_PERCENT


def read_report(data: bytes) -> list[Sample]:
    text = data.decode(errors="replace")
    xml, end, listing = text.partition(XML_END)
    if not end:
        began = f"It begins {quoted(text.strip())}." if text.strip() else "It is empty."
        raise BadFile(f"It does not hold the whole output of `nvidia-smi -q -x`. {began}", FILE)
    # The driver prints its warnings ahead of the document.
    readings = nvidia_smi.read_xml(xml[max(xml.find(XML_START), 0) :] + end, FILE)
    owners = _owners(listing)
    return [Sample(each, tuple(sorted({owners.get(pid, "") for pid in each.pids}))) for each in readings]


def _owners(listing: str) -> dict[int, str]:
    """Other lines, such as a heading or a warning, name no owner."""
    rows = (OWNER.fullmatch(line[:200]) for line in listing.split("\n"))
    return {int(row[1]): row[2] for row in rows if row and row[2].isprintable()}
