"""Trains the table that `benchmarks.trained_table` reads: about a minute a seed on one core.

    python -m benchmarks.train_table [--seeds 8] [--out TABLE.npz]

The BiLSTM learns the synthetic corpus from its generated word vectors.
"""

import argparse
from pathlib import Path

import numpy as np
import torch

from benchmarks.trained_table import FILE, TABLES, configurations
from dropscout import Study
from dropscout.search.prepare import prepare
from dropscout.spaces.configuration import Configuration
from dropscout.training.process import keep_freed_memory
from dropscout.training.protocol import Outcome, Pack, Trainer

PACK_SIZE = 16


class Collector:
    wants_weights = False

    def __init__(self) -> None:
        self.outcomes: dict[int, Outcome] = {}

    def progressed(self, fraction):
        pass

    def evaluated(self, evaluations):
        return ()

    def finished(self, member, outcome):
        self.outcomes[member] = outcome

    def checkpoint_due(self):
        return False


def train(trainer: Trainer, members: list[Configuration], seed: int) -> list[Outcome]:
    outcomes = []
    for start in range(0, len(members), PACK_SIZE):
        pack, collector = Pack(tuple(members[start : start + PACK_SIZE]), seed), Collector()
        trainer.train(pack, "cpu", collector)
        outcomes += [collector.outcomes[member] for member in range(len(pack.members))]
    return outcomes


def save(path: Path, by_seed: list[list[Outcome]]) -> None:
    def gather(read):
        return np.array([[read(outcome) for outcome in outcomes] for outcomes in by_seed])

    def curves(name):
        return gather(lambda outcome: [getattr(point, name) for point in outcome.curve])

    def examples(half):
        # Most trainings agree on an example, so this order compresses best.
        return np.packbits(gather(lambda outcome: outcome.examples[half]).transpose(2, 0, 1))

    np.savez_compressed(
        path,
        steps=curves("step")[0, 0],
        # Each of the two is scored on 1,000 examples, so thousandths lose nothing.
        validation_curves=np.rint(1000 * curves("validation")).astype(np.int16),
        train_curves=np.rint(1000 * curves("train")).astype(np.int16),
        loss_curves=curves("validation_loss").astype(np.float16),
        validation=examples("validation"),
        reserved=examples("reserved"),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=8)
    parser.add_argument("--out", type=Path, default=FILE)
    options = parser.parse_args()
    torch.set_num_threads(1)
    keep_freed_memory()
    experiment = prepare(Study(**TABLES))
    defaults = experiment.space.extremes()[0].params
    members = [Configuration(c.dropout, {**defaults, **c.params}) for c in configurations()]
    by_seed = []
    for seed in range(options.seeds):
        by_seed.append(train(experiment.trainer, members, seed))
        save(options.out, by_seed)
        print(f"seed {seed} is saved", flush=True)


if __name__ == "__main__":
    main()
