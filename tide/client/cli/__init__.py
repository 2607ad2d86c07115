"""tidectl."""

from __future__ import annotations

import io
import os
import sys
from argparse import Namespace
from collections.abc import Sequence

from tide.client.cli import output
from tide.client.cli.arguments import parser
from tide.client.cli.offers import pasteable
from tide.client.errors import Refused, TideError, Unreachable

REFUSED, UNREACHABLE, INTERRUPTED, PIPE_CLOSED = 1, 3, 130, 141
TIDECTL_FAILED = 125  # as with `env` and `timeout`, whose status is otherwise their command's
# `eval` drops our exit status and takes that of the last line.
NO_GPUS = "export CUDA_VISIBLE_DEVICES=\nunset TIDE_RESERVATION TIDE_NODE TIDE_ADDRESS\nfalse"


def main(arguments: Sequence[str] | None = None) -> int:
    """However `env` fails, even on its command line, the shell that evaluates it is left without GPUs."""
    words = sys.argv[1:] if arguments is None else list(arguments)
    status = REFUSED
    try:
        status = _run(words)
    finally:
        if status and words[:1] == ["env"] and {"--json", "--help", "-h"}.isdisjoint(words):
            print(NO_GPUS, flush=True)
    return status


def _run(arguments: Sequence[str]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a name that the terminal cannot encode
    given = parser().parse_args(arguments, Namespace(typed=list(arguments)))
    try:
        status = int(given.run(given) or 0)
        sys.stdout.flush()
    except TideError as error:
        if given.json:
            output.as_json(error.problem if isinstance(error, Refused) else {"detail": str(error)})
        output.say(f"tidectl: {error}")
        if isinstance(error, Refused) and error.alternatives:
            output.say("These would fit:")
            for offer in error.alternatives:
                output.say(f"  {pasteable(offer, given)}")
        if getattr(given, "wait", False):
            return TIDECTL_FAILED
        return UNREACHABLE if isinstance(error, Unreachable) else REFUSED
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails too
        return PIPE_CLOSED
    return status
