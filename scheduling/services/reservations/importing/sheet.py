"""A lab's booking sheet: which column is which, and what its GPU cells say."""

import re
import unicodedata
from typing import NamedTuple

from hardware.errors import BadFile, quoted
from hardware.importers.description import MAX_GPUS
from hardware.tables import Column, Spelling, Table, read_table
from hardware.tables.columns import key
from hardware.tables.numbers import is_missing, parse_number
from scheduling.services.reservations.importing.clocks import UNITS

MOST_ROWS = 20_000


def _column(aliases: str, units: dict[str, float] | None = None) -> Column:
    return Column(*aliases.split(", "), units=units)


COLUMNS = {
    "email": _column("email address, mail, 邮箱, 电子邮件"),
    "person": _column(
        "user, username, who, owner, booked by, reserved by, applicant, researcher, student, name, "
        "full name, 使用人, 使用者, 预约人, 申请人, 姓名, 用户, 用户名"
    ),
    "project": _column("project name, 项目, 项目名称, 课题"),
    "pool": _column("resource pool, cluster, 资源池, 集群"),
    "machine": _column(
        "machines, machine name, node, nodes, node name, server, servers, server name, host, hostname, "
        "workstation, device, resource, 服务器, 机器, 节点, 主机, 设备"
    ),
    "gpu_ids": _column(
        "gpu id, gpu index, gpu indices, gpu numbers, which gpus, cuda visible devices, "
        "卡号, gpu编号, 显卡编号"
    ),
    "gpus": _column(
        "gpu count, number of gpus, no of gpus, num gpus, n gpus, gpus needed, cards, "
        "卡数, gpu数, gpu数量, 显卡数, 显卡数量, gpu, 显卡"
    ),
    "gpu_model": _column("gpu type, gpu型号, 显卡型号"),
    "start": _column("start date, from, from date, begin, starts, start at, 开始日期, 起始日期, 开始"),
    "start_time": _column("from time, time from, 开始时间, 起始时间"),
    "end": _column("end date, to, to date, until, finish, ends, end at, 结束日期, 截止日期, 结束"),
    "end_time": _column("to time, time to, 结束时间, 截止时间"),
    "date": _column("dates, booking date, day, when, 日期, 使用日期, 预约日期"),
    "time": _column("times, slot, time slot, period, 时间, 时间段, 时段, 使用时间"),
    "duration": _column("length, how long, 时长, 使用时长", UNITS),
    "hours": _column("hrs, 小时, 小时数"),
    "days": _column("天数"),
    "purpose": _column("description, reason, notes, note, comment, comments, 用途, 备注, 说明"),
    "status": _column("state, 状态"),
}
NEEDED = {"the person": ("person", "email"), "the start": ("start", "start_time", "date", "time")}
CALLED_OFF = {"cancelled", "canceled", "rejected", "withdrawn", "取消", "已取消", "拒绝", "已拒绝"}
EVERY_GPU = {"all", "whole", "全部", "整机"}
GPU_UNITS = dict.fromkeys(("gpu", "gpus", "x", "卡", "张", "块"), 1.0)
INDICES = re.compile(r"\d\d?(-\d\d?)?([,;、+& ]+\d\d?(-\d\d?)?)*", re.ASCII)
WHOLE = re.compile(r"\d+([.,]0+)?", re.ASCII)


class Gpus(NamedTuple):
    number: int = 0  # none means the whole of each machine
    indices: tuple[int, ...] = ()


class Sheet:
    def __init__(self, data: bytes, file: str, spelling: Spelling) -> None:
        self.table = table = read_table(data, file, COLUMNS, spelling, MOST_ROWS)
        for what, names in NEEDED.items():
            if not any(name in table for name in names):
                headers = ", ".join(map(quoted, [*table.headers.values(), *table.unknown][:12]))
                raise BadFile(f"No column for {what} was found. The header has {headers}.", file)
        columns = [["" if is_missing(cell) else cell for cell in table.texts(name)] for name in COLUMNS]
        self.rows = [dict(zip(COLUMNS, cells, strict=True)) for cells in zip(*columns, strict=True)]
        self.notes = list(table.notes)
        if table.unknown:
            self.notes.append(f"These columns were not used: {', '.join(map(quoted, table.unknown[:20]))}.")
        if _lists_indices(table):
            self.notes.append(f"{quoted(table.headers['gpus'])} was read as which GPUs, not how many.")
            for cells in self.rows:
                cells["gpu_ids"], cells["gpus"] = cells["gpus"], ""


def _lists_indices(table: Table) -> bool:
    """Under 'GPU', a 2 may be two GPUs or the third. Other cells can settle that."""
    if "gpus" not in table or "gpu_ids" in table:
        return False
    cells = [_plain(cell) for cell in table.cells["gpus"]]
    if any(INDICES.fullmatch(cell) and not WHOLE.fullmatch(cell) for cell in cells):
        return True
    if key(header := table.headers["gpus"]) not in ("gpu", "显卡") or "machine" not in table:
        return False
    if "0" not in cells and any(map(WHOLE.fullmatch, cells)):
        problem = "It could say how many GPUs, or which. Call the column 'GPU count' or 'GPU ids'."
        raise BadFile(problem, table.file, field=header)
    return "0" in cells


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text[:300]).lower().replace("–", "-").replace("~", "-")


def read_gpus(cells: dict[str, str]) -> Gpus:
    """Raises ValueError."""
    count = 0.0
    if cells["gpus"] and _plain(cells["gpus"]) not in EVERY_GPU:
        count = parse_number(cells["gpus"], GPU_UNITS, whole=True)
        if count != int(count) or count < 1:
            raise ValueError(f"{quoted(cells['gpus'])} is not a number of GPUs.")
    listed = re.sub(r"gpu ?|#|\.0$", "", _plain(cells["gpu_ids"])).replace(" - ", "-")
    if not listed or listed in EVERY_GPU:
        return Gpus(int(count))
    spans = re.findall(r"(\d+)(?:-(\d+))?", listed) if INDICES.fullmatch(listed) else []
    ranges = [range(int(low), int(high or low) + 1) for low, high in spans]
    if not ranges or not all(each and each.stop <= MAX_GPUS for each in ranges):
        raise ValueError(f"{quoted(cells['gpu_ids'])} is not a list of GPUs, such as 0,1 or 4-7.")
    return Gpus(int(count), tuple(sorted({index for each in ranges for index in each})))
