"""Seconds per DIIN training step, beside a direct transcription of its equations.

    python -m benchmarks.diin_step [--device cuda] [--threads N] [--rounds R] [--size small]

Both sides start from the same weights and take whole steps of the original recipe: batch, forward,
penalties, backward, clipping and Adadelta. They also share the loop's settings for the allocator
and for denormals. Sentences are generated, since padding makes a step's cost independent of them.
"""

import argparse
import time
from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F

from benchmarks.plain_diin import plain_copy, plain_inputs
from benchmarks.throughput import generated_corpus
from dropscout.models.diin.inputs import PENN_TAGS
from dropscout.models.diin.task import DIINTask
from dropscout.spaces.configuration import Configuration
from dropscout.spaces.diin import DIIN
from dropscout.training.loop import PackRun
from dropscout.training.process import borrowed_process, keep_freed_memory
from dropscout.training.protocol import Pack, Regime

SIZES = {
    "original": {},
    "small": {"length": 16, "embedding_size": 50, "char_filters": 16, "growth": 8, "blocks": 2}
    | {"block_layers": 2},
}
PLACEMENTS = {
    "original placement": {site.name: site.rate for site in DIIN.sites if site.rate},
    "no dropout": {},
}


def generated_task():
    corpus = generated_corpus()
    tags = (corpus.tokens % len(PENN_TAGS)).astype(np.uint8)
    corpus = replace(corpus, tags=tags, tag_names=PENN_TAGS)
    return DIINTask(corpus, np.arange(len(corpus.vocabulary()), dtype=np.int32))


def plain_stepper(task, network, configuration, device):
    params, rates = configuration.params, configuration.dropout
    plain = plain_copy(network, params, lambda site, x: F.dropout(x, rates.get(site, 0)))
    optimizer = torch.optim.Adadelta(plain.parameters(), lr=0.5, rho=0.95, eps=1e-8)
    random = np.random.default_rng(0)

    def step():
        indices = random.integers(task.sizes["train"], size=params["batch_size"])
        inputs, labels = task.batch("train", indices, params, device)
        loss = F.cross_entropy(plain(*plain_inputs(inputs)), labels)
        squares, differences = plain.penalties()
        optimizer.zero_grad()
        (loss + params["l2"] * squares + params["encoder_penalty"] * differences).backward()
        torch.nn.utils.clip_grad_norm_(plain.parameters(), params["clip_norm"])
        optimizer.step()
        return loss.detach()

    return step


def best_seconds(steps, rounds, clock):
    """The steps take turns, after a round that warms them up."""
    seconds = np.zeros((rounds + 1, len(steps)))
    for round_, side in np.ndindex(seconds.shape):
        start = clock()
        torch.as_tensor(steps[side]()).tolist()
        seconds[round_, side] = clock() - start
    return seconds[1:].min(0)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--size", choices=SIZES, default="original")
    options = parser.parse_args()
    keep_freed_memory()
    torch.set_num_threads(options.threads)
    device, task = options.device, generated_task()
    on_one_core = device.type == "cpu" and options.threads == 1
    clock = time.process_time if on_one_core else time.perf_counter
    params = DIIN.defaults | SIZES[options.size] | {"dropout_ramp": 0}

    print(f"{options.size} size, batch {params['batch_size']}, {device}")
    for name, placement in PLACEMENTS.items():
        configuration = Configuration(placement, params)
        with borrowed_process(device):
            run = PackRun(task, Regime(epochs=100), Pack((configuration,), seed=0), device)
            plain_step = plain_stepper(task, run.members[0].module, configuration, device)
            plain, ours = best_seconds([plain_step, run.train_step], options.rounds, clock)
        print(f"{name:20} plain {plain:7.3f} s   dropscout {ours:7.3f} s   {plain / ours:.2f}x")


if __name__ == "__main__":
    main()
