"""Replaying this installation's last days with something changed. A background worker does the replays."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import reduce
from typing import Any

from django.db import transaction

from hardware.errors import BadFile
from hardware.phrases import Phrase, marked
from scheduling.core import access, jobs
from scheduling.errors import Conflict, Invalid
from scheduling.models import User, WhatIf
from scheduling.models.message import loaded, stored
from scheduling.replay.comparison import COPIES, MAX_COPIES, MAX_VARIANTS, Comparison, compare
from scheduling.replay.variants import BadChange, Change, changed, name_of
from scheduling.services.queue import history

log = logging.getLogger(__name__)

ASKING = Phrase("replay the queue's history")
DAYS = 30
KEPT, MAX_OPEN = 20, 3
PROGRESS_EVERY_S = 2


class Withdrawn(Exception):
    """The question was deleted while it was being answered."""


def ask(user: User, variants: Sequence[Sequence[Change]], days: int = DAYS, copies: int = COPIES) -> WhatIf:
    access.require_admin(user, ASKING)
    if not 1 <= days <= history.MAX_DAYS:
        raise Invalid.at("days", Phrase("It must be from 1 to {most}.", most=history.MAX_DAYS))
    if not 1 <= copies <= MAX_COPIES:
        raise Invalid.at("copies", Phrase("It must be from 1 to {most}.", most=MAX_COPIES))
    if not 1 <= len(variants) <= MAX_VARIANTS or not all(variants):
        raise Invalid(Phrase("Say what would change, in 1 to {most} variants.", most=MAX_VARIANTS))
    try:
        present = history.as_it_is(days)
        for changes in variants:
            changed(present, changes)
    except BadChange as error:
        raise Invalid(str(error)) from None
    with transaction.atomic():
        if WhatIf.objects.filter(answer__isnull=True, error="").count() >= MAX_OPEN:
            raise Conflict(
                Phrase("{most} questions are being answered. Wait for one, or delete one.", most=MAX_OPEN)
            )
        question = WhatIf.objects.create(asked_by=user, days=days, copies=copies, variants=variants)
        WhatIf.objects.filter(pk__in=list(WhatIf.objects.values_list("pk", flat=True)[KEPT:])).delete()
        jobs.send("queue.answer_what_ifs")
    return question


def delete(user: User, question: WhatIf) -> None:
    """If it is being answered, that stops."""
    access.require_admin(user, ASKING)
    WhatIf.objects.filter(pk=question.pk).delete()


def variants_of(question: WhatIf) -> list[list[Change]]:
    return [[Change(*each) for each in changes] for changes in question.variants]


def title_of(question: WhatIf) -> str:
    return reduce(
        lambda a, b: Phrase("{one}; or {other}", one=a, other=b), map(name_of, variants_of(question))
    )


def comparison_of(question: WhatIf) -> Comparison | None:
    return question.answer and Comparison(**_with_words(question.answer, loaded))


def _with_words(answer: dict[str, Any], convert: Callable[[str], str]) -> dict[str, Any]:
    """JSON alone would keep only the English of its phrases."""
    return answer | {key: list(map(convert, answer[key])) for key in ("names", "notes")}


def answer_all() -> None:
    """One at a time, and under no lock of the ledger. One that a dead worker left begins again."""
    while question := WhatIf.objects.filter(answer__isnull=True, error="").last():
        row = WhatIf.objects.filter(pk=question.pk)
        try:
            row.update(answer=_with_words(asdict(_answer(question)), stored), percent=100)
        except Withdrawn:
            continue
        except (BadChange, BadFile, Invalid) as error:
            row.update(error=str(error))
        except Exception:  # or it would be tried for ever, ahead of later questions
            log.exception("Could not answer %s", question)
            row.update(error=marked("The replay failed. The worker's log has more."))


def _answer(question: WhatIf) -> Comparison:
    due = 0.0

    def progress(done: int, total: int) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + PROGRESS_EVERY_S
            if not WhatIf.objects.filter(pk=question.pk).update(percent=100 * done // total):
                raise Withdrawn

    progress(0, 1)
    return compare(history.scenario(question.days), variants_of(question), question.copies, progress)
