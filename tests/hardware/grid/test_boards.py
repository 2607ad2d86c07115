import pytest

from hardware.grid.boards import COMMON_BOARDS, UNKNOWN_BOARD_WATTS, PowerTable


@pytest.mark.parametrize(
    ("model", "watts"),
    [
        ("NVIDIA-A100-SXM4-80GB", 400),
        ("NVIDIA A100-PCIE-40GB", 250),
        ("NVIDIA A100 80GB PCIe", 300),
        ("a100 pci-e 80 GB", 300),
        ("NVIDIA H100 80GB HBM3", 700),
        ("H100-NVL", 400),
        ("Tesla-T4-SHARED", 70),
        ("Tesla V100-PCIE-32GB", 250),
        ("V100M32", 300),
        ("NVIDIA GeForce RTX 4090", 450),
        ("rtx3090", 350),
        ("AMD_Instinct_MI300X_OAM", 750),
        ("MI-100", 300),
        ("Ascend910B2", 400),
        ("NVIDIA A10", 150),
        ("L40S", 350),
        ("NVIDIA-A100-SXM4-40GB-MIG-1g.5gb", 400 / 7),
    ],
)
def test_a_model_is_found_however_it_is_written(model, watts):
    rating = PowerTable(COMMON_BOARDS).rating(model)
    assert rating.board
    assert rating.watts == pytest.approx(watts)


@pytest.mark.parametrize("model", ["", "RTX A4000", "A1000", "T400", "NVIDIA"])
def test_a_lookalike_is_not_matched_and_its_power_is_marked_as_assumed(model):
    rating = PowerTable(COMMON_BOARDS).rating(model)
    assert (rating.board, rating.watts) == (None, UNKNOWN_BOARD_WATTS)
