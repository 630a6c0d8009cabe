"""What a user's loop shows of itself, from which guards tell whether to trust it."""

import hashlib
import math
import random
import sys
import weakref
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from dropscout.spaces.guards import Mistakes

if TYPE_CHECKING:
    from torch import Tensor
    from torch.optim import Optimizer

    from dropscout.training.watching.passes import Passes

EVIDENCE = "evidence"
"""Its key in `Outcome.as_run`."""
SAMPLED_WEIGHTS = 8
MOST_REPORTS = 200
TELLING_WEIGHTS = 8


@dataclass(frozen=True)
class Evidence:
    mistakes: Mistakes = field(default_factory=dict)
    """Those that one training is enough to show."""
    seed_was_read: bool | None = None
    generators: dict[str, str] = field(default_factory=dict)
    """A hash of the final state of each global generator that was used or seeded."""
    torch_seeds: list[int] = field(default_factory=list)
    """The seed in force at the first and at the last update."""
    own_seed: int | None = None
    """A seed in force at those updates, or else at the end, that cannot be from the trial's."""
    first_gradient: list[float] = field(default_factory=list)
    """Sizes of a few weights' gradients. Rounding has had no time to grow in them."""
    first_draw: str | None = None
    """A hash of the state of torch's generator at the first update, if every weight had a gradient
    by then. Weights that start at zero would hide the dropout before them."""
    last_draw: str | None = None
    """The same at the last update."""
    first_weights: str | None = None
    """A hash of a few trained weights, before the first update."""
    reported_weights: list[str] = field(default_factory=list)
    """The same at each report that followed an update."""
    last_weights: str | None = None
    """The same once the objective has returned."""
    first_layers: list[str] = field(default_factory=list)
    last_layers: list[str] = field(default_factory=list)
    """A hash of each of those weights alone, since a backbone may be shared and its head new."""
    scored_anew: bool | None = None
    """Whether the model ran for the last score, after the one before. None: not watched."""


class Recorder:
    """Gathers the evidence of one training, whose generators have just been seeded.

    `watch_passes` adds a hook to every call of a module; the rest is done once per update.
    """

    def __init__(self, seed: int, device: str, *, watch_passes: bool, must_drop: bool) -> None:
        self._seed = seed
        # A bound method would make a cycle, which would keep the model until a collection.
        self._torch_state = partial(_torch_state, device)
        self._watch_passes, self._must_drop = watch_passes, must_drop
        self._scored_anew: bool | None = None
        self._passes: Passes | None = None
        self._hooks = ExitStack()
        self._torch_seeds: list[int] = []
        self._first_gradient: list[float] = []
        self._first_draw = self._last_draw = b""
        self._seeded = _generators()
        self._optimizer: weakref.ref[Optimizer] | None = None
        self._weights: list[Tensor] = []
        """Of the latest optimizer."""
        self._first_weights: str | None = None
        self._first_layers: list[str] = []
        self._reported_weights: list[str] = []
        self._has_updated = False

    def __enter__(self) -> Self:
        if "torch" in sys.modules:
            from torch.optim.optimizer import (
                register_optimizer_step_post_hook,
                register_optimizer_step_pre_hook,
            )

            from dropscout.training.watching.passes import Passes

            self._hooks.enter_context(register_optimizer_step_post_hook(self._updated))
            self._hooks.enter_context(register_optimizer_step_pre_hook(self._updating))
            if self._watch_passes:
                self._passes = Passes(self._torch_state, must_drop=self._must_drop)
                self._passes.install(self._hooks)
        return self

    def __exit__(self, *error: object) -> None:
        self._hooks.close()

    def scored(self) -> None:
        if self._has_updated and len(self._reported_weights) < MOST_REPORTS:
            self._reported_weights += filter(None, [_weights_digest(self._weights)])
        self._has_updated = False
        if self._passes:
            self._scored_anew = self._passes.has_run_since_score
            self._passes.scored()

    @property
    def has_trained(self) -> bool:
        return bool(self._torch_seeds)

    def evidence(self, mistakes: Mistakes, *, seed_was_read: bool, scores_vary: bool) -> Evidence:
        used = {name: end for name, end in _generators().items() if end != self._seeded.get(name)}
        seen = self._passes.mistakes(scores_vary=scores_vary) if self._passes else {}
        return Evidence(
            mistakes={**seen, **mistakes},
            seed_was_read=seed_was_read,
            generators=used,
            torch_seeds=self._torch_seeds,
            own_seed=None if seed_was_read else self._own_seed(used),
            first_gradient=self._first_gradient,
            first_draw=_digest(self._first_draw) if self._first_draw else None,
            last_draw=_digest(self._last_draw) if self._last_draw else None,
            first_weights=self._first_weights,
            reported_weights=self._reported_weights,
            last_weights=_weights_digest(self._weights),
            first_layers=self._first_layers,
            last_layers=_layer_digests(self._weights),
            scored_anew=self._scored_anew,
        )

    def _own_seed(self, used: dict[str, str]) -> int | None:
        torch = sys.modules.get("torch")
        seeds: list[int] = self._torch_seeds or ([torch.initial_seed()] if torch else [])
        if len(set(seeds)) != 1 or (seed := seeds[0]) == self._seed:
            return None
        # If another generator was drawn from, the seed may have been drawn from it.
        unused = _hashes(random.Random(seed), np.random.RandomState(seed % 2**32))
        return seed if all(used.get(name, end) == end for name, end in unused.items()) else None

    def _updating(self, optimizer: "Optimizer", *_: object) -> None:
        import torch

        if torch.compiler.is_compiling() or (self._optimizer and self._optimizer() is optimizer):
            return
        weights = [weight for group in optimizer.param_groups for weight in group["params"]]
        # With a closure, the gradients come later.
        trained = [w for w in weights if w.grad is not None] or [
            w for w in weights if w.requires_grad
        ]
        self._weights = [*trained[:1], *trained[-1:]]
        if self._optimizer is None and self._torch_state():
            self._first_weights = _weights_digest(self._weights)
            self._first_layers = _layer_digests(self._weights)
        self._optimizer = weakref.ref(optimizer)

    def _updated(self, optimizer: "Optimizer", *_: object) -> None:
        import torch

        if torch.compiler.is_compiling() or not (state := self._torch_state()):
            return
        if not self._torch_seeds:
            sizes = _gradient_sizes(optimizer)
            # Zeros, which half of an adapter's gradients are at first, and overflows tell nothing.
            telling = [size for size in sizes if size]
            sampled = telling[:: max(1, len(telling) // SAMPLED_WEIGHTS)]
            if sampled and all(map(math.isfinite, sampled)):
                self._first_gradient = sampled
                self._first_draw = state if all(sizes) else b""
        seed = torch.initial_seed()
        self._torch_seeds = [(self._torch_seeds or [seed])[0], seed]
        self._last_draw, self._has_updated = state, True
        if self._passes:
            self._passes.updated(optimizer)


def _torch_state(device: str) -> bytes:
    """Empty while a CUDA graph is captured, when the generator must not be read."""
    import torch

    from dropscout.models.sites.draws import generator_state

    if device == "cpu" or not torch.cuda.is_initialized():  # type: ignore[no-untyped-call]
        return generator_state()
    capturing = torch.cuda.is_current_stream_capturing()
    return b"" if capturing else generator_state([torch.device(device)])


def _gradient_sizes(optimizer: "Optimizer") -> list[float]:
    weights = [weight for group in optimizer.param_groups for weight in group["params"]]
    gradients = [w.grad for w in weights if w.grad is not None and not w.grad.is_sparse]
    return [gradient.detach().abs().float().sum().item() for gradient in gradients]


def _weights_digest(weights: "list[Tensor]") -> str | None:
    """None for weights that tell no training from another, being few, zero or not finite."""
    if sum(weight.numel() for weight in weights) < TELLING_WEIGHTS:
        return None
    # The sum of a large tensor hides a small update, and its first values may never be trained.
    flat = [weight.detach().flatten() for weight in weights]
    parts = [*flat, *(values[:TELLING_WEIGHTS] for values in flat)]
    sizes = [part.abs().float().sum().item() for part in parts]
    return _digest(repr(sizes).encode()) if any(sizes) and all(map(math.isfinite, sizes)) else None


def _layer_digests(weights: "list[Tensor]") -> list[str]:
    return [digest for weight in weights if (digest := _weights_digest([weight]))]


def _generators() -> dict[str, str]:
    hashes = _hashes(random, np.random)
    if torch := sys.modules.get("torch"):
        hashes["torch"] = _digest(torch.get_rng_state().numpy().tobytes())
    return hashes


def _hashes(python: Any, numpy: Any) -> dict[str, str]:
    _, key, position, *_ = numpy.get_state()
    return {
        "random": _digest(np.array(python.getstate()[1]).tobytes()),
        "numpy": _digest(key.tobytes() + b"%d" % position),
    }


def _digest(state: bytes) -> str:
    return hashlib.sha256(state).hexdigest()[:16]
