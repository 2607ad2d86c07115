"""`#SBATCH` lines, by sbatch(1). A whole script is run in tests/slurm."""

from argparse import ArgumentTypeError

import pytest

from tide.client.cli import sbatch


@pytest.mark.parametrize(
    ("line", "options"),
    [
        ("-J a/b -t 90", "--replicas=1 --gpus=0 --name=a_b --for=5400s"),
        ("--time=1:30 --gres gpu", "--replicas=1 --gpus=1 --for=90s"),
        ("-t2-12 -N2 -G 8", "--replicas=2 --gpus=4 --for=216000s --sbatch=--nodes=2"),
        ("--time=1:00:00 --gres=gpu:v100:2", "--replicas=1 --gpus=2 --model=v100 --for=3600s"),
        ("--gres=gpu:1,lscratch:10 --requeue", "--replicas=1 --gpus=1 --sbatch=--gres=lscratch:10"),
        ("-n 4 --gpus-per-task=1", "--replicas=1 --gpus=4 --sbatch=--ntasks=4"),
        ("-a 0-9%2 --export=NONE,A=1", "--replicas=1 --gpus=0 --clean-env --env=A=1 --array=0-9%2"),
        (
            "--reservation=tide-1f2e-7 --exclusive",
            "--replicas=1 --gpus=0 --reservation=7 --sbatch=--exclusive",
        ),
    ],
)
def test_directives_become_options(line, options):
    assert sbatch.translate(line.split()) == options.split()


@pytest.mark.parametrize(
    "line", ["-d afterok:1", "-t soon", "-N 2 -G 3", "-N 0", "--reservation=x", "-Z", "x"]
)
def test_what_cannot_be_honoured_is_refused(line):
    with pytest.raises(ArgumentTypeError):
        sbatch.translate(line.split())
