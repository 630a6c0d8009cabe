"""Whether the device gives the right numbers. Tolerances are those of the workers' own check."""

import os
import time
from dataclasses import replace
from functools import partial
from statistics import fmean
from types import SimpleNamespace
from unittest.mock import patch

import torch

from benchmarks.equality import by_plain_model, kernels, step_of, worst_errors
from benchmarks.gpu.table import Row
from benchmarks.plain_bilstm import SITES
from dropscout.models.bilstm.back_ends import (
    FULL_PRECISION_TOLERANCES,
    LOW_PRECISION_TOLERANCES,
    logits_and_gradients,
)
from dropscout.models.bilstm.task import BiLSTMTask
from dropscout.models.ops import relative_errors
from dropscout.spaces.configuration import Configuration
from dropscout.training.loop import PackRun, read_checkpoint
from dropscout.training.process import borrowed_process
from dropscout.training.protocol import Pack, Regime
from dropscout.training.trainer import LoopTrainer

ACCURACY_TOLERANCE = 0.02
EVERY_SITE = dict.fromkeys(SITES, 0.3)


def without_kernels():
    return patch.dict(os.environ, DROPSCOUT_KERNELS="0")


def machine(scale):
    import triton

    name = "a CPU, with tiny sizes and interpreted kernels"
    if scale.device.type == "cuda":
        card = torch.cuda.get_device_properties(scale.device)
        name = f"{card.name}, sm_{card.major}{card.minor}, {card.total_memory / 2**30:.0f} GiB"
    cores = len(os.sched_getaffinity(0))
    versions = f"torch {torch.__version__}, Triton {triton.__version__}"
    yield Row("machine", f"{name}; {cores} cores; {versions}")


def equality(scale):
    corpus, params = scale.bilstm()
    task, device, seeds = BiLSTMTask(corpus), scale.device, range(scale.seeds)
    step, examples = step_of(task, [Configuration({}, params)] * len(seeds), seeds, device)
    plain, by_torch = partial(by_plain_model, corpus, examples), task.back_ends.by_torch
    yield _compared("torch's operations and `nn.LSTM`", by_torch, plain, step)
    start = time.perf_counter()
    task.back_ends.logits(step).sum().item()
    yield Row("first step: compiling and self-check", f"{time.perf_counter() - start:.1f} s")

    kinds = {"embedding": "word", "recurrent": "locked"}
    members = [Configuration(EVERY_SITE, params, kinds), Configuration({"mlp": 0.1}, params)]
    dropping, _ = step_of(task, members, [0, 1], device)
    for precision in scale.precisions:
        ours = partial(_at_precision, precision, task)
        yield _compared(f"kernels in {precision} and `nn.LSTM`", ours, plain, step, precision)
        what = f"kernels in {precision} and torch, with dropout"
        yield _compared(what, ours, by_torch, dropping, precision)
        yield _repeated(precision, ours, step, scale.repeats)

    with torch.no_grad():
        scoring = replace(step, batches=step.batches[:1], sharers=[len(seeds)], training=False)
        found, expected = ({"": each(scoring)} for each in (kernels(task), by_torch))
    error = relative_errors(found, expected)[""]
    passed = error <= FULL_PRECISION_TOLERANCES[0]
    yield Row("kernels and torch, in evaluation", f"logits differ by {error:.0e}", passed)

    corpus, params = scale.bilstm(stretch=8, sizes=(7, 33, scale.sizes[2] | 1))
    task, member = BiLSTMTask(corpus), Configuration({}, params | {"tune_embeddings": True})
    step, examples = step_of(task, [member] * 2, [0, 1], device)
    what = "kernels and `nn.LSTM`: odd sizes, long sentences, tuned vectors"
    yield _compared(what, kernels(task), partial(by_plain_model, corpus, examples), step)


def _at_precision(precision, task, step):
    """TF32 is a setting of the process, so it stays on for the gradient, until `_compared` ends."""
    torch.set_float32_matmul_precision("highest" if precision == "float32" else "high")
    return kernels(task, torch.bfloat16 if precision == "bfloat16" else torch.float32)(step)


def _compared(what, back_end, reference, step, precision="float32"):
    def exact(step):
        torch.set_float32_matmul_precision("highest")
        return reference(step)

    logits, gradients = worst_errors(back_end, exact, step)
    most = FULL_PRECISION_TOLERANCES if precision == "float32" else LOW_PRECISION_TOLERANCES
    result = f"logits differ by {logits:.0e}, gradients by {gradients:.0e}"
    return Row(what, result, logits <= most[0] and gradients <= most[1])


def _repeated(precision, back_end, step, repeats):
    """A race between a kernel's threads would show here, and never under the interpreter."""

    def numbers():
        parts = logits_and_gradients(back_end, step)
        return torch.cat([tensor.flatten() for part in parts for tensor in part.values()])

    first = numbers()
    same = sum(torch.equal(first, numbers()) for _ in range(repeats))
    torch.set_float32_matmul_precision("highest")
    return Row(f"a step in {precision}, repeated", f"{same} of {repeats} equal", same == repeats)


def trainings(scale):
    corpus, params = scale.bilstm()
    member = Configuration({"recurrent": 0.2, "mlp": 0.2}, params)
    pack = Pack.of((member, seed) for seed in range(scale.seeds))
    with without_kernels():
        expected, _ = _train(corpus, pack, scale.device, "float32")
    what = f"accuracy on generated labels, mean of {scale.seeds} seeds"
    yield Row(f"{what}: torch's operations", f"{expected:.1%}")
    for precision in scale.precisions:
        found, as_run = _train(corpus, pack, scale.device, precision)
        passed = as_run["back_end"] == "triton" and abs(found - expected) <= ACCURACY_TOLERANCE
        result = f"{found:.1%} {as_run.get('fallback', '')}"
        yield Row(f"{what}: kernels in {precision}", result, passed)

    with borrowed_process(scale.device):
        task = BiLSTMTask(corpus)
        whole, resumed = (PackRun(task, Regime(epochs=2), pack, scale.device) for _ in range(2))
        whole.train_step()
        resumed.restore(read_checkpoint(whole.checkpoint()))
        losses = [[run.train_step().tolist() for _ in range(2)] for run in (whole, resumed)]
    same = losses[0] == losses[1]
    yield Row("a pack resumed from its checkpoint", "same losses" if same else "other losses", same)


def _train(corpus, pack, device, precision):
    outcomes = train_pack(corpus, Regime(epochs=1, precision=precision), pack, device)
    return fmean(outcome.scores["validation"] for outcome in outcomes), outcomes[0].as_run


def train_pack(corpus, regime, pack, device):
    """Each member's outcome."""
    outcomes = {}
    observer = SimpleNamespace(
        wants_weights=False,
        progressed=lambda fraction: None,
        evaluated=lambda evaluations: (),
        finished=outcomes.__setitem__,
        checkpoint_due=lambda: False,
    )
    LoopTrainer(BiLSTMTask(corpus), regime).train(pack, device.type, observer)
    return [outcomes[member] for member in range(len(pack.members))]
