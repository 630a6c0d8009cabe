"""Users' own models in a study, beside their own loop in a process pool. About 20 minutes.

    python -m benchmarks.users [--models mlp cnn lstm transformer] [--ways WAY ...]

The MLP is a whole study of 64 cells, start-up included. Each other model trains five rounds, one
training to a core. The figure is the median of the middle three, each timed from the end of the
round before. Those studies train no packs, which could only be faster. The two sides take turns.
"""

import argparse
import itertools
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.turns import Contender, take_turns

CORES, ROUNDS = len(os.sched_getaffinity(0)), 5
EXAMPLES, EPOCHS = 2400, 2
MLP_EXAMPLES, MLP_EPOCHS, MLP_RATES = 4000, 60, [n / 20 for n in range(8)]
RATES = [round(0.05 + 0.4 * n / (CORES * ROUNDS), 4) for n in range(CORES * ROUNDS)]
SCRIPT = Path(__file__).absolute().with_name("user_models.py")
ENVIRONMENT = {"OMP_NUM_THREADS": "1", "PYTHONPATH": str(SCRIPT.parents[1])}
ENDED = "ended:"
MODELS = ["mlp", "cnn", "lstm", "transformer"]
WAYS = ["factory", "objective", "command"]

CODE = """
from torch.utils.data import TensorDataset

from benchmarks.user_models import CASES, epochs_of, splits

DATA = splits({name!r}, {examples})

def build(params):
    return CASES[{name!r}].model()

def load():
    return {{split: TensorDataset(*tensors) for split, tensors in DATA.items()}}

def train(trial):
    accuracies = epochs_of(trial.apply(build(trial.params)), DATA)
    for epoch in range(trial.epochs):
        trial.report(epoch, next(accuracies))
"""


@cache
def data_of(name, examples):
    from benchmarks.user_models import splits

    return splits(name, examples)


def own_loop(name, rates, examples=EXAMPLES, epochs=EPOCHS):
    """Its best accuracy."""
    import torch

    from benchmarks.user_models import epochs_of, with_rates

    torch.manual_seed(0)
    accuracies = epochs_of(with_rates(name, rates), data_of(name, examples))
    return max(itertools.islice(accuracies, epochs))


def command(name, rate, seed):
    options = f"--rate {rate} --seed {seed} --epochs {EPOCHS} --examples {EXAMPLES}"
    return [sys.executable, str(SCRIPT), name, *options.split()]


def own_training(name, way, cell):
    """Prints its process, its end and its best accuracy."""
    if way == "whole":
        accuracy = own_loop(name, cell, MLP_EXAMPLES, MLP_EPOCHS)
    elif way == "command":
        printed = subprocess.run(command(name, cell["all"], 0), check=True, capture_output=True)
        accuracy = max(map(float, printed.stdout.split()[1::2]))
    else:
        accuracy = own_loop(name, cell)
    print(f"{ENDED} {os.getpid()} {time.time()} {accuracy}\n", end="", flush=True)


def in_a_pool(name, way, cells):
    with multiprocessing.get_context("spawn").Pool(CORES) as pool:
        pool.starmap(own_training, [(name, way, cell) for cell in cells], 1)


def study_tables(name, way, cells):
    from benchmarks.user_models import BATCH

    factory = {
        "model": {"factory": "own.py:build"},
        "data": {"factory": "own.py:load"},
        "space": {"batch_size": BATCH, "learning_rate": 1e-3, "l2": 0},
        "training": {"epochs": MLP_EPOCHS if way == "whole" else EPOCHS},
    }
    objective = {"objective": "own.py:train", "metric": "accuracy", "select": "best"}
    program = {"command": command(name, "{dropout.all}", "{seed}"), "metric": "val_accuracy"}
    return {
        "objective": {"model": objective, "training": {"epochs": EPOCHS}},
        "command": {"model": program | {"select": "best"}},
    }.get(way, factory) | {
        "dropout": {"sites": list(cells[0]), "placements": [rates_on(cell) for cell in cells]},
        "search": {"sampler": "grid", "confirm_seeds": 0, "baseline": False},
        "resources": {"gpus": 0} | ({} if way == "whole" else {"pack_size": 1}),
    }


def rates_on(cell):
    return {site: rate for site, rate in cell.items() if rate} or []


def contest(name, way, cells):
    """The pool and then the study, each with a row of (process, end, accuracy) for a training."""
    import tomli_w

    from tests.commands import stock_trials

    is_whole = way == "whole"
    # The pool has to be at work for as long as the study is.
    given = json.dumps([name, way, cells if is_whole else 3 * cells])
    words = [sys.executable, "-m", "benchmarks.users", "--pool", given]
    pool = Contender(words, 4 if is_whole else 1, endless=not is_whole)
    with tempfile.TemporaryDirectory() as scratch:
        code = CODE.format(name=name, examples=MLP_EXAMPLES if is_whole else EXAMPLES)
        Path(scratch, "own.py").write_text(code)
        Path(scratch, "study.toml").write_text(tomli_w.dumps(study_tables(name, way, cells)))
        words = [sys.executable, "-m", "dropscout", "run", "study.toml", "--out", "run"]
        take_turns(pool, study := Contender(words, cwd=scratch))
        trials = stock_trials(Path(scratch, "run"))
    theirs = [line.split()[1:] for line in pool.output.splitlines() if line.startswith(ENDED)]
    ours = [(0, trial.datetime_complete.timestamp(), trial.value) for trial in trials]
    return pool, np.array(theirs, float), study, np.array(ours)


def show(what, own_seconds, our_seconds, theirs, ours):
    speeds = np.divide(own_seconds, our_seconds)
    speed = f"{np.median(speeds):.3f}x"
    speed += f" ({speeds.min():.2f} to {speeds.max():.2f})" * (len(speeds) > 1)
    seconds = f"{np.median(own_seconds):.2f} | {np.median(our_seconds):.2f}"
    accuracies = f"{theirs[: len(ours), 2].mean():.1%}, {ours[:, 2].mean():.1%}"
    print(f"| {what} | {seconds} | {speed} | {accuracies} |", flush=True)


def whole_study(name, case):
    pairs = itertools.product(MLP_RATES, repeat=2)
    cells = [dict(zip(case.sites, pair, strict=True)) for pair in pairs]
    pool, theirs, study, ours = contest(name, "whole", cells)
    what = f"{case.title}, {len(cells)} cells by factory, start-up included"
    show(what, [pool.seconds()], [study.seconds()], theirs, ours)


def once_started(name, case, way):
    cells = [dict.fromkeys(["all"] if way == "command" else case.sites, rate) for rate in RATES]
    pool, theirs, study, ours = contest(name, way, cells)
    ends = np.sort(ours[:, 1]).reshape(ROUNDS, CORES)[:-1]
    our_clock, pool_clock = (np.vectorize(side.seconds) for side in (study, pool))
    # How many trainings each of the pool's processes had done by then, the last one in part.
    each = (pool_clock(theirs[theirs[:, 0] == pid, 1]) for pid in set(theirs[:, 0]))
    done = np.mean(
        [np.interp(pool_clock(ends), own, range(len(own)), np.nan, np.nan) for own in each], 0
    )
    own_seconds = np.diff(pool_clock(ends).mean(1)) / np.diff(done.mean(1))
    show(f"{case.title} by {way}", own_seconds, np.diff(our_clock(ends).mean(1)), theirs, ours)


def main():
    os.environ |= ENVIRONMENT
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS)
    parser.add_argument("--pool", type=json.loads, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.pool:
        in_a_pool(*options.pool)
        return

    from benchmarks.user_models import CASES

    print("| | own loop, s | dropscout, s | speed | accuracies |\n|---|--:|--:|--:|---|")
    for name in options.models:
        if name == "mlp":
            whole_study(name, CASES[name])
        else:
            for way in options.ways:
                once_started(name, CASES[name], way)


if __name__ == "__main__":
    main()
