"""Users' own models in a study, beside their own loop in a process pool. About 30 minutes.

    python -m benchmarks.users [--models mlp cnn lstm transformer] [--ways WAY ...]

The MLP is a whole study of 64 cells, start-up included. Each other model trains four rounds, one
training to a core, and is timed from the end of the first round to the end of the last. The two
sides take turns three times, since a machine's speed drifts, and the figure is the median ratio.
Those studies train no packs, which could only be faster.
"""

import argparse
import itertools
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import cache
from multiprocessing.pool import ThreadPool
from pathlib import Path

CORES, ROUNDS, REPEATS = len(os.sched_getaffinity(0)), 4, 3
EXAMPLES, EPOCHS = 2400, 2
MLP_EXAMPLES, MLP_EPOCHS, MLP_RATES = 4000, 60, [n / 20 for n in range(8)]
RATES = [round(0.05 + 0.4 * n / (CORES * ROUNDS), 4) for n in range(CORES * ROUNDS)]
SCRIPT = Path(__file__).absolute().with_name("user_models.py")
ENVIRONMENT = {"OMP_NUM_THREADS": "1", "PYTHONPATH": str(SCRIPT.parents[1])}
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
        trial.report(epoch, accuracy := next(accuracies))
    return accuracy
"""


@cache
def data_of(name, examples):
    from benchmarks.user_models import splits

    return splits(name, examples)


def own_loop(name, rates, examples, epochs):
    """When it ended, and its best accuracy."""
    import torch

    from benchmarks.user_models import epochs_of, with_rates

    torch.manual_seed(0)
    accuracies = epochs_of(with_rates(name, rates), data_of(name, examples))
    best = max(itertools.islice(accuracies, epochs))
    return time.time(), best


def command(name, rate, seed):
    options = f"--rate {rate} --seed {seed} --epochs {EPOCHS} --examples {EXAMPLES}"
    return [sys.executable, str(SCRIPT), name, *options.split()]


def own_command(name, rate):
    printed = subprocess.run(command(name, rate, 0), check=True, capture_output=True).stdout
    return time.time(), float(printed.split()[-1])


def in_a_pool(name, cells, examples=EXAMPLES, epochs=EPOCHS):
    with multiprocessing.get_context("spawn").Pool(CORES) as pool:
        return pool.starmap(own_loop, [(name, cell, examples, epochs) for cell in cells], 1)


def in_a_study(name, way, cells, examples=EXAMPLES, epochs=EPOCHS, **resources):
    """The command's seconds, and when each training ended with what accuracy."""
    import optuna
    import tomli_w

    from benchmarks.user_models import BATCH
    from dropscout.search.record import Location

    tables = {
        "factory": {
            "model": {"factory": "own.py:build"},
            "data": {"factory": "own.py:load"},
            "space": {"batch_size": BATCH, "learning_rate": 1e-3, "l2": 0},
        },
        "objective": {"model": {"objective": "own.py:train", "metric": "accuracy"}},
        "command": {
            "model": {"command": command(name, "{dropout.all}", "{seed}"), "metric": "val_accuracy"}
        },
    }[way] | {
        "dropout": {"sites": list(cells[0]), "placements": [rates_on(cell) for cell in cells]},
        "search": {"sampler": "grid", "confirm_seeds": 0, "baseline": False},
        "resources": {"gpus": 0, **resources},
    }
    if way != "command":
        tables["training"] = {"epochs": epochs}
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "own.py").write_text(CODE.format(name=name, examples=examples))
        Path(scratch, "study.toml").write_text(tomli_w.dumps(tables))
        start, words = time.perf_counter(), ["dropscout", "run", "study.toml", "--out", "run"]
        done = subprocess.run([sys.executable, "-m", *words], cwd=scratch, capture_output=True)
        seconds = time.perf_counter() - start
        if done.returncode:
            sys.exit(done.stderr.decode())
        storage = Location.of(Path(scratch, "run")).open()
        trials = optuna.load_study(study_name="run", storage=storage).trials
    return seconds, [(trial.datetime_complete.timestamp(), trial.value) for trial in trials]


def rates_on(cell):
    return {site: rate for site, rate in cell.items() if rate} or []


def per_training(results):
    """The seconds of each, once the first on each core has ended, with the results."""
    ends = sorted(end for end, _ in results)
    return (statistics.fmean(ends[-CORES:]) - statistics.fmean(ends[:CORES])) / (
        ROUNDS - 1
    ), results


def show(what, pairs):
    """Each pair is their seconds with results, and ours."""
    sides = list(zip(*pairs, strict=True))
    seconds = " | ".join(f"{statistics.median(s for s, _ in side):.2f}" for side in sides)
    speeds = sorted(theirs[0] / ours[0] for theirs, ours in pairs)
    speed = f"{statistics.median(speeds):.2f}x"
    if len(speeds) > 1:
        speed += f" ({speeds[0]:.2f} to {speeds[-1]:.2f})"
    accuracies = (statistics.fmean(score for _, score in side[0][1]) for side in sides)
    print(f"| {what} | {seconds} | {speed} | {', '.join(f'{a:.1%}' for a in accuracies)} |")


def whole_study(sites, epochs):
    cells = [dict(zip(sites, pair, strict=True)) for pair in itertools.product(MLP_RATES, repeat=2)]
    start = time.perf_counter()
    results = in_a_pool("mlp", cells, MLP_EXAMPLES, epochs)
    theirs = time.perf_counter() - start, results
    ours = in_a_study("mlp", "factory", cells, MLP_EXAMPLES, epochs)
    show(f"MLP, {len(cells)} cells by factory, start-up included", [(theirs, ours)])


def once_started(name, case, ways):
    cells = [dict.fromkeys(case.sites, rate) for rate in RATES]
    pairs = {way: [] for way in ways}
    for _ in range(REPEATS):
        in_process = cache(lambda: in_a_pool(name, cells))
        for way in ways:
            if way == "command":
                with ThreadPool(CORES) as pool:
                    theirs = pool.starmap(own_command, [(name, rate) for rate in RATES], 1)
                _, ours = in_a_study(name, way, [{"all": rate} for rate in RATES])
            else:
                # The pool then runs between the two studies that are compared with it.
                ours, theirs = in_a_study(name, way, cells, pack_size=1)[1], in_process()
            pairs[way].append((per_training(theirs), per_training(ours)))
    for way in ways:
        show(f"{case.title} by {way}", pairs[way])


def main():
    os.environ |= ENVIRONMENT
    from benchmarks.user_models import CASES

    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--models", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS)
    parser.add_argument("--mlp-epochs", type=int, default=MLP_EPOCHS)
    options = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    print("| | own loop, s | dropscout, s | speed | accuracies |\n|---|--:|--:|--:|---|")
    for name in options.models:
        if name == "mlp":
            whole_study(CASES[name].sites, options.mlp_epochs)
        else:
            once_started(name, CASES[name], options.ways)


if __name__ == "__main__":
    main()
