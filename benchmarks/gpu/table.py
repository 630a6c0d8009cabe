"""Runs each job in a process of its own, so that a crash or a hang costs only its own rows."""

import multiprocessing
import os
import signal
import time
import traceback
from contextlib import suppress
from typing import NamedTuple

import torch

from dropscout.training.process import keep_freed_memory

# The parent never touches CUDA, so a fork is safe, and spares each job the import of torch.
PROCESSES = multiprocessing.get_context("fork")


class Row(NamedTuple):
    what: str
    result: str
    passed: bool | None = None
    """None: a figure, not a check."""
    rate: float = 0
    baseline_of: str = ""
    compared_with: str = ""
    """The rate is shown as a multiple of the best baseline of this name."""


def print_table(jobs, scale, heading=False):
    """Returns whether every job ran to its end and every check passed."""
    if heading:
        print("| what | result | check |\n|---|---|---|", flush=True)
    best, passed = {}, True
    for name, (job, seconds) in jobs.items():
        for row in _rows(name, job, scale, seconds):
            result = " ".join(row.result.split()).replace("|", "/")
            if row.baseline_of:
                best[row.baseline_of] = max(row.rate, best.get(row.baseline_of, 0))
            if row.compared_with in best:
                result += f"; {row.rate / best[row.compared_with]:.1f}x the best baseline"
            verdict = {None: "", True: "passed", False: "**failed**"}[row.passed]
            print(f"| {row.what} | {result} | {verdict} |", flush=True)
            passed &= row.passed is not False
    return passed


def _rows(name, job, scale, seconds):
    ours, theirs = PROCESSES.Pipe(duplex=False)
    process = PROCESSES.Process(target=_send_rows, args=(name, job, scale, theirs))
    process.start()
    theirs.close()
    deadline = time.monotonic() + seconds
    try:
        while ours.poll(max(0, deadline - time.monotonic())):
            if (row := ours.recv()) is None:
                return
            yield row
        yield Row(name, f"stopped after {seconds} s", False)
    except EOFError:
        process.join()
        yield Row(name, f"its process died with status {process.exitcode}", False)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.join()


def _send_rows(name, job, scale, connection):
    os.setpgrp()
    keep_freed_memory()
    torch.set_num_threads(1)
    try:
        for row in job(scale):
            connection.send(row)
    except Exception as error:
        traceback.print_exc()
        connection.send(Row(name, f"{type(error).__name__}: {error}"[:200], False))
    connection.send(None)
