"""Sentence pairs a second, in training and in evaluation, beside plain `nn.LSTM`.

    python -m benchmarks.throughput [--device cuda] [--threads N] [--seconds S]

With $DROPSCOUT_TEST_DATA set it reads SNLI there. Otherwise it generates sentences of like
lengths and word frequencies, and needs only torch and numpy. Word vectors are random.
"""

import argparse
import itertools
import os
import time
from dataclasses import replace

import numpy as np
import torch

from benchmarks import plain_bilstm
from benchmarks.snli import snli_files
from dropscout.data.corpus import Corpus, Split
from dropscout.models.bilstm.task import BiLSTMTask
from dropscout.models.ops import product
from dropscout.spaces.bilstm import BILSTM
from dropscout.spaces.configuration import Configuration
from dropscout.training.loop import PackRun
from dropscout.training.process import borrowed_process, keep_freed_memory
from dropscout.training.protocol import Pack, Regime

SIZES = {"small": (50, 50, 32), "medium": (300, 100, 64), "paper": (300, 300, 64)}
"""Word width, hidden size and batch size."""
WORKS = {
    "training, no dropout": {},
    "training, all five sites": dict.fromkeys(plain_bilstm.SITES, 0.3),
    "evaluation": None,
}
EVALUATED_PAIRS = 1024
ROUNDS = 3


def generated_corpus(train=20_000, words=20_000, stretch=1):
    """As in SNLI, a premise of about 14 words serves three hypotheses of about 8."""
    random = np.random.default_rng(0)
    pairs = train + EVALUATED_PAIRS
    premises = pairs // 3 + 1
    lengths = np.concatenate([random.gamma(5.5, 2.6, premises), random.gamma(6.5, 1.3, pairs)])
    offsets = np.concatenate([[0], np.cumsum((stretch * lengths).round().clip(2).astype(np.int64))])
    frequencies = 1 / np.arange(1, words + 1) ** 1.2
    tokens = random.choice(words, offsets[-1], p=frequencies / frequencies.sum())
    numbers = np.arange(pairs, dtype=np.int32)
    splits = {
        name: Split(part // 3, premises + part, random.integers(3, size=len(part)))
        for name, part in [("train", numbers[:train]), ("validation", numbers[train:])]
    }
    vocabulary = np.frombuffer("\n".join(map(str, range(words))).encode(), np.uint8)
    return Corpus(vocabulary, tokens.astype(np.int32), offsets, splits, ("a", "b", "c"))


def snli_corpus():
    from dropscout.data.loading import load_corpus
    from dropscout.spaces.data_section import DataSection

    corpus, _ = load_corpus(DataSection(**snli_files() | {"embeddings": None}))
    first = Split(*(a[:EVALUATED_PAIRS] for a in vars(corpus.splits["validation"]).values()))
    return replace(corpus, splits={**corpus.splits, "validation": first})


def sized(corpus, width, hidden, batch):
    """The corpus with random vectors of that width, and the settings for those sizes."""
    shape = len(corpus.vocabulary()), width
    vectors = 0.4 * np.random.default_rng(0).standard_normal(shape, np.float32)
    params = BILSTM.defaults | {"hidden_size": hidden, "batch_size": batch, "l2": 1e-5}
    return replace(corpus, vectors=vectors), params


def plain_work(corpus, params, dropout, device, packed):
    """Like `our_work`, a function that does some work and returns the pairs that it got through."""
    classes = len(corpus.labels)
    model = plain_bilstm.PlainBiLSTM(
        corpus.vectors, params["hidden_size"], classes, dropout, packed, params["tune_embeddings"]
    )
    model.to(device)
    trainable = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.Adam(trainable, weight_decay=params["l2"], fused=True)
    training = plain_bilstm.loader(corpus, "train", params["batch_size"], shuffle=True)
    batches = itertools.chain.from_iterable(itertools.repeat(training))
    validation = plain_bilstm.loader(corpus, "validation", 2 * params["batch_size"])

    def train():
        batch = next(batches)
        plain_bilstm.train_step(model, optimizer, batch)
        return len(batch[2])

    def evaluate():
        plain_bilstm.accuracy(model, validation)
        return EVALUATED_PAIRS

    return evaluate if dropout is None else train


def our_work(corpus, params, dropouts, device):
    pack = Pack(tuple(Configuration(dropout or {}, params) for dropout in dropouts), seed=0)
    members = len(dropouts)
    run = PackRun(BiLSTMTask(corpus), Regime(epochs=1), pack, device)

    def train():
        run.train_step()
        return members * params["batch_size"]

    def evaluate():
        run.score("validation", run.members)
        return members * EVALUATED_PAIRS

    return evaluate if dropouts[0] is None else train


def measure(work, seconds, device):
    """Units of work done, and the seconds that they took."""
    work()
    torch.get_device_module(device).synchronize()
    done, wall = 0, time.perf_counter()
    while time.perf_counter() - wall < seconds:
        done += work()
    torch.get_device_module(device).synchronize()
    return np.array([done, time.perf_counter() - wall])


def matrix_peak(device):
    side = 8192 if device.type == "cuda" else 1024
    a, b = torch.randn(2, 1, side, side, device=device)

    def peak(multiply):
        def work():
            multiply(a, b)[0, 0, 0].item()
            return 2 * side**3 / 1e9

        done, wall = measure(work, 1, device)
        return f"{done / wall:,.0f} GFLOP/s"

    return f"matrix products peak at {peak(torch.bmm)} in torch.bmm, {peak(product)} in ours"


def compare(corpus, params, dropout, device, seconds, members):
    plain = {
        "packed nn.LSTM": plain_work(corpus, params, dropout, device, packed=True),
        "padded nn.LSTM": plain_work(corpus, params, dropout, device, packed=False),
    }
    ours = {
        "dropscout, alone": our_work(corpus, params, [dropout], device),
        f"dropscout, pack of {members}": our_work(corpus, params, [dropout] * members, device),
    }
    totals = dict.fromkeys(plain | ours, 0)
    # Taking turns spreads any drift in the machine's speed over all contenders. The baselines
    # get our allocator settings too, since a process cannot wholly undo them.
    with borrowed_process(device):
        for _, (name, work) in itertools.product(range(ROUNDS), (plain | ours).items()):
            totals[name] += measure(work, seconds / ROUNDS, device)
    rates = {name: done / wall for name, (done, wall) in totals.items()}
    for name, rate in rates.items():
        ratio = rate / rates["packed nn.LSTM"]
        print(f"    {name:<24} {rate:>9,.0f} {ratio:5.2f}x", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=4, help="for each figure")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--tune", action="store_true", help="train the word table too")
    parser.add_argument("--stretch", type=int, help="generate sentences this many times as long")
    parser.add_argument("--pack", type=int, help="default: the size that a study would use")
    options = parser.parse_args()
    keep_freed_memory()
    torch.set_num_threads(options.threads)
    # cuDNN would otherwise run the baseline at a lower precision than ours.
    torch.backends.cudnn.allow_tf32 = False

    real = "DROPSCOUT_TEST_DATA" in os.environ and not options.stretch
    corpus = snli_corpus() if real else generated_corpus(stretch=options.stretch or 1)
    print(f"{'SNLI' if real else 'generated sentences'}; torch {torch.__version__}", end="; ")
    print(f"{options.device}; threads: {options.threads}; {matrix_peak(options.device)}")
    print("pairs a second and ratio to packed nn.LSTM")
    for width, hidden, batch in (SIZES[name] for name in options.sizes):
        corpus, params = sized(corpus, width, hidden, batch)
        params["tune_embeddings"] = options.tune
        members = options.pack or BiLSTMTask(corpus).largest_useful_pack(params, options.device)
        print(f"width {width}, H {hidden}, batch {batch}")
        for title, dropout in WORKS.items():
            print(f"  {title}")
            compare(corpus, params, dropout, options.device, options.seconds, members)


if __name__ == "__main__":
    main()
