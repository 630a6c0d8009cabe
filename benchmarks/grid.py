"""Training pairs a second over the 56 cells of the paper's Table 2, at its size, on one GPU.

    python -m benchmarks.grid [--device cuda] [--batches 64 512] [--processes 1 2 4 8]

The baseline is packed `nn.LSTM` in one process or in several that share the device. Both sides use
full single precision. It needs only torch and numpy.
"""

import argparse
import tomllib

import numpy as np
import torch
from torch import multiprocessing

from benchmarks.throughput import SIZES, generated_corpus, measure, our_work, plain_work, sized
from dropscout.models.bilstm.task import BiLSTMTask
from dropscout.spaces.presets import presets
from dropscout.training.process import borrowed_process, keep_freed_memory

TABLE = tomllib.loads(presets()["paper-snli"].read_text())["dropout"]
CELLS = [{}] + [dict.fromkeys(s, rate) for s in TABLE["placements"] if s for rate in TABLE["rates"]]


def in_turn(works):
    return lambda: sum(work() for work in works)


def plain_process(rank, options, batch, barrier, rates):
    """Times one rate of each placement, since the rate does not change the baseline's cost."""
    torch.set_num_threads(1)
    torch.backends.cudnn.allow_tf32 = False
    corpus, params = sized(generated_corpus(), *SIZES["paper"][:2], batch)
    cells = CELLS[:: len(TABLE["rates"])]
    work = in_turn([plain_work(corpus, params, cell, options.device, True) for cell in cells])
    work()
    barrier.wait()
    done, wall = measure(work, options.seconds, options.device)
    rates.put(done / wall)


def plain_rate(options, batch, processes):
    context = multiprocessing.get_context("spawn")
    barrier, rates = context.Barrier(processes), context.SimpleQueue()
    multiprocessing.spawn(plain_process, (options, batch, barrier, rates), processes)
    return sum(rates.get() for _ in range(processes))


def our_rate(options, batch):
    corpus, params = sized(generated_corpus(), *SIZES["paper"][:2], batch)
    members = BiLSTMTask(corpus).largest_useful_pack(params, options.device)
    packs = np.array_split(CELLS, -(-len(CELLS) // members))
    with borrowed_process(options.device):
        work = in_turn([our_work(corpus, params, list(pack), options.device) for pack in packs])
        done, wall = measure(work, options.seconds, options.device)
    return done / wall


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--device", type=torch.device, default="cuda")
    parser.add_argument("--batches", type=int, nargs="+", default=[64, 512])
    parser.add_argument("--processes", type=int, nargs="+", default=[1, 2, 4, 8])
    parser.add_argument("--seconds", type=float, default=8, help="for each figure")
    options = parser.parse_args()
    keep_freed_memory()
    torch.set_num_threads(1)
    for batch in options.batches:
        ours = our_rate(options, batch)
        print(f"batch {batch}: dropscout {ours:,.0f} pairs a second", flush=True)
        for processes in options.processes:
            plain = plain_rate(options, batch, processes)
            print(f"  {processes} plain process(es): {plain:,.0f}, {ours / plain:.2f}x", flush=True)


if __name__ == "__main__":
    main()
