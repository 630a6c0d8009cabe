"""`benchmarks.gpu` may get one chance on a card, so its code is kept running here."""

import os
import time
from dataclasses import replace

import pytest
import torch

from benchmarks.gpu import checks, speeds, users
from benchmarks.gpu.scale import TINY
from benchmarks.gpu.table import Row, print_table


def test_a_job_that_hangs_dies_or_raises_costs_only_its_own_rows(capfd):
    def hangs(scale):
        time.sleep(60)

    def dies(scale):
        yield Row("plain", "slow", rate=2, baseline_of="model")
        os._exit(3)

    def works(scale):
        yield Row("ours", "fast", True, rate=5, compared_with="model")

    jobs = {"a": (hangs, 0), "b": (dies, 60), "c": (lambda scale: 1 / 0, 60), "d": (works, 60)}
    assert not print_table(jobs, TINY)
    assert capfd.readouterr().out.splitlines() == [
        "| a | stopped after 0 s | **failed** |",
        "| plain | slow |  |",
        "| b | its process died with status 3 | **failed** |",
        "| c | ZeroDivisionError: division by zero | **failed** |",
        "| ours | fast; 2.5x the best baseline | passed |",
    ]
    assert print_table({"d": jobs["d"]}, TINY)


@pytest.mark.skipif(torch.cuda.is_available(), reason="run the command itself")
@pytest.mark.parametrize("job", [speeds.cells, users.packs, speeds.diin])
def test_the_speeds_are_measured_at_a_tiny_size(job):
    rows = list(job(replace(TINY, seeds=1)))
    assert rows[0].rate > 0
    assert False not in [row.passed for row in rows]


def test_the_trainings_check_fails_without_kernels_and_still_resumes():
    with checks.without_kernels():
        assert [row.passed for row in checks.trainings(TINY)] == [None, False, True]
