"""The paper's 56 cells at its size on a GPU, start-up included, beside plain cuDNN processes.

    python -m benchmarks.paper_cells prepare CORPUS TRAIN VALIDATION TEST VECTORS
    python -m benchmarks.paper_cells cells CORPUS --out cells.csv
    python -m benchmarks.paper_cells confirm CORPUS --out cells.csv --precision float32

Only `prepare` needs more than torch and numpy. `cells` trains the baseline for a few epochs, and
scales its time to the epochs that ours trained. `confirm` trains no dropout and the table's best
cell on fresh seeds, and adds them to the table.
"""

import argparse
import csv
import multiprocessing
import os
import pickle
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import fmean

import torch
from torch.utils.data import DataLoader, Subset

from benchmarks import plain_bilstm
from benchmarks.gpu.checks import train_pack
from benchmarks.gpu.scale import CELLS
from dropscout.models.bilstm.task import BiLSTMTask
from dropscout.spaces.bilstm import BILSTM
from dropscout.spaces.configuration import Configuration
from dropscout.training.examples import Examples
from dropscout.training.protocol import Pack, Regime

SETTINGS = {"hidden_size": 300, "batch_size": 64, "learning_rate": 1e-3, "l2": 1e-5}
PLAIN_CELLS = [CELLS[index] for index in (0, 1, 7, 12, 22, 26, 36, 51)]
PROCESS_COUNTS, TIMED_PAIRS = (1, 2, 4, 8), 12_800
FRESH = multiprocessing.get_context("spawn")


def prepare(options):
    from dropscout.data.loading import load_corpus
    from dropscout.spaces.data_section import DataSection

    files = zip(["train", "validation", "test", "embeddings"], options.files, strict=True)
    options.corpus.write_bytes(pickle.dumps(load_corpus(DataSection(**dict(files)))[0]))


def ours(options, trainings):
    torch.set_num_threads(1)
    params = BILSTM.defaults | SETTINGS
    pack = Pack.of((Configuration(cell, params), seed) for cell, seed in trainings)
    regime = Regime(options.epochs, patience=5, reserve=True, precision=options.precision)
    return train_pack(pickle.loads(options.corpus.read_bytes()), regime, pack, options.device)


def plain(rank, options, barrier, results):
    """Sends when it was ready, its rate among each number of processes, and its accuracy."""
    torch.set_num_threads(1)
    torch.manual_seed(rank)
    corpus, size = pickle.loads(options.corpus.read_bytes()), SETTINGS["batch_size"]
    model = plain_bilstm.PlainBiLSTM(
        corpus.vectors, SETTINGS["hidden_size"], len(corpus.labels), PLAIN_CELLS[rank]
    ).to(options.device)
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    groups = [
        {"params": [w for w in trained if w.ndim > 1], "weight_decay": SETTINGS["l2"]},
        {"params": [w for w in trained if w.ndim == 1]},
    ]
    optimizer = torch.optim.Adam(groups, SETTINGS["learning_rate"], fused=True)
    training = plain_bilstm.loader(corpus, "train", size, shuffle=True)
    batches = (batch for _ in range(options.plain_epochs) for batch in training)

    def train(steps):
        start = time.time()
        for _, batch in zip(range(steps), batches, strict=False):
            plain_bilstm.train_step(model, optimizer, batch)
        torch.get_device_module(options.device).synchronize()
        return time.time() - start

    train(1)
    ready, rates = time.time(), {}
    for count in PROCESS_COUNTS:
        barrier.wait()
        if rank < count:
            rates[count] = TIMED_PAIRS / train(TIMED_PAIRS // size)
    barrier.wait()
    train(options.plain_epochs * len(training))
    searched = Examples(BiLSTMTask(corpus), Regime(1, reserve=True), BILSTM.defaults).folds[0]
    dataset = plain_bilstm.PairDataset(corpus, "validation")
    pairs = Subset(dataset, searched.scored["validation"].indices)
    accuracy = plain_bilstm.accuracy(model, DataLoader(pairs, 512, collate_fn=plain_bilstm.collate))
    results.put((ready, rates, accuracy))


def cells(options):
    trainings, start = [(cell, 0) for cell in CELLS], time.time()
    with tempfile.TemporaryDirectory() as empty, ProcessPoolExecutor(1, FRESH) as pool:
        os.environ["TRITON_CACHE_DIR"] = os.environ["CUDA_CACHE_PATH"] = empty
        outcomes = pool.submit(ours, options, trainings).result()
    seconds = time.time() - start
    write(options.out, rows_of("explore", trainings, outcomes))
    pairs = len(pickle.loads(options.corpus.read_bytes()).splits["train"])
    epochs = sum(outcome.curve[-1].epoch for outcome in outcomes)
    print(
        f"dropscout: {seconds:.1f} s for {epochs:.0f} epochs, {pairs * epochs / seconds:,.0f} "
        f"pairs a second, by {outcomes[0].as_run['back_end']} in {options.precision}",
        flush=True,
    )

    most, start = len(PLAIN_CELLS), time.time()
    barrier, results = FRESH.Barrier(most), FRESH.SimpleQueue()
    torch.multiprocessing.spawn(plain, (options, barrier, results), most)
    ready, rates, accuracies = zip(*(results.get() for _ in range(most)), strict=True)
    for count in PROCESS_COUNTS:
        rate = sum(each.get(count, 0) for each in rates)
        whole = max(ready) - start + pairs * epochs / rate
        print(f"{count} plain: {rate:,.0f} pairs a second, {whole:.0f} s, {whole / seconds:.1f}x")
    found = [outcomes[CELLS.index(cell)].curve[options.plain_epochs - 1] for cell in PLAIN_CELLS]
    print(
        f"{most} cells after {options.plain_epochs} epochs: plain {fmean(accuracies):.2%}, "
        f"dropscout {fmean(point.validation for point in found):.2%}"
    )


def confirm(options):
    with options.out.open() as file:
        explored = [row for row in csv.DictReader(file) if row["stage"] == "explore"]
    best = max(range(1, len(CELLS)), key=lambda index: float(explored[index]["validation"]))
    trainings = [(CELLS[i], seed) for seed in range(1, options.seeds + 1) for i in (0, best)]
    rows = rows_of("confirm", trainings, ours(options, trainings))
    write(options.out, explored + rows)
    for cell, own in zip(("no dropout", CELLS[best]), (rows[::2], rows[1::2]), strict=True):
        print(f"{cell}: {fmean(row['test'] for row in own):.2%} on test in {options.precision}")


def rows_of(stage, trainings, outcomes):
    return [
        {"stage": stage, "seed": seed}
        | {f"dropout.{site}": cell.get(site, 0) for site in plain_bilstm.SITES}
        | {**outcome.scores, "best_step": outcome.best_step}
        for (cell, seed), outcome in zip(trainings, outcomes, strict=True)
    ]


def write(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def main():
    actions = {"prepare": prepare, "cells": cells, "confirm": confirm}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("action", choices=actions)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("files", nargs="*")
    parser.add_argument("--out", type=Path, default="cells.csv")
    parser.add_argument("--device", type=torch.device, default="cuda")
    parser.add_argument("--precision", choices=["float32", "tf32", "bfloat16"], default="bfloat16")
    parser.add_argument("--epochs", type=int, default=20)
    parser.add_argument("--plain-epochs", type=int, default=2)
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    actions[options.action](options)


if __name__ == "__main__":
    main()
