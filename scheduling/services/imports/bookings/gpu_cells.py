"""What a sheet's GPU cells say: how many, of which model, or which ones."""

import re
import unicodedata
from collections.abc import Mapping
from typing import NamedTuple

from hardware.errors import BadFile, quoted
from hardware.importers.description import MAX_GPUS
from hardware.phrases import Phrase
from hardware.tables import Table
from hardware.tables.columns import key
from hardware.tables.numbers import is_missing, parse_number
from scheduling.services.imports.bookings.questions import Answers, Question, Topic

EVERY_GPU = {"all", "all gpus", "whole", "whole machine", "whole node", "全部", "整机"}
GPU_UNITS = dict.fromkeys(("gpu", "gpus", "card", "cards", "x", "×", "卡", "张", "块"), 1.0)
INDICES = re.compile(r"\d\d?(-\d\d?)?([,;、+& ]+\d\d?(-\d\d?)?)*", re.ASCII)
WHOLE = re.compile(r"\d+([.,]0+)?", re.ASCII)
COUNT_AND_MODEL = (
    re.compile(r"(?P<count>\d{1,3})(?: ?[x×*张块] ?| (?=[a-z]+\d|[rg]tx))(?P<model>[a-z\d][\w -]*\d[\w -]*)"),
    re.compile(r"(?P<model>[a-z\d][\w -]*\d[\w -]*?) ?[x×*] ?(?P<count>\d{1,2})"),
)


class Gpus(NamedTuple):
    number: int = 0  # none means the whole of each machine
    indices: tuple[int, ...] = ()
    model: str = ""


def lists_indices(table: Table) -> bool:
    """Under 'GPU', a 2 may be two GPUs or the third. Other cells can settle that, or the admin."""
    if "gpus" not in table or "gpu_ids" in table or "gpus" in table.spelling.columns.values():
        return False
    cells = [_plain(cell) for cell in table.cells["gpus"]]
    if any(INDICES.fullmatch(cell) and not WHOLE.fullmatch(cell) for cell in cells):
        return True
    if key(header := table.headers["gpus"]) not in ("gpu", "显卡") or "machine" not in table:
        return False
    if "0" not in cells and any(map(WHOLE.fullmatch, cells)):
        problem = Phrase("It could say how many GPUs, or which. Map the column to 'gpus' or to 'gpu_ids'.")
        raise BadFile(problem, table.file, field=header)
    return "0" in cells


def read_gpus(cells: Mapping[str, str], answers: Answers) -> Gpus:
    """Raises ValueError. Only empty cells and words such as "all" mean the whole machine."""
    count, listed = cells["gpus"], cells["gpu_ids"]
    if count and is_missing(listed):
        listed = ""
    if listed and is_missing(count):
        count = ""
    if is_missing(listed):
        count, listed = count or listed, ""
    gpus = _counted(count)
    if gpus is None:
        problem = Phrase("{text} is not a number of GPUs. How many does it mean?", text=quoted(count))
        question = Question(Topic.GPUS, count, problem, ("1", "all"))
        if (gpus := _counted(answers.to(question))) is None:
            raise question
    return gpus._replace(indices=_indices(listed))


def _counted(text: str) -> Gpus | None:
    plain = _plain(text)
    if not plain or plain in EVERY_GPU:
        return Gpus()
    if both := next(filter(None, (pattern.fullmatch(plain) for pattern in COUNT_AND_MODEL)), None):
        return Gpus(int(both["count"]), model=both["model"].upper()) if int(both["count"]) else None
    try:
        count = parse_number(text, GPU_UNITS, whole=True)
    except ValueError:
        return None
    return Gpus(int(count)) if count == int(count) >= 1 else None


def _indices(text: str) -> tuple[int, ...]:
    if _plain(text) in EVERY_GPU or not text:
        return ()
    listed = re.sub(r"gpu ?|cuda:|#|\.0$", "", _plain(text)).replace(" - ", "-")
    spans = re.findall(r"(\d+)(?:-(\d+))?", listed) if INDICES.fullmatch(listed) else []
    ranges = [range(int(low), int(high or low) + 1) for low, high in spans]
    if not ranges or not all(each and each.stop <= MAX_GPUS for each in ranges):
        raise ValueError(Phrase("{text} is not a list of GPUs, such as 0,1 or 4-7.", text=quoted(text)))
    return tuple(sorted({index for each in ranges for index in each}))


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text[:300]).lower().replace("–", "-").replace("~", "-")
