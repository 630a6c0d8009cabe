"""Running a pack on the kernels where they pass their check, and in plain torch elsewhere."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, islice
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dropscout.data.corpus import Corpus
from dropscout.models.bilstm.kernels import take
from dropscout.models.bilstm.layout import lay_out, sort_sentences
from dropscout.models.bilstm.network import TABLE, Weights, classify
from dropscout.models.bilstm.torch_batch import TorchBatch
from dropscout.models.bilstm.vectors import PretrainedVectors
from dropscout.models.dropout import Masks
from dropscout.models.ops import Results, SelfCheck, kernels_run_on

FULL_PRECISION_TOLERANCES = 1e-3, 0.03
LOW_PRECISION_TOLERANCES = 0.05, 0.3
"""For the logits and the gradients. Rounding can move a maximum to another word, or a ReLU across
zero, which changes the gradients far more than the logits."""
CHECKED_EVALUATION_PAIRS = 32
"""The check takes gradients, for which a whole evaluation batch may be too large."""


@dataclass(frozen=True)
class Step:
    """One forward pass of K members."""

    weights: Weights
    masks: Sequence[Masks]
    batches: Sequence[NDArray[np.int32]]
    """Sentence numbers, [2, B] each."""
    sharers: Sequence[int]
    """How many members in a row take each batch."""
    training: bool

    @staticmethod
    def of(
        weights: Weights, masks: Sequence[Masks], pairs: Sequence[NDArray[np.int32]], training: bool
    ) -> "Step":
        """From a batch for each member."""
        runs = [list(run) for _, run in groupby(pairs, id)]
        return Step(weights, masks, [run[0] for run in runs], list(map(len, runs)), training)

    @property
    def device(self) -> torch.device:
        return self.weights["output.weight"].device


class BackEnds:
    def __init__(self, corpus: Corpus, vectors: PretrainedVectors | None) -> None:
        self._corpus, self._vectors = corpus, vectors
        self._check = SelfCheck()
        self._tokens: dict[torch.device, Tensor] = {}
        self._tables: dict[tuple[torch.device, torch.dtype], Tensor] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process has another device, so it makes its own check and copies."""
        return BackEnds, (self._corpus, self._vectors)

    def logits(self, step: Step) -> Tensor:
        """[K, B, classes] in float32. Only the kernels follow autocast."""
        kind = step.device.type
        dtype = torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else torch.float32
        with torch.autocast(kind, enabled=False):
            if kernels_run_on(step.device) and self._kernels_pass(step, dtype):
                return self.by_kernels(step, dtype)
            return self.by_torch(step)

    def as_run(self, device: torch.device) -> dict[str, str]:
        if kernels_run_on(device) and not self._check.fault:
            return {"back_end": "triton"}
        fallback = {"fallback": self._check.fault} if self._check.fault else {}
        return {"back_end": "torch", "activations": "float32", **fallback}

    def by_torch(self, step: Step) -> Tensor:
        if len(step.batches) == 1:
            return self._one_batch(step.weights, step.masks, step.batches[0], step.training)
        parts = {name: torch.split(w, list(step.sharers)) for name, w in step.weights.items()}
        masks, logits = iter(step.masks), []
        for index, (pairs, size) in enumerate(zip(step.batches, step.sharers, strict=True)):
            weights = {name: split[index] for name, split in parts.items()}
            logits.append(self._one_batch(weights, list(islice(masks, size)), pairs, step.training))
        return torch.cat(logits)

    def by_kernels(self, step: Step, dtype: torch.dtype) -> Tensor:
        from dropscout.models.bilstm.triton_batch import TritonBatch

        device = step.device
        if device not in self._tokens:
            self._tokens[device] = torch.tensor(self._corpus.tokens, device=device)
        share_sentences = len(step.batches) == 1 and not (step.training or torch.is_grad_enabled())
        batches = [sort_sentences(self._corpus, pairs, share_sentences) for pairs in step.batches]
        table = step.weights[TABLE] if TABLE in step.weights else self._frozen_table(device, dtype)
        batch = TritonBatch(batches, step.sharers, self._tokens[device], table, step.masks, dtype)
        return classify(step.weights, batch).float()

    def _one_batch(
        self, weights: Weights, masks: Sequence[Masks], pairs: NDArray[np.int32], training: bool
    ) -> Tensor:
        units, device = weights["mlp.bias"].numel(), weights["mlp.bias"].device
        layout = lay_out(self._corpus, pairs, not training, units, device)
        if self._vectors is None or TABLE in weights:
            rows = torch.from_numpy(layout.vocabulary).to(device, non_blocking=True)
            vectors = take(weights[TABLE], rows)
        else:
            frozen = self._vectors.look_up(layout.vocabulary).to(device, non_blocking=True)
            vectors = frozen.expand(len(masks), -1, -1)
        return classify(weights, TorchBatch(layout, vectors, masks))

    def _frozen_table(self, device: torch.device, dtype: torch.dtype) -> Tensor:
        assert self._vectors, "a model without pretrained vectors has a table of its own"
        if (device, dtype) not in self._tables:
            self._tables[device, dtype] = self._vectors.whole().to(device, dtype)
        return self._tables[device, dtype]

    def _kernels_pass(self, step: Step, dtype: torch.dtype) -> bool:
        tf32 = torch.backends.cuda.matmul.fp32_precision == "tf32"
        # Each of these brings code that no earlier step has run. A ramp's first step drops nothing.
        widths = step.weights["encoder.weight_ih_l0"].shape[1:]
        sites = frozenset(
            site for masks in step.masks for site in masks.rates if masks.active(site)
        )
        variant = step.device, dtype, tf32, widths, len(step.batches) > 1, sites
        if not step.training:
            step = replace(step, batches=[b[:, :CHECKED_EVALUATION_PAIRS] for b in step.batches])
        is_exact = dtype == torch.float32 and not tf32
        return self._check.passes(
            variant,
            step.device,
            partial(logits_and_gradients, partial(self.by_kernels, dtype=dtype), step),
            partial(logits_and_gradients, self.by_torch, step),
            FULL_PRECISION_TOLERANCES if is_exact else LOW_PRECISION_TOLERANCES,
        )


@torch.enable_grad()
def logits_and_gradients(back_end: Callable[[Step], Tensor], step: Step) -> tuple[Results, Results]:
    """A trial run, which leaves the members' gradients and masks as they were."""
    weights = {name: weight.detach().requires_grad_() for name, weight in step.weights.items()}
    logits = back_end(replace(step, weights=weights, masks=copy.deepcopy(step.masks)))
    # Any uneven weighting of the logits serves in place of a loss.
    weighting = torch.arange(logits.numel(), device=logits.device).view_as(logits).cos()
    gradients = torch.autograd.grad(logits, list(weights.values()), weighting)
    names = (f"the gradient of {name}" for name in weights)
    return {"the logits": logits.detach()}, dict(zip(names, gradients, strict=True))
