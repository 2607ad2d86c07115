"""From bytes to text."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import chardet

from hardware.errors import BadFile
from hardware.phrases import Phrase

MAX_BYTES = 32 * 2**20

OTHER_FILES = (
    (
        b"\xd0\xcf\x11\xe0",
        Phrase("This is an old or password-protected Excel file. Save it as a plain .xlsx or .csv file."),
    ),
    (b"\x1f\x8b", Phrase("This is a gzip archive. Unpack it first.")),
    (b"%PDF-", Phrase("This is a PDF. Export the data itself.")),
)
# With more candidates, a few accented names are often taken for a neighbouring code page.
ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *("cp1252", "cp1251", "gb18030", "big5hkscs", "cp932", "cp949"),
)
# These read the same in every code page, and would drown the few words that show which one it is.
ASCII_WORDS = re.compile(rb"(?<=[\s,;])[\t-~]*(?:[\s,;]|\Z)")
FENCED = re.compile(r"\s*```\w*[ \t]*(\n.*\n)```\s*", re.DOTALL)
CONTROL = re.compile(r"[\x00-\x08\x0b\x0e-\x1f]")
COLOUR = re.compile(r"\x1b\[[0-9;]*m")


@dataclass(frozen=True, slots=True)
class Spelling:
    """The user's options for reading a file. None means: infer it, or ask."""

    encoding: str | None = None
    decimal: str | None = None  # "." or ","
    day_first: bool | None = None
    columns: Mapping[str, str] = field(default_factory=dict)  # header to column name, or to IGNORED
    skip_bad_rows: bool = False


def check_size(data: bytes, file: str) -> None:
    if len(data) > MAX_BYTES:
        raise BadFile(
            Phrase("It is larger than the limit of {limit} MiB. Split it.", limit=MAX_BYTES >> 20), file
        )


def read_file(path: Path) -> bytes:
    """A file's bytes, without ever loading more than the limit."""
    try:
        with path.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise BadFile(Phrase("It cannot be read: {cause}.", cause=error.strerror), str(path)) from None
    check_size(data, str(path))
    return data


def decode(data: bytes, file: str, encoding: str | None = None) -> tuple[str, list[str]]:
    """The text, in NFC with Unix line ends, and a note if its encoding had to be inferred."""
    check_size(data, file)
    for start, problem in OTHER_FILES:
        if data.startswith(start):
            raise BadFile(problem, file)
    notes: list[str] = []
    if encoding is None:
        sample = ASCII_WORDS.sub(b"", data)
        found = chardet.detect(sample, include_encodings=ENCODINGS, prefer_superset=True, max_bytes=MAX_BYTES)
        encoding = (found["encoding"] or "utf-8").lower()
        if not data.isascii() and not encoding.startswith("utf"):
            notes.append(
                Phrase(
                    "{file} is not UTF-8 and was read as {encoding}. If names look wrong, give its encoding.",
                    file=file,
                    encoding=encoding,
                )
            )
    try:
        text = data.decode(encoding)
    except LookupError:
        raise BadFile(Phrase("{encoding} is not a known encoding.", encoding=repr(encoding)), file) from None
    except ValueError:
        raise BadFile(
            Phrase(
                "It is not valid {encoding} text. Save it as UTF-8, or give its encoding.", encoding=encoding
            ),
            file,
        ) from None
    text = COLOUR.sub("", text.lstrip("\ufeff").rstrip("\x1a")).replace("\r\n", "\n").replace("\r", "\n")
    if control := CONTROL.search(text):
        line = text.count("\n", 0, control.start()) + 1
        raise BadFile(
            Phrase(
                "It holds the control character {character}, so it is not plain text.",
                character=repr(control[0]),
            ),
            file,
            line,
        )
    if not text.strip():
        raise BadFile(Phrase("It is empty."), file)
    if fenced := FENCED.fullmatch(text):
        text = fenced[1]
    return unicodedata.normalize("NFC", text), notes
