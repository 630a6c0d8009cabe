"""Every GPU check and benchmark, as one Markdown table, in under 8 minutes.

    python -m benchmarks.gpu [--jobs NAME ...] [--device cpu]

It needs Linux, numpy and a CUDA build of torch, which brings Triton. Data are generated. The exit
status is 1 if any check fails. With `--device cpu`, everything is tiny and the kernels run under
Triton's interpreter: that tries the command, and its speeds mean nothing.
"""

import argparse
import os
import sys
import tempfile

from benchmarks.gpu import baselines, checks, speeds, users
from benchmarks.gpu.scale import FULL, TINY
from benchmarks.gpu.table import print_table

JOBS = {
    "equality": (checks.equality, 110),
    "trainings": (checks.trainings, 65),
    "baselines": (baselines.rates, 65),
    "cells": (speeds.cells, 75),
    "eager": (users.eager, 45),
    "users": (users.packs, 55),
    "diin": (speeds.diin, 45),
}
"""With the seconds after which each is stopped."""


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    options = parser.parse_args()
    scale = FULL if options.device == "cuda" else TINY
    if options.device == "cpu":
        os.environ["TRITON_INTERPRET"] = "1"
    if not print_table({"machine": (checks.machine, 15)}, scale, heading=True):
        sys.exit("It needs a CUDA device and Triton. --device cpu tries the command without a GPU.")
    with tempfile.TemporaryDirectory() as empty:
        os.environ["TRITON_CACHE_DIR"] = empty
        chosen = {name: job for name, job in JOBS.items() if name in options.jobs}
        sys.exit(not print_table(chosen, scale))


if __name__ == "__main__":
    main()
