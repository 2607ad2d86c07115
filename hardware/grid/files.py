"""Intensities from a file: an Electricity Maps export, or any table of times and values."""

import re
from collections import Counter
from datetime import UTC, tzinfo
from itertools import pairwise

from hardware.errors import BadFile
from hardware.grid.series import (
    DAY,
    GRAMS_PER_KWH_IN_LB_PER_MWH,
    HOUR,
    MAX_GRAMS_PER_KWH,
    Basis,
    Readings,
    by_hour,
)
from hardware.tables import Column, Spelling, Table, read_table
from hardware.tables.columns import key

MAX_YEARS = 12

UNITS = {
    f"{mass}{gas}{per}{energy}": worth
    for mass, energy, worth in (
        ("g", "kwh", 1),
        ("kg", "mwh", 1),
        ("kg", "kwh", 1000),
        ("t", "mwh", 1000),
        ("lb", "mwh", GRAMS_PER_KWH_IN_LB_PER_MWH),
        ("lbs", "mwh", GRAMS_PER_KWH_IN_LB_PER_MWH),
    )
    for gas in ("", "co2", "co2e", "co2eq")
    for per in ("", "per")
}
COLUMNS = {
    "datetime": Column(
        *("datetime utc", "utc time", "time utc", "timestamp", "point time", "from", "start", "time", "hour"),
        *("period start", "date"),
        required=True,
    ),
    "date": Column("day"),
    "lifecycle": Column(re.compile(r".*intensity.*(lca|lifecycle)"), units=UNITS),
    "direct": Column(re.compile(r".*intensity.*direct"), units=UNITS),
    "intensity": Column(
        *("carbon intensity", "actual carbon intensity", "actual", "co2 intensity", "grams per kwh", "moer"),
        *("value", "carbon", "co2", "emissions", re.compile("|".join(UNITS))),
        re.compile(".*intensity.*"),
        units=UNITS,
    ),
    "renewable": Column("renewable share", re.compile(r"renewables?(energy)?(percent|pct|%).*")),
    "zone id": Column("zone", "region"),
}


def read_intensities(
    data: bytes,
    file: str,
    basis: Basis | None = None,
    zone: tzinfo = UTC,
    spelling: Spelling | None = None,
) -> Readings:
    """Hourly means of a file's rows, each of which starts a period. Raises BadFile.

    `basis` picks among an export's columns, and says what a plain table's values are.
    """
    table = read_table(data, file, COLUMNS, spelling, headerless=("time", "intensity (g/kWh)"))
    column, basis = _value_column(table, basis)
    if len(zones := sorted({key(name): name for name in table.texts("zone id") if name}.values())) > 1:
        raise BadFile(f"It mixes the regions {', '.join(zones[:5])}. Give each site a file of its own.", file)
    starts, grams = _starts(table, zone), _grams(table, column)
    step_s = _step_s(table, starts)

    def hours(values: list[float | None]) -> dict[int, float]:
        return by_hour(
            (at, at + step_s, value) for at, value in dict(zip(starts, values, strict=True)).items()
        )

    first_value: dict[float, float | None] = {}
    for index, (start, value) in enumerate(zip(starts, grams, strict=True)):
        if first_value.setdefault(start, value) != value:
            problem = "This time came before with another value. If times are local, say in which zone."
            raise table.error(index, "datetime", problem)
    if not (actual := hours(grams)):
        raise BadFile("No row has a value.", file, field=table.headers[column])
    notes = list(table.notes)
    if missing := grams.count(None):
        notes.append(f"Rows without a value, left as gaps: {missing:,}.")
    renewable_pct = hours(table.numbers("renewable", least=0, most=100))
    return Readings(basis, actual, renewable_pct=renewable_pct, notes=tuple(notes))


def _value_column(table: Table, basis: Basis | None) -> tuple[str, Basis]:
    for each in [basis] if basis else Basis:
        if each in table:
            return each.value, each
    if "intensity" in table:
        marginal = _says(table, "intensity", "moer|marginal")
        if not marginal or basis in (None, Basis.MARGINAL):
            return "intensity", basis or (Basis.MARGINAL if marginal else Basis.LIFECYCLE)
    seen = ", ".join(map(repr, [*table.headers.values(), *table.unknown][:12]))
    if basis and any(name in table for name in (*Basis, "intensity")):
        raise BadFile(f"None of {seen} is on the basis wanted ({basis.label}). Choose another.", table.file)
    raise BadFile(f"No column of intensity was found among {seen}. Name it 'intensity'.", table.file)


def _says(table: Table, column: str, pattern: str) -> bool:
    return bool(re.search(pattern, table.headers[column], re.IGNORECASE))


def _starts(table: Table, zone: tzinfo) -> list[float]:
    if "date" in table and all(re.match(r"\d\d?(:|$)", cell) for cell in table.texts("datetime")):
        days, clocks = table.texts("date", required=True), table.texts("datetime", required=True)
        table.cells["datetime"] = [
            f"{day} {clock if ':' in clock else f'{clock}:00'}"
            for day, clock in zip(days, clocks, strict=True)
        ]
    return [at.timestamp() for at in table.times("datetime", zone, required=True, in_order=True) if at]


def _grams(table: Table, column: str) -> list[float | None]:
    if table.units[column] not in UNITS and _says(table, column, r"(?<![a-z])(lbs?|kg)(?![a-bd-z])"):
        problem = "Its unit is not clear. Write it in brackets, like 'intensity (lb/MWh)'."
        raise BadFile(problem, table.file, field=table.headers[column])
    if not table.units[column] and _says(table, column, "moer"):
        problem = "A MOER is usually in pounds. Name the unit: 'MOER (lb/MWh)' or 'MOER (g/kWh)'."
        raise BadFile(problem, table.file, field=table.headers[column])
    return table.numbers(column, least=0, most=MAX_GRAMS_PER_KWH)


def _step_s(table: Table, starts: list[float]) -> float:
    """How long a row lasts: the usual distance between rows, unless they are hourly rows with gaps."""
    if max(starts) - min(starts) > MAX_YEARS * 366 * DAY:
        raise BadFile(f"Its times span more than {MAX_YEARS} years. Is a date mistyped?", table.file)
    gaps = Counter(later - earlier for earlier, later in pairwise(sorted(set(starts))))
    usual = min(gaps, key=lambda gap: (-gaps[gap], gap), default=HOUR)
    if usual > DAY:
        raise BadFile("Its rows are more than a day apart. Give hourly or daily figures.", table.file)
    return usual if usual <= HOUR or min(gaps) > HOUR else HOUR
