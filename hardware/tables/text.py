"""From bytes to text."""

import codecs
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from charset_normalizer import from_bytes

from hardware.errors import BadFile

MAX_BYTES = 32 * 2**20

MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    ("\ufeff".encode("gb18030"), "gb18030"),
)
OTHER_FILES = (
    (b"\xd0\xcf\x11\xe0", "an old or password-protected Excel file. Save it as a plain .xlsx or .csv file"),
    (b"\x1f\x8b", "a gzip archive. Unpack it first"),
    (b"%PDF-", "a PDF. Export the data itself"),
)
FENCED = re.compile(r"\s*```\w*[ \t]*(\n.*\n)```\s*", re.DOTALL)
CONTROL = re.compile(r"[\x00-\x08\x0b\x0e-\x1f]")
COLOUR = re.compile(r"\x1b\[[0-9;]*m")


@dataclass(frozen=True, slots=True)
class Spelling:
    """What a user can tell us when a file does not say it. None is "work it out, or ask"."""

    encoding: str | None = None
    decimal: str | None = None  # "." or ","
    day_first: bool | None = None


def check_size(data: bytes, file: str) -> None:
    if len(data) > MAX_BYTES:
        raise BadFile(f"It is larger than the limit of {MAX_BYTES >> 20} MiB. Split it.", file)


def read_file(path: Path) -> bytes:
    """A file's bytes, without ever loading more than the limit."""
    try:
        with path.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise BadFile(f"It cannot be read: {error.strerror}.", str(path)) from None
    check_size(data, str(path))
    return data


def decode(data: bytes, file: str, encoding: str | None = None) -> tuple[str, list[str]]:
    """The text, in NFC with Unix line ends, and a note if its encoding had to be inferred."""
    check_size(data, file)
    for start, what in OTHER_FILES:
        if data.startswith(start):
            raise BadFile(f"This is {what}.", file)
    notes = []
    encoding = _unicode_encoding(data) if encoding is None else encoding
    if encoding is None:
        encoding = _legacy_encoding(data, file)
        notes.append(
            f"{file} is not UTF-8 and was read as {encoding}. If names look wrong, give its encoding."
        )
    try:
        text = data.decode(encoding)
    except LookupError:
        raise BadFile(f"{encoding!r} is not a known encoding.", file) from None
    except ValueError:
        raise BadFile(f"It is not valid {encoding} text. Save it as UTF-8.", file) from None
    text = COLOUR.sub("", text.lstrip("\ufeff").rstrip("\x1a")).replace("\r\n", "\n").replace("\r", "\n")
    if control := CONTROL.search(text):
        line = text.count("\n", 0, control.start()) + 1
        raise BadFile(f"It holds the control character {control[0]!r}, so it is not plain text.", file, line)
    if not text.strip():
        raise BadFile("It is empty.", file)
    if fenced := FENCED.fullmatch(text):
        text = fenced[1]
    return unicodedata.normalize("NFC", text), notes


def _unicode_encoding(data: bytes) -> str | None:
    for mark, encoding in MARKS:
        if data.startswith(mark):
            return encoding
    even, odd = data[:2000:2].count(0), data[1:2000:2].count(0)
    if max(even, odd) > len(data[:2000]) / 8:
        return "utf-16-le" if odd > even else "utf-16-be"
    return "utf-8" if _decoded(data, "utf-8") is not None else None


def _legacy_encoding(data: bytes, file: str) -> str:
    if _reads_as_chinese(data):
        return "gb18030"
    runs = re.findall(rb"[\x80-\xff]+", data[:200_000])
    western = sum(map(len, runs)) <= 2 * len(runs) and _decoded(data, "cp1252") is not None
    # Shift JIS and Big5 also give short runs, but of bytes that Western text hardly uses.
    if western and not re.search(rb"[\x81-\x83\x88-\x8b][\x40-\xfc]|[\xa4-\xa6][\x40-\x7e]", data):
        return "cp1252"
    candidates = ["cp932", "cp950", "cp949", "cp1251", "gb18030", "cp1252"]
    if best := from_bytes(data, cp_isolation=candidates).best():
        return best.encoding
    raise BadFile("Its encoding is not recognised. Save it as UTF-8, or give the encoding.", file)


def _reads_as_chinese(data: bytes) -> bool:
    """Western text can be valid GB18030 too, but then it turns into rare characters inside Latin words."""
    text = _decoded(data, "gb18030")
    if text is None:
        return False
    plausible = total = 0
    for run in re.finditer(r"[^\x00-\x7f]+", text[:200_000]):
        in_word = len(run[0]) == 1 and text[run.start() - 1 : run.start()].isalpha()
        for code in (character.encode("gb18030") for character in run[0]):
            everyday = code[0] < 0xD8 or not in_word
            plausible += len(code) == 4 or (min(code) >= 0xA1 and everyday)
            total += 1
    return plausible >= 0.7 * total


def _decoded(data: bytes, encoding: str) -> str | None:
    try:
        return data.decode(encoding)
    except UnicodeDecodeError:
        return None
