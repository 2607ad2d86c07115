"""An argument parser that can be asked what it takes, which argparse's own cannot."""

from __future__ import annotations

from argparse import Action, ArgumentParser, ArgumentTypeError
from typing import Any, NoReturn


class Parser(ArgumentParser):
    def __init__(self, *args: Any, **options: Any) -> None:
        self.arguments: list[Action] = []
        self.exclusive: list[list[Action]] = []  # at most one of each may be given
        self.commands: dict[str, Parser] = {}
        super().__init__(*args, **options)

    def add_argument(self, *args: Any, **options: Any) -> Action:
        self.arguments.append(super().add_argument(*args, **options))
        return self.arguments[-1]

    def add_argument_group(self, *args: Any, **options: Any) -> Any:
        return _Group(self, super().add_argument_group(*args, **options))

    def add_mutually_exclusive_group(self, **options: Any) -> Any:
        return _Group(self, super().add_mutually_exclusive_group(**options), is_exclusive=True)


class InnerParser(Parser):
    """For options inside other text, such as a script. Its caller says where a mistake is."""

    def __init__(self) -> None:
        super().__init__(add_help=False, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise ArgumentTypeError(message)


class _Group:
    """Stands for one of argparse's groups, and tells the parser what is added to it."""

    def __init__(self, parser: Parser, group: Any, *, is_exclusive: bool = False) -> None:
        self.parser, self.group = parser, group
        self.members: list[Action] = []
        if is_exclusive:
            parser.exclusive.append(self.members)

    def add_argument(self, *args: Any, **options: Any) -> Action:
        self.members.append(self.group.add_argument(*args, **options))
        self.parser.arguments.append(self.members[-1])
        return self.members[-1]

    def add_mutually_exclusive_group(self, **options: Any) -> _Group:
        return _Group(self.parser, self.group.add_mutually_exclusive_group(**options), is_exclusive=True)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.group, name)
