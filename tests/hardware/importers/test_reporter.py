from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hardware.errors import BadFile
from hardware.importers.reporter import read_report
from tests.support.readings import body, gpu, xml


@pytest.mark.parametrize(
    ("board", "logins", "is_busy"),
    [
        (gpu(0), (), False),
        (gpu(0, 7, percent="0 %"), ("owner",), True),
        (gpu(0, 8), ("",), True),
        (gpu(0, "N/A"), ("",), True),
        (gpu(0, 7, kind="G", percent="9 %"), (), False),
        (gpu(0, percent="60 %"), (), True),
        (gpu(0, percent="N/A"), (), None),
    ],
    ids=["empty", "held", "ended since", "hidden id", "desktop", "hidden process", "MIG"],
)
def test_what_counts_as_busy(board, logins, is_busy):
    (sample,) = read_report(f"{xml(board)}  PID USER\n    7 owner   \r\n".encode())
    assert (sample.logins, sample.is_busy) == (logins, is_busy)


def test_a_warning_ahead_of_the_document_is_passed_over():
    assert len(read_report(b"WARNING: infoROM is corrupted\n" + body())) == 8


def test_a_failed_driver_is_quoted():
    with pytest.raises(BadFile, match="It begins 'Failed to initialize NVML"):
        read_report(b"Failed to initialize NVML: Driver/library version mismatch\n 1 root\n")


@given(st.integers(0, 900), st.binary(max_size=8))
def test_a_damaged_report_is_read_or_refused(place, damage):
    whole = body({0: "owner"}, gpus=2)
    with suppress(BadFile):
        assert len(read_report(whole[:place] + damage + whole[place + 3 :])) <= 2


@pytest.mark.parametrize(
    ("name", "watts", "busy"),
    [
        ("a100-sxm4-v12", [67.03], [None]),
        ("gtx-1070-ti", [None], [False]),
        ("nvidia_smi_sample", [119.47, 139.3], [True, True]),
        ("rtx-3090-v12", [27.23], [False]),
        ("rtx-4000-sff-ada-v13", [8.81], [True]),
        ("tesla-t4", [26.78], [True]),
    ],
)
def test_real_captures(shared, name, watts, busy):
    samples = read_report((shared / f"data/inventory/nvidia-smi/{name}.xml").read_bytes())
    assert ([each.reading.watts for each in samples], [each.is_busy for each in samples]) == (watts, busy)
