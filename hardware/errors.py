class BadFile(ValueError):
    """A file that cannot be read. The message names the file, and the row and field where they are known."""

    def __init__(self, problem: str, file: str = "", row: int | str | None = None, field: str = "") -> None:
        super().__init__(problem)
        self.problem = problem
        self.file = file
        self.row = row  # a number as a spreadsheet shows it, or words such as "node 3"
        self.field = field

    def __str__(self) -> str:
        row = f"row {self.row}" if isinstance(self.row, int) else self.row
        place = ", ".join(part for part in (self.file, row, self.field and f"field {self.field!r}") if part)
        return f"{place}: {self.problem}" if place else self.problem


def quoted(value: object) -> str:
    """A value from a file, short enough for a message."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")
