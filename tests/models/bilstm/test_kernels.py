"""The Triton back end: on a GPU where there is one, and under Triton's interpreter elsewhere."""

import pickle
from dataclasses import replace
from functools import cache, partial

import pytest
import torch
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks.equality import by_plain_model, kernels, step_of, worst_errors
from dropscout.models.bilstm.back_ends import LOW_PRECISION_TOLERANCES, logits_and_gradients
from dropscout.models.bilstm.task import BiLSTMTask
from dropscout.training.protocol import Pack, Regime
from dropscout.training.trainer import LoopTrainer
from tests.bilstm_support import SITES, Recorder, configuration, tiny_corpus, train

triton = pytest.importorskip("triton")

from triton.backends.compiler import GPUTarget  # noqa: E402
from triton.runtime.interpreter import InterpretedFunction, _patch_lang  # noqa: E402

from dropscout.models.ops import triton_kernels  # noqa: E402

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
CORPUS = tiny_corpus()
SHORT_CORPUS = tiny_corpus(longest=3, pairs=(2, 2))
SMALLEST_SHARED_MEMORY = 99 * 2**10
"""For one program, among the cards of capability 8.0 and later."""


@pytest.fixture
def runs_kernels(monkeypatch):
    """Triton reads its variable only when imported, which other tests may have done by now."""
    if DEVICE.type == "cuda":
        yield
        return
    interpreted = cache(InterpretedFunction)
    # The interpreter's time goes by the number of tiles, not by their size.
    monkeypatch.setattr(triton_kernels.padding, "ROWS", 256)
    for key in "units", "depth":
        monkeypatch.setitem(triton_kernels.recurrence.FORWARD_TILES, key, 64)
    monkeypatch.setitem(triton_kernels.recurrence.BACKWARD_TILES, "depth", 256)
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    monkeypatch.setattr(
        triton.JITFunction, "run", lambda f, *a, **k: interpreted(f.fn).run(*a, **k)
    )
    # The interpreter's own call patches the language anew each time, and never restores it.
    monkeypatch.setattr(
        triton.JITFunction, "__call__", lambda f, *a, **k: interpreted(f.fn).rewrite()(*a, **k)
    )
    patches = _patch_lang(triton.language.sigmoid.fn)
    yield
    patches.restore()


@pytest.fixture
def poisoned_memory():
    """Torch then fills what it allocates with NaN, which shows any row that no kernel writes."""
    torch._C._set_deterministic_algorithms(DEVICE.type == "cpu")
    yield
    torch._C._set_deterministic_algorithms(False)


def test_logits_and_gradients_equal_packed_lstm(runs_kernels, poisoned_memory, monkeypatch):
    """With two batches, sentences of 1 and of 17 words, and widths past one tile."""
    corpus = tiny_corpus(longest=17)
    task = BiLSTMTask(corpus)
    members = [configuration(hidden_size=65, batch_size=2, tune_embeddings=True)] * 2
    # Two tiles of sentences. The interpreter has no least size.
    for tiles in triton_kernels.recurrence.FORWARD_TILES, triton_kernels.recurrence.BACKWARD_TILES:
        monkeypatch.setitem(tiles, "rows", 2 if DEVICE.type == "cpu" else 16)
    step, examples = step_of(task, members, [1, 0], DEVICE)
    errors = worst_errors(kernels(task), partial(by_plain_model, corpus, examples), step)
    assert max(errors) < 1e-4


@pytest.mark.parametrize("seeds", [(0, 0, 0), (3, 0, 1)])
def test_both_back_ends_drop_the_same_units(runs_kernels, poisoned_memory, seeds):
    task = BiLSTMTask(tiny_corpus(longest=2))
    kinds = {"embedding": "word", "recurrent": "locked"}
    members = [
        configuration(batch_size=1),
        configuration(dict.fromkeys(SITES, 0.3), batch_size=1),
        configuration(dict.fromkeys(SITES[:3], 0.2), kinds, batch_size=1),
    ]
    step, _ = step_of(task, members, seeds, DEVICE)
    assert max(worst_errors(kernels(task), task.back_ends.by_torch, step)) < 1e-4


def test_half_precision_stays_within_the_tolerances_of_the_check(runs_kernels):
    task = BiLSTMTask(SHORT_CORPUS)
    step, _ = step_of(task, [configuration(batch_size=2)], [0], DEVICE)
    # The interpreter cannot compute in bfloat16.
    dtype = torch.bfloat16 if DEVICE.type == "cuda" else torch.float16
    errors = worst_errors(kernels(task, dtype), task.back_ends.by_torch, step)
    assert all(1e-5 < e < most for e, most in zip(errors, LOW_PRECISION_TOLERANCES, strict=True))


@torch.no_grad()
def test_evaluation_encodes_a_repeated_sentence_once(runs_kernels):
    task = BiLSTMTask(SHORT_CORPUS)
    step, _ = step_of(task, [configuration(batch_size=2)], [0], DEVICE)
    step = replace(step, batches=[step.batches[0][:, [1, 0, 1]]], training=False)
    assert_close(kernels(task)(step), task.back_ends.by_torch(step))


def outcome_of(task):
    member = configuration({"recurrent": 0.3}, batch_size=2)
    return train(LoopTrainer(task, Regime(1)), member, device=DEVICE.type).outcomes[0]


@pytest.fixture
def by_torch(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("DROPSCOUT_KERNELS", "0")
        return outcome_of(BiLSTMTask(SHORT_CORPUS))


def test_a_training_on_checked_kernels_is_the_training_on_torch(runs_kernels, by_torch):
    outcome = outcome_of(BiLSTMTask(SHORT_CORPUS))
    assert (outcome.as_run["back_end"], by_torch.as_run["back_end"]) == ("triton", "torch")
    assert "fallback" not in outcome.as_run | by_torch.as_run
    assert_close(outcome.weights, by_torch.weights, rtol=0, atol=1e-4)


def halve_the_gradient(monkeypatch):
    align = triton_kernels.align
    monkeypatch.setattr(
        triton_kernels, "align", lambda w, *rest: align((w + w.detach()) / 2, *rest)
    )


def break_the_compiler(monkeypatch):
    def run(*args, **kwargs):
        raise triton.OutOfResources(200_000, 101_376, "shared memory")

    monkeypatch.setattr(triton.JITFunction, "run", run)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (halve_the_gradient, "differ from torch by 50.0% in the gradient of encoder"),
        (break_the_compiler, "did not compile or start .*shared memory"),
    ],
)
def test_faulty_kernels_give_way_to_torch_and_it_is_said_once(
    runs_kernels, by_torch, monkeypatch, fault, words
):
    fault(monkeypatch)
    task = BiLSTMTask(SHORT_CORPUS)
    with pytest.warns(UserWarning, match=words) as warned:
        outcomes = outcome_of(task), outcome_of(task)
    assert len(warned) == 1
    for outcome in outcomes:
        assert outcome.as_run["back_end"] == "torch"
        assert outcome.as_run["fallback"] == str(warned[0].message)
        assert_close(outcome.weights, by_torch.weights, rtol=0, atol=1e-6)
    assert pickle.loads(pickle.dumps(task)).back_ends.as_run(DEVICE) == {"back_end": "triton"}


def test_dropout_is_checked_when_a_ramp_first_brings_it(runs_kernels, monkeypatch):
    monkeypatch.setattr(triton_kernels, "drop", lambda values, levels: values)
    member = configuration({"recurrent": 0.5}, batch_size=2, dropout_ramp=1)
    trainer = LoopTrainer(BiLSTMTask(SHORT_CORPUS), Regime(2))
    with pytest.warns(UserWarning, match="differ from torch"):
        train(trainer, member, device=DEVICE.type)


def test_a_pack_of_several_seeds_trains_each_as_torch_does_alone(runs_kernels, monkeypatch):
    trainer = LoopTrainer(BiLSTMTask(tiny_corpus(longest=2, pairs=(2, 2))), Regime(1))
    members = [configuration({"recurrent": rate}, batch_size=1) for rate in (0.2, 0.4)]
    pack = Recorder()
    trainer.train(Pack.of(zip(members, (1, 2), strict=True)), DEVICE.type, pack)
    assert pack.outcomes[1].as_run["back_end"] == "triton"
    monkeypatch.setenv("DROPSCOUT_KERNELS", "0")
    for position, member in enumerate(members):
        alone = train(trainer, member, seed=position + 1, device=DEVICE.type).outcomes[0]
        assert_close(pack.outcomes[position].weights, alone.weights, rtol=0, atol=1e-4)


def test_the_operations_of_a_step_depend_on_neither_pack_nor_sentences(monkeypatch):
    def operations(members, longest):
        launches = []
        monkeypatch.setattr(triton.JITFunction, "run", lambda f, *_, **__: launches.append(f))
        task = BiLSTMTask(tiny_corpus(longest=longest))
        cells = [configuration(dict.fromkeys(SITES, 0.1 + n / 100)) for n in range(members)]
        step, _ = step_of(task, cells, [0] * members, torch.device("cpu"))
        logits_and_gradients(kernels(task), step)
        with Operations() as seen:
            logits_and_gradients(kernels(task), step)
        return launches, seen.count

    assert operations(2, 3) == operations(20, 25)


class Operations(TorchDispatchMode):
    count = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        self.count += not operation.is_view
        return operation(*args, **(kwargs or {}))


class AbsentCard:
    """Takes the place of Triton's driver, which needs a GPU to say what to compile for."""

    def __init__(self, capability):
        self.get_current_target = lambda: GPUTarget("cuda", capability, 32)
        self.get_current_device = lambda: f"sm_{capability}"
        self.get_current_stream = lambda device: None


@pytest.mark.parametrize(("capability", "dtype"), [(80, torch.bfloat16), (90, torch.float32)])
def test_each_kernel_compiles_once_at_the_papers_width(capability, dtype, monkeypatch, tmp_path):
    compiled, run = {}, triton.JITFunction.run

    def compile_only(self, *args, warmup, **kwargs):
        binary = run(self, *args, warmup=True, **kwargs)
        compiled[binary.hash] = binary.metadata.shared

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("DISABLE_PTXAS_OPT", "1")
    monkeypatch.setattr(triton.runtime.driver, "_active", AbsentCard(capability))
    monkeypatch.setattr(triton.JITFunction, "run", compile_only)
    task = BiLSTMTask(CORPUS)
    for members, size in [(1, 1), (2, 16)]:
        configurations = [configuration({"recurrent": 0.1}, hidden_size=300, batch_size=size)]
        step, _ = step_of(task, configurations * members, range(members), torch.device("cpu"))
        logits_and_gradients(kernels(task, dtype), step)
    with torch.no_grad():
        kernels(task, dtype)(replace(step, training=False))
    assert len(compiled) == 15
    assert max(compiled.values()) <= SMALLEST_SHARED_MEMORY
