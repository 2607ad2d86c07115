"""The rated power of GPU boards, found from the many ways that a model's name is written."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from hardware import mig

# Rated limits in watts, without the host. A name without a form factor stands for the server module.
COMMON_BOARDS: Mapping[str, float] = {
    "A10": 150,
    "A30": 165,
    "A40": 300,
    "A100": 400,
    "A100 PCIe": 250,
    "A100 PCIe 80GB": 300,
    "H100": 700,
    "H100 NVL": 400,
    "H100 PCIe": 350,
    "H200": 700,
    "H200 NVL": 600,
    "H200 PCIe": 600,
    "L4": 72,
    "L40": 300,
    "L40S": 350,
    "P100": 250,
    "P100 SXM": 300,
    "T4": 70,
    "V100": 300,
    "V100 PCIe": 250,
    "RTX 3090": 350,
    "RTX 3090 Ti": 450,
    "RTX 4080": 320,
    "RTX 4080 SUPER": 320,
    "RTX 4080 Laptop": 150,
    "RTX 4090": 450,
    "RTX 4090 D": 425,
    "RTX 4090 Laptop": 150,
    "MI100": 300,
    "MI250": 560,
    "MI250X": 560,
    "MI300X": 750,
    "Ascend 910B": 400,
}
UNKNOWN_BOARD_WATTS = 300.0
UNKNOWN_LAPTOP_WATTS = 100.0
MIG_SLICES = 7

# Words that name a different board, so the plain model's power rating does not apply.
VARIANTS = frozenset({"ti", "super", "laptop", "maxq", "d", "ada", "xt", "xtx", "gre", "nvl", "fhhl", "ls"})

BRANDS = frozenset({"nvidia", "tesla", "geforce", "rtx", "amd", "radeon", "instinct", "huawei", "ascend"})


def words_of(name: str) -> frozenset[str]:
    """`NVIDIA-A100-SXM4-80GB` and `a100 sxm 80 GB` are both {a100, sxm, 80gb}."""
    text = name.casefold()
    text = re.sub(r"pci[-_ ]?e(xpress)?", " pcie ", text)
    text = re.sub(r"sxm\d?", " sxm ", text)
    text = re.sub(r"(with[-_ ])?max[-_ ]?q[-_ ]design|laptop([-_ ]?gpu)?|mobile|notebook", " laptop ", text)
    text = re.sub(r"max[-_ ]?q", " maxq ", text)
    text = re.sub(r"(?<=\d{4})(ti|super|d)", r" \1 ", text)
    text = re.sub(r"(?<![a-z\d])(\d+) ?(gib|gb|g)(?![a-z])", r" \1gb ", text)
    text = re.sub(r"(?<![a-z])(rtx|ascend|tesla)", r"\1 ", text)
    text = re.sub(r"(?<![a-z\d])(mi|[ahlptv])[-_ ](?=\d+[a-z]?\b)(?!\d+gb)", r"\1", text)
    # A revision or memory size run on to the name: 910B2, V100M32.
    text = re.sub(r"(?<=\d{3})(b)\d\b|(?<=\d{3})m\d+\b", lambda found: found[1] or "", text)
    return frozenset(re.findall(r"[^\W_]+", text)) - BRANDS


@dataclass(frozen=True, slots=True)
class Rating:
    watts: float
    board: str | None  # the table's entry, or None if the figure is assumed


class PowerTable:
    """Of two entries that match equally well, the earlier wins."""

    def __init__(self, boards: Mapping[str, float]) -> None:
        entries = [(words_of(name), name, watts) for name, watts in boards.items()]
        self._entries = sorted((e for e in entries if e[0]), key=lambda entry: -len(entry[0]))
        self._found: dict[str, Rating] = {}

    def rating(self, model: str) -> Rating:
        """The most specific entry of the same variant whose words are all in the name.

        One of our MIG slices is rated as its board, since it counts as a part of that. Any other name of a
        slice counts as a whole GPU, so it gets its share.
        """
        if model not in self._found:
            self._found[model] = self._look_up(mig.board_model(model))
        return self._found[model]

    def mean_watts(self, models: Sequence[str]) -> float:
        """Of one GPU among some of these models, or 0 if there are none."""
        return sum(self.rating(model).watts for model in models) / max(1, len(models))

    def _look_up(self, model: str) -> Rating:
        words = words_of(model)
        sliced = re.search(r"mig[-_ ]?(\d)g", model.casefold())
        share = min(1, int(sliced[1]) / MIG_SLICES) if sliced else 1
        for wanted, name, watts in self._entries:
            if words & VARIANTS <= wanted <= words:
                return Rating(watts if "mig" in wanted else watts * share, name)
        return Rating(UNKNOWN_LAPTOP_WATTS if "laptop" in words else UNKNOWN_BOARD_WATTS * share, None)
