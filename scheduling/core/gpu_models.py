"""A GPU model as people write it: "3090" for "NVIDIA GeForce RTX 3090"."""

import re
from collections.abc import Sequence

from hardware import mig
from hardware.models import Gpu, Node, Pool
from hardware.phrases import Phrase
from scheduling.errors import Invalid


def has_words(model: str, words: str) -> bool:
    """Whole words only, so "A10" is not in "A100"."""
    patterns = (rf"(?<![^\W_]){re.escape(word)}(?![^\W_])" for word in words.split())
    return all(re.search(pattern, model, re.IGNORECASE) for pattern in patterns)


def meant_by(words: str, models: Sequence[str]) -> list[str]:
    """Those that have the words. A board's name never means one of its slices."""
    profile = mig.profile_in(words)
    return [model for model in models if mig.profile_of(model) == profile and has_words(model, words)]


def full_name(words: str, pools: Sequence[Pool], node_ids: Sequence[int] = ()) -> str:
    """The one model there that has these words. If there is none, the words are returned as they are."""
    if not words.strip():
        return words
    gpus = Gpu.objects.filter(node__pool__in=pools).exclude(node__state=Node.State.RETIRED)
    gpus = gpus.filter(node__in=node_ids) if node_ids else gpus
    models = list(gpus.order_by("model").values_list("model", flat=True).distinct())
    if words.casefold() in (model.casefold() for model in models):
        return words
    matches = meant_by(words, models)
    if len(matches) > 1:
        raise Invalid.at(
            "gpu_model", Phrase("{words} could mean {matches:or}. Say which.", words=words, matches=matches)
        )
    return matches[0] if matches else words
