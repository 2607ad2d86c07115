"""Intensities from a file: an Electricity Maps export, or any table of times and values."""

import re
import unicodedata
from collections import Counter
from dataclasses import replace
from datetime import UTC, tzinfo
from itertools import pairwise
from statistics import median

from hardware.errors import BadFile, quoted
from hardware.grid.series import (
    DAY,
    GRAMS_PER_KWH_IN_LB_PER_MWH,
    HOUR,
    MAX_GRAMS_PER_KWH,
    Basis,
    Readings,
    by_hour,
)
from hardware.phrases import Phrase, sentences
from hardware.tables import Column, Spelling, Table, read_table
from hardware.tables.columns import key
from hardware.tables.numbers import is_missing

MAX_YEARS = 12
PLAUSIBLE_GRAMS_PER_KWH = (1.5, 1300)  # outside these, bare figures look like kilograms or pounds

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
UNIT_IN_HEADER = re.compile(r"(?<![a-z])(k?g|t|lbs?)[\W_]*(co2[\W_]*(eq?)?)?[\W_]*(per)?[\W_]*[km]wh")
SIGN_OF_A_UNIT = re.compile(r"(?<![a-z])(lbs?|kg|t|tonnes?|tons?|pounds?)(?![a-bd-z])|[kmg]wh|[mg]j|btu")
SIGNALS = {"moer": Basis.MARGINAL, "marginal": Basis.MARGINAL, "aoer": Basis.DIRECT}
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
        re.compile("actual.*intensity.*|.*intensity.*actual.*"),
        re.compile(".*(intensity|moer|aoer).*"),
        units=UNITS,
    ),
    "renewable share": Column(
        re.compile(r"renewables?(energy)?(share)?(perc|pct|%).*"), "renewable", "renewables"
    ),
    "unit": Column("units"),
    "signal type": Column(),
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
    if len(zones := _distinct(table, "zone id")) > 1:
        raise BadFile(
            Phrase("It mixes the regions {regions}. Give each site a file of its own.", regions=zones[:5]),
            file,
        )
    starts, grams = _starts(table, zone), _grams(table, column)
    step_s = _step_s(table, starts)

    def hours(values: list[float | None]) -> dict[int, float]:
        return by_hour(
            (at, at + step_s, value) for at, value in dict(zip(starts, values, strict=True)).items()
        )

    first_value: dict[float, float | None] = {}
    for index, (start, value) in enumerate(zip(starts, grams, strict=True)):
        if first_value.setdefault(start, value) != value:
            problem = Phrase(
                "This time came before with another value. If times are local, say in which zone."
            )
            raise table.error(index, "datetime", problem)
    if not (actual := hours(grams)):
        raise BadFile(Phrase("No row has a value."), file, field=table.headers[column])
    if missing := grams.count(None):
        table.notes.append(Phrase("Rows without a value, left as gaps: {missing:,}.", missing=missing))
    renewable_pct = hours(_renewable_pct(table))
    others = [table.headers[name] for name in (*Basis, "intensity") if name in table and name != column]
    if unread := others + table.unknown:
        table.notes.append(Phrase("Columns left out: {columns}.", columns=list(map(quoted, unread))))
    return Readings(basis, actual, renewable_pct=renewable_pct, notes=tuple(table.notes))


def _distinct(table: Table, column: str) -> list[str]:
    """The values of an optional column that should be the same in every row."""
    cells = (cell for cell in set(table.cells.get(column, ())) if not is_missing(cell) and cell[0] != "#")
    return sorted({key(cell): cell for cell in sorted(cells)}.values())


def _value_column(table: Table, basis: Basis | None) -> tuple[str, Basis]:
    for each in [basis] if basis else Basis:
        if each in table:
            return each.value, each
    if "intensity" in table:
        stated = _stated_basis(table)
        if stated and basis and basis != stated:
            problem = Phrase(
                "Its figures are {stated}, and not on the basis wanted ({basis}). Choose the basis {code}.",
                stated=stated.label,
                basis=basis.label,
                code=stated,
            )
            raise BadFile(problem, table.file)
        return "intensity", stated or basis or Basis.LIFECYCLE
    seen = ", ".join(map(repr, [*table.headers.values(), *table.unknown][:12]))
    if basis and any(name in table for name in (*Basis, "intensity")):
        raise BadFile(
            Phrase(
                "None of {headers} is on the basis wanted ({basis}). Choose another.",
                headers=seen,
                basis=basis.label,
            ),
            table.file,
        )
    raise BadFile(
        Phrase("No column of intensity was found among {headers}. Name it 'intensity'.", headers=seen),
        table.file,
    )


def _stated_basis(table: Table) -> Basis | None:
    """The basis that the file states for its only intensity column."""
    signals = _distinct(table, "signal type")
    if len(signals) > 1 or (signals and not any(word in key(signals[0]) for word in SIGNALS)):
        problem = Phrase(
            "It holds {signals}. Give one signal of CO₂, like co2_moer.",
            signals=list(map(quoted, signals[:5])),
        )
        raise BadFile(problem, table.file, field=table.headers["signal type"])
    for text in (*signals, table.headers["intensity"], table.file if _is_watttime(table) else ""):
        if word := next((word for word in SIGNALS if word in key(text)), None):
            return SIGNALS[word]
    if _is_watttime(table):
        return Basis.MARGINAL
    # The generation mix of Great Britain's system operator.
    return Basis.DIRECT if {"gas", "wind", "generation"} <= set(map(key, table.unknown)) else None


def _is_watttime(table: Table) -> bool:
    return key(table.headers["datetime"]) == "pointtime"


def _starts(table: Table, zone: tzinfo) -> list[float]:
    if "date" in table and all(re.match(r"\d\d?(:|$)", cell) for cell in table.texts("datetime")):
        days, clocks = table.texts("date", required=True), table.texts("datetime", required=True)
        table.cells["datetime"] = [
            f"{day} {clock if ':' in clock else f'{clock}:00'}"
            for day, clock in zip(days, clocks, strict=True)
        ]
    return [at.timestamp() for at in table.times("datetime", zone, required=True, in_order=True) if at]


def _grams(table: Table, column: str) -> list[float | None]:
    header = table.headers[column]
    unit = table.units[column] = _unit(table, column)
    grams = table.numbers(column, least=0, most=MAX_GRAMS_PER_KWH)
    known = [each for each in grams if each is not None]
    if unit or not known or all(cell[-1].isalpha() for cell in table.cells[column] if cell):
        return grams
    least, most = PLAUSIBLE_GRAMS_PER_KWH
    if median(known) > most or (max(known) < least and not all(each.is_integer() for each in known)):
        problem = Phrase(
            "Its figures are unlikely as g/kWh. Name the unit, like 'intensity (kg/kWh)' or '(lb/MWh)'."
        )
        raise BadFile(problem, table.file, field=header)
    table.notes.append(Phrase("{header} names no unit, and was read as g/kWh.", header=quoted(header)))
    return grams


def _unit(table: Table, column: str) -> str:
    """The unit named by the header, a row or column of units, the title or the format. Empty if none."""
    header = unicodedata.normalize("NFKC", table.headers[column]).casefold()
    spelt = UNIT_IN_HEADER.search(header)
    in_header = key(spelt[0]) if spelt else table.units[column]
    named = [unit for unit in (in_header, *map(key, _distinct(table, "unit"))) if unit]
    if not named and not SIGN_OF_A_UNIT.search(header):
        title = unicodedata.normalize("NFKC", table.title).casefold()
        named = [key(found[0]) for found in UNIT_IN_HEADER.finditer(title)]
    if len({UNITS.get(unit) for unit in named}) > 1:
        problem = Phrase("It has several units: {units}. Give all its figures in one.", units=named[:5])
    elif named and named[0] in UNITS:
        return named[0]
    elif named or SIGN_OF_A_UNIT.search(header) or "damage" in key(table.file):
        problem = Phrase(
            "Its unit is not clear. Name g/kWh, kg/kWh, t/MWh or lb/MWh, like 'intensity (lb/MWh)'."
        )
    elif _is_watttime(table):
        table.notes.append(Phrase("It has WattTime's columns, so its figures were read as lb/MWh."))
        return "lbmwh"
    elif re.search("[ma]oer|watttime", key(" ".join([header, table.file, *_distinct(table, "signal type")]))):
        problem = Phrase(
            "WattTime's figures are in pounds. Name the unit: 'MOER (lb/MWh)' or 'MOER (g/kWh)'."
        )
    else:
        return ""
    raise BadFile(problem, table.file, field=table.headers[column])


def _renewable_pct(table: Table) -> list[float | None]:
    """The column is optional, so what is not a percentage is left out, with a note."""
    column = "renewable share"
    header, unit = table.headers.get(column, ""), table.units.get(column, "")
    lenient = replace(table, optional=frozenset([column]), notes=[])
    shares, faults = lenient.numbers(column, least=0, most=100), lenient.notes
    known = [each for each in shares if each is not None]
    is_marked = re.search("%|perc|pct", " ".join([key(header), unit, *table.cells.get(column, ())]))
    if not is_marked and (faults or unit or 0 < max(known, default=0) <= 1):
        advice = Phrase("If it is in per cent, name it 'renewable %'.")
        doubt = Phrase("The column {header} was left out: it may not be a percentage.", header=quoted(header))
        table.notes.append(sentences(doubt, advice))
        return [None] * len(table)
    if faults:
        more = Phrase("So were {count:,} more.", count=len(faults) - 1)
        table.notes.append(sentences(faults[0], more if faults[1:] else ""))
    return shares


def _step_s(table: Table, starts: list[float]) -> float:
    """How long a row lasts: the usual distance between rows, unless they are hourly rows with gaps."""
    if max(starts) - min(starts) > MAX_YEARS * 366 * DAY:
        raise BadFile(
            Phrase("Its times span more than {limit} years. Is a date mistyped?", limit=MAX_YEARS), table.file
        )
    gaps = Counter(later - earlier for earlier, later in pairwise(sorted(set(starts))))
    usual = min(gaps, key=lambda gap: (-gaps[gap], gap), default=HOUR)
    if usual > DAY:
        raise BadFile(Phrase("Its rows are more than a day apart. Give hourly or daily figures."), table.file)
    return usual if usual <= HOUR or min(gaps) > HOUR else HOUR
