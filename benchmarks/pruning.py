"""Replays learning curves under each pruner: the epochs saved, and whether the pick changes.

    python -m benchmarks.pruning [--curves snli table ...] [--pruners safe ...] [--orders 60]

`snli` is 6 placements on 4 seeds, from $DROPSCOUT_TEST_DATA, and each order has all 24. In
`snli singly` each of them is a configuration of its own. An order of any other source has 60 of its
trainings. The pick is the configuration whose complete trainings have the best mean, and the winner
is the pick without pruning.
"""

import argparse
import os
import random
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from statistics import fmean

import numpy as np
import optuna
import pandas as pd

from benchmarks import curve_shapes, mlp_curves, trained_table
from dropscout import Study
from dropscout.analysis.forecast import forgone_gains
from dropscout.analysis.table import TrialTable
from dropscout.search.proposals.pruning import Pruner
from dropscout.search.record.training import Training
from dropscout.spaces.configuration import Configuration
from dropscout.training.protocol import Evaluation

SOURCES = ("snli", "snli singly", "table", "table loss", *curve_shapes.SHAPES, *mlp_curves.SOURCES)
PRUNERS = ("safe", "median", "halving", "stock")
EXPLORED = 60

Run = tuple[Configuration, Sequence[float]]
"""A training's score at each epoch. Losses are negated."""


def read_curves(path: Path) -> list[Run]:
    frame = pd.read_csv(path).sort_values("epoch")
    columns = [name for name in frame if name.startswith("dropout.")]
    sites = [name.removeprefix("dropout.") for name in columns]
    return [
        (Configuration(dict(zip(sites, rates, strict=True)), {}), rows["validation"].tolist())
        for (*rates, _), rows in frame.groupby([*columns, "seed"])
    ]


def load(source: str, first_seed: int = 0) -> list[Run]:
    if source == "snli":
        return read_curves(Path(os.environ["DROPSCOUT_TEST_DATA"], "tables", "snli8k_curves.csv"))
    if source == "snli singly":
        runs = enumerate(load("snli"))
        return [(Configuration(c.dropout, {"number": n}), curve) for n, (c, curve) in runs]
    if source in mlp_curves.SOURCES:
        return [
            (
                Configuration(dict(zip(mlp_curves.SITES, rates, strict=True)), {"number": n}),
                curve.tolist(),
            )
            for n, (rates, curve) in enumerate(
                zip(*mlp_curves.load(source, first_seed), strict=True)
            )
        ]
    is_loss = source.endswith("loss")
    if source in curve_shapes.SHAPES:
        rates, curves = curve_shapes.generate(source, 2000, first_seed)
        return [
            (Configuration({"site": rate}, {"number": number}), curve.tolist())
            for number, (rate, curve) in enumerate(
                zip(rates, -curves if is_loss else curves, strict=True)
            )
        ]
    table = trained_table.load()
    return [
        (c, [-e.validation_loss if is_loss else e.validation for e in table.outcome(c, seed).curve])
        for c, seed in product(table.configurations, table.seeds[first_seed:])
    ]


def order(runs: Sequence[Run], number: int) -> list[Run]:
    return random.Random(number).sample(runs, min(len(runs), EXPLORED))


def replay(name: str, runs: Sequence[Run], together: int = 1) -> list[Training]:
    """Trainings start `together` at a time, as in a pack. `stock` is Optuna's halving."""
    epochs = len(runs[0][1])
    chosen = optuna.pruners.SuccessiveHalvingPruner() if name == "stock" else name
    study = Study(
        model={"objective": print}, training={"epochs": epochs}, search={"pruner": chosen}
    )
    pruner = Pruner(study, maximize=True)
    record: list[Training] = []
    for first in range(0, len(runs), together):
        pack = range(first, min(first + together, len(runs)))
        record += [Training(n, runs[n][0], 0, "explore", 1, first, "running") for n in pack]
        for epoch, number in product(range(1, epochs + 1), pack):
            if (training := record[number]).state != "running":
                continue
            scores = runs[number][1][:epoch]
            curve = (*training.curve, Evaluation(epoch, scores[-1], epoch))
            record[number] = training = replace(training, curve=curve)
            if epoch == epochs or pruner.should_prune(training, record):
                state = "complete" if epoch == epochs else "pruned"
                record[number] = replace(training, state=state, validation=max(scores))
    return record


def pick(results: Sequence[Run]) -> Configuration:
    scores: dict[Configuration, list[float]] = {}
    for configuration, curve in results:
        scores.setdefault(configuration, []).append(max(curve))
    return max(scores, key=lambda configuration: fmean(scores[configuration]))


def measure(runs: Sequence[Run], record: Sequence[Training]) -> dict[str, float]:
    complete = [runs[t.number] for t in record if t.state == "complete"]
    epochs = sum(len(training.curve) for training in record)
    return {
        "epochs saved": 1 - epochs / sum(len(curve) for _, curve in runs),
        "trainings stopped": 1 - len(complete) / len(runs),
        "picks the winner": pick(complete) == pick(runs),
    }


def rate_effects(runs: Sequence[Run], record: Sequence[Training]) -> list[float]:
    """In points, what 0.3 at a site of the table adds on average, by a linear fit.

    From whole curves; from the complete trainings; and with the pruned ones at their forecasts.
    """
    rates = trained_table.TABLES["space"]["learning_rate"]
    design = np.array(
        [
            [sum(c.dropout.values()) / 0.3, *(c.params["learning_rate"] == r for r in rates)]
            for c, _ in runs
        ]
    )
    whole = np.array([max(curve) for _, curve in runs])
    complete = [training.state == "complete" for training in record]
    frame = pd.DataFrame({"trial": t.number, "state": t.state} for t in record)
    curves = pd.DataFrame({"trial": t.number, **vars(point)} for t in record for point in t.curve)
    gains = forgone_gains(TrialTable("replay", frame, (), curves=curves))
    forecasts = np.array([t.validation + gains.get(t.number, 0) for t in record])
    fits = (design, whole), (design[complete], whole[complete]), (design, forecasts)
    return [100 * np.linalg.lstsq(x, y, rcond=None)[0][0] for x, y in fits]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--curves", nargs="+", choices=SOURCES, default=SOURCES)
    parser.add_argument("--pruners", nargs="+", choices=PRUNERS, default=["safe"])
    parser.add_argument("--orders", type=int, default=60)
    parser.add_argument("--together", type=int, default=1, help="trainings that run at once")
    parser.add_argument("--first-seed", type=int, default=5, help="earlier ones tuned the pruner")
    options = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    for source, name in product(options.curves, options.pruners):
        runs = load(source, options.first_seed)
        orders = [order(runs, number) for number in range(options.orders)]
        replays = [(runs, replay(name, runs, options.together)) for runs in orders]
        means = pd.DataFrame([measure(*replayed) for replayed in replays]).mean()
        shown = ", ".join(f"{key} {value:.1%}" for key, value in means.items())
        print(f"{source}, {name}: {shown}", flush=True)
        if source == "table":
            whole, left_out, counted = np.mean([rate_effects(*r) for r in replays], axis=0)
            print(
                f"  a site at 0.3 adds {whole:+.1f}; without the pruned {left_out:+.1f}; ", end=""
            )
            print(f"with them at their forecasts {counted:+.1f}")


if __name__ == "__main__":
    main()
