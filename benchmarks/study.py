"""A whole 16-cell study, start-up included, beside stock Ray Tune and a plain process pool.

    python -m benchmarks.study [--contenders dropscout tune pool]

It reads SNLI and GloVe from $DROPSCOUT_TEST_DATA. Each contender is a fresh process that keeps
every core busy, takes the tokenised corpus from the same cache, and scores SNLI's dev set after
each epoch. The baselines train packed `nn.LSTM` models from a DataLoader. All take turns.
"""

import argparse
import csv
import itertools
import json
import multiprocessing
import os
import statistics
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks.snli import snli_files
from benchmarks.turns import Contender, take_turns

PAIRS, EPOCHS, HIDDEN, BATCH, LEARNING_RATE = 9000, 4, 50, 32, 2e-3
PLACEMENTS = ["embedding", "recurrent", "inter_attention mlp", "embedding recurrent mlp", "mlp"]
RATES = [0.1, 0.2, 0.3]
CELLS = [
    {},
    *(dict.fromkeys(sites.split(), rate) for sites, rate in itertools.product(PLACEMENTS, RATES)),
]
CORES = len(os.sched_getaffinity(0))
BASELINES_TURN_SECONDS = 4
"""To one of ours, so that all end at about the same time."""


def load():
    """The corpus with the training pairs that dropscout's `train_size` picks."""
    from dataclasses import replace

    from dropscout.data.corpus import Split
    from dropscout.data.loading import load_corpus
    from dropscout.models.bilstm.task import BiLSTMTask
    from dropscout.spaces.data_section import DataSection
    from dropscout.training.examples import Examples
    from dropscout.training.protocol import Regime

    corpus, _ = load_corpus(DataSection(**snli_files()))
    params = {"train_size": PAIRS, "batch_size": BATCH}
    chosen = Examples(BiLSTMTask(corpus), Regime(EPOCHS), params).folds[0].train
    train = Split(*(column[chosen] for column in vars(corpus.splits["train"]).values()))
    return replace(corpus, splits={**corpus.splits, "train": train})


def train_plain(dropout, corpus, report=lambda accuracy: None):
    import torch

    from benchmarks import plain_bilstm

    torch.set_num_threads(1)
    torch.manual_seed(0)
    model = plain_bilstm.PlainBiLSTM(corpus.vectors, HIDDEN, len(corpus.labels), dropout)
    trainable = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.Adam(trainable, lr=LEARNING_RATE, fused=True)
    training = plain_bilstm.loader(corpus, "train", BATCH, shuffle=True)
    validation = plain_bilstm.loader(corpus, "validation", 256)
    best = 0.0
    for _ in range(EPOCHS):
        for batch in training:
            plain_bilstm.train_step(model, optimizer, batch)
        best = max(best, plain_bilstm.accuracy(model, validation))
        report(best)
    return best


def by_pool(folder):
    corpus = load()
    with multiprocessing.get_context("spawn").Pool(CORES) as pool:
        return pool.starmap(train_plain, [(cell, corpus) for cell in CELLS], chunksize=1)


def by_tune(folder):
    import optuna
    import ray
    from ray import tune
    from ray.tune.search.optuna import OptunaSearch

    from dropscout.search.embedded import sealed_ray

    def objective(config, corpus):
        cell = CELLS[config["cell"]]
        train_plain(cell, corpus, lambda accuracy: tune.report({"accuracy": accuracy}))

    numbers = range(len(CELLS))
    search = OptunaSearch(
        {"cell": optuna.distributions.CategoricalDistribution(numbers)},
        metric="accuracy",
        mode="max",
        points_to_evaluate=[{"cell": number} for number in numbers],
    )
    os.environ["PYTHONPATH"] = str(Path(__file__).parents[1])
    # Stock Ray would contact outside addresses.
    with sealed_ray(folder):
        ray.init("local", num_cpus=CORES, include_dashboard=False, _temp_dir=str(folder))
        results = tune.Tuner(
            tune.with_parameters(objective, corpus=load()),
            tune_config=tune.TuneConfig(
                search_alg=search, num_samples=len(CELLS), reuse_actors=True
            ),
            run_config=tune.RunConfig(storage_path=str(folder), verbose=0),
        ).fit()
        ray.shutdown()
    return [result.metrics["accuracy"] for result in results]


BASELINES = {"tune": by_tune, "pool": by_pool}


def dropscout_command(folder):
    settings = {f"data.{key}": path for key, path in snli_files().items()} | {
        "training.epochs": EPOCHS,
        "space.train_size": PAIRS,
        "space.hidden_size": HIDDEN,
        "space.batch_size": BATCH,
        "space.learning_rate": LEARNING_RATE,
        "dropout.placements": [sites.split() for sites in PLACEMENTS],
        "dropout.rates": RATES,
        "search.sampler": "grid",
        "search.confirm_seeds": 0,
    }
    study = folder / "study.toml"
    study.write_text('[model]\nname = "bilstm"\n')
    words = [f"--set={key}={json.dumps(value)}" for key, value in settings.items()]
    return ["dropscout", "run", str(study), "--out", str(folder / "run"), *words]


def contender_for(name, folder):
    if name not in BASELINES:
        return Contender([sys.executable, "-m", *dropscout_command(folder)])
    words = [sys.executable, "-m", "benchmarks.study", "--alone", name, folder]
    return Contender(words, BASELINES_TURN_SECONDS)


def best_accuracies(name, folder):
    if name in BASELINES:
        return json.loads((folder / "accuracies.json").read_text())
    with (folder / "run" / "trials.csv").open(encoding="utf-8-sig") as file:
        return [float(row["validation"]) for row in csv.DictReader(file)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    names = ["dropscout", *BASELINES]
    parser.add_argument("--contenders", nargs="+", choices=names, default=names)
    parser.add_argument("--alone", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.alone:
        contender, folder = options.alone[0], Path(options.alone[1])
        (folder / "accuracies.json").write_text(json.dumps(BASELINES[contender](folder)))
        return
    load()
    with ExitStack() as stack:
        folders = {
            name: Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ds", dir="/tmp")))
            for name in options.contenders
        }
        contenders = [contender_for(*each) for each in folders.items()]
        take_turns(*contenders)
        for (name, folder), contender in zip(folders.items(), contenders, strict=True):
            seconds, accuracies = contender.seconds(), best_accuracies(name, folder)
            print(
                f"{name:10} {seconds:6.1f} s  {seconds / contenders[0].seconds():.2f}x  "
                f"{len(accuracies)} cells, dev accuracy {statistics.fmean(accuracies):.2%} mean, "
                f"{max(accuracies):.2%} best"
            )


if __name__ == "__main__":
    main()
