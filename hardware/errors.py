from hardware.phrases import Phrase, sentences


class BadFile(ValueError):
    """A file that cannot be read. The message names the file, and the row and field where they are known."""

    def __init__(self, problem: str, file: str = "", row: int | str | None = None, field: str = "") -> None:
        super().__init__(problem)
        self.problem = problem
        self.file = file
        self.row = row  # a number as a spreadsheet shows it, or words such as "node 3"
        self.field = field

    def __str__(self) -> str:
        row = Phrase("row {number}", number=self.row) if isinstance(self.row, int) else self.row
        field = self.field and Phrase("field {name!r}", name=self.field)
        place = [part for part in (self.file, row, field) if part]
        return Phrase("{place}: {problem}", place=place, problem=self.problem) if place else self.problem


class BadRows(BadFile):
    """Unreadable rows of a table, which a user may choose to skip. The message is the first row's."""

    def __init__(self, errors: list[BadFile]) -> None:
        first, others = errors[0], len(errors) - 1
        more = Phrase.plural("{n:,} more row has a fault too.", "{n:,} more rows have a fault too.", n=others)
        super().__init__(sentences(first.problem, more if others else ""), first.file, first.row, first.field)
        self.errors = errors


def quoted(value: object) -> str:
    """A value from a file, short enough for a message."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")
