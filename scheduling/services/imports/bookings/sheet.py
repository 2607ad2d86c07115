"""A lab's booking sheet: which column is which, and each row's cells."""

from hardware.errors import BadFile, quoted
from hardware.phrases import Phrase
from hardware.tables import Column, Spelling, Table, read_table
from hardware.tables.numbers import is_missing
from scheduling.services.imports.bookings.clocks import UNITS, is_time_of_day
from scheduling.services.imports.bookings.gpu_cells import lists_indices

MAX_ROWS = 20_000


def _column(aliases: str, units: dict[str, float] | None = None) -> Column:
    return Column(*aliases.split(", "), units=units)


COLUMNS = {
    "email": _column("email address, mail, 邮箱, 电子邮件"),
    "person": _column(
        "user, username, who, owner, booked by, reserved by, applicant, researcher, student, name, "
        "full name, requester, requested by, user name, 使用人, 使用者, 预约人, 申请人, 姓名, 用户, 用户名"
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
    # Either of a pair may hold the date, so "Start" and "Start date" can stand side by side.
    "start_time": _column("from time, time from, 开始时间, 起始时间, start date, from"),
    "end": _column("end date, to, to date, until, finish, ends, end at, 结束日期, 截止日期, 结束"),
    "end_time": _column("to time, time to, 结束时间, 截止时间, end date, to, until"),
    "date": _column("dates, booking date, day, when, 日期, 使用日期, 预约日期"),
    "time": _column("times, slot, time slot, period, 时间, 时间段, 时段, 使用时间"),
    "duration": _column("length, how long, 时长, 使用时长", UNITS),
    "hours": _column("hrs, 小时, 小时数"),
    "days": _column("天数"),
    "purpose": _column("description, reason, notes, note, comment, comments, 用途, 备注, 说明"),
    "status": _column("state, booking status, approval status, decision, 状态, 审批状态, 审核状态, 审批结果"),
    "approved": _column("approval, confirmed, is approved, 是否批准, 是否通过, 审批"),
    "cancelled": _column("canceled, is cancelled, 是否取消"),
}
NEEDED = {
    Phrase("the person"): ("person", "email"),
    Phrase("the start"): ("start", "start_time", "date", "time"),
}
# In these columns "n/a" or "?" is as good as empty. In the others, empty may mean yes or all.
NAMING = ("email", "person", "project", "pool", "machine", "gpu_model", "purpose")
DASHES = {"-", "--", "–", "—", "/"}
DITTO = {"", '"', "''", "”", "〃", "ditto", "same", "同上"}


class Sheet:
    def __init__(self, data: bytes, file: str, spelling: Spelling) -> None:
        self.table = table = read_table(data, file, COLUMNS, spelling, MAX_ROWS)
        for what, names in NEEDED.items():
            if not any(name in table for name in names):
                headers = list(map(quoted, [*table.headers.values(), *table.unknown][:12]))
                raise BadFile(
                    Phrase(
                        "No column for {what} was found. The header has {headers}.",
                        what=what,
                        headers=headers,
                    ),
                    file,
                )
        table.optional = frozenset({"purpose"})
        self.rows = table.read(_cells)
        self.notes = list(dict.fromkeys(table.notes))
        if table.unknown:
            self.notes.append(
                Phrase("These columns were not used: {names}.", names=list(map(quoted, table.unknown[:20])))
            )
        if lists_indices(table):
            self.notes.append(
                Phrase("{text} was read as which GPUs, not how many.", text=quoted(table.headers["gpus"]))
            )
            for cells in self.rows:
                cells["gpu_ids"], cells["gpus"] = cells["gpus"], ""
        self.dated_by = self._carry_dates()

    def _carry_dates(self) -> dict[int, int]:
        """A day is often written on its first booking only. Returns the row that dates each of the rest."""
        column = "date" if "date" in self.table else "start"
        others = [name for name in ("start", "start_time", "time") if name != column]
        dated_by, date, source = {}, "", 0
        for row, cells in zip(self.table.rows, self.rows, strict=True):
            times = [cells[name] for name in others if cells[name]]
            if cells[column].casefold() not in DITTO:
                date, source = cells[column], row
            elif date and all(map(is_time_of_day, times)) and (times or column == "date"):
                cells[column], dated_by[row] = date, source
        return dated_by


def _cells(table: Table) -> list[dict[str, str]]:
    columns = [[_cleared(name, cell) for cell in table.texts(name)] for name in COLUMNS]
    return [dict(zip(COLUMNS, cells, strict=True)) for cells in zip(*columns, strict=True)]


def _cleared(name: str, cell: str) -> str:
    if name in NAMING:
        return "" if is_missing(cell) else cell
    return "" if cell in DASHES and name not in ("gpus", "gpu_ids", "date") else cell
