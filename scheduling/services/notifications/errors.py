from datetime import timedelta


class Undelivered(Exception):
    """Its message never repeats a library's or a server's, which could quote a password or an address."""


class Refused(Undelivered):
    """The receiver does not want this one, and asking again would not help."""


class Unavailable(Undelivered):
    """The receiver takes nothing for now."""

    def __init__(self, message: str, wait: timedelta | None = None) -> None:
        super().__init__(message)
        self.wait = wait
