"""Replays real learning curves under each pruner: what is picked, and the epochs saved.

    python -m benchmarks.pruning [--curves CURVES.csv] [--orders 200]

The 24 curves are 6 placements on 4 seeds. Each replay takes them in a random order, one after
another. Its pick is the placement whose complete trainings have the best mean.
"""

import argparse
import os
import random
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean

import optuna
import pandas as pd

from dropscout.search.proposals.pruning import should_prune
from dropscout.search.record.training import Training
from dropscout.spaces.configuration import Configuration
from dropscout.training.protocol import Evaluation


def read_curves(path: Path) -> list[Training]:
    frame = pd.read_csv(path).sort_values("epoch")
    columns = [name for name in frame if name.startswith("dropout.")]
    trainings: list[Training] = []
    for (*rates, seed), rows in frame.groupby([*columns, "seed"]):
        sites = (name.removeprefix("dropout.") for name in columns)
        configuration = Configuration(dict(zip(sites, rates, strict=True)), {})
        curve = tuple(Evaluation(row.epoch, row.validation, row.epoch) for row in rows.itertuples())
        number = len(trainings)
        trainings.append(
            Training(number, configuration, seed, "explore", 1, number, "running", curve=curve)
        )
    return trainings


def ended(training: Training, epochs: int) -> Training:
    curve = training.curve[:epochs]
    state = "complete" if curve == training.curve else "pruned"
    return replace(training, state=state, curve=curve, validation=max(e.validation for e in curve))


def replay(pruner: str, trainings: Sequence[Training]) -> list[Training]:
    record: list[Training] = []
    for training in trainings:
        epochs = len(training.curve)
        for epoch in range(1, epochs + 1):
            so_far = replace(training, curve=training.curve[:epoch])
            if should_prune(pruner, so_far, record, maximize=True, epochs=epochs):
                break
        record.append(ended(training, epoch))
    return record


def replay_stock_asha(trainings: Sequence[Training]) -> list[Training]:
    study = optuna.create_study(
        direction="maximize", pruner=optuna.pruners.SuccessiveHalvingPruner()
    )
    record = []
    for training in trainings:
        trial = study.ask()
        for point in training.curve:
            trial.report(point.validation, point.step)
            if trial.should_prune():
                break
        record.append(ended(training, point.step))
        if record[-1].state == "complete":
            study.tell(trial, record[-1].validation)
        else:
            study.tell(trial, state=optuna.trial.TrialState.PRUNED)
    return record


def pick(record: Sequence[Training]) -> Configuration:
    scores: dict[Configuration, list[float]] = {}
    for training in record:
        if training.state == "complete" and training.validation is not None:
            scores.setdefault(training.configuration, []).append(training.validation)
    return max(scores, key=lambda configuration: fmean(scores[configuration]))


def name(configuration: Configuration) -> str:
    return "+".join(f"{site} {rate}" for site, rate in configuration.dropout.items()) or "none"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    data = Path(os.environ.get("DROPSCOUT_TEST_DATA", "."))
    parser.add_argument("--curves", type=Path, default=data / "tables" / "snli8k_curves.csv")
    parser.add_argument("--orders", type=int, default=200)
    options = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    trainings = read_curves(options.curves)
    winner = pick(replay("none", trainings))
    epochs = sum(len(training.curve) for training in trainings)
    print(f"Without pruning: {name(winner)}, in {epochs} epochs")
    methods: dict[str, Callable[[Sequence[Training]], list[Training]]] = {
        pruner: partial(replay, pruner) for pruner in ("safe", "median", "halving")
    }
    for method, run in (methods | {"stock ASHA": replay_stock_asha}).items():
        orders = (random.Random(i).sample(trainings, len(trainings)) for i in range(options.orders))
        records = [run(order) for order in orders]
        saved = fmean(epochs - sum(len(t.curve) for t in record) for record in records)
        lost = fmean(t.state == "pruned" for r in records for t in r if t.configuration == winner)
        picks = Counter(name(pick(record)) for record in records).most_common()
        shares = ", ".join(f"{picked} {count / options.orders:.0%}" for picked, count in picks)
        print(f"{method}: {saved:.0f} epochs saved ({saved / epochs:.0%}); ", end="")
        print(f"{lost:.1%} of the winner's trainings stopped; picks {shares}")


if __name__ == "__main__":
    main()
