"""Watching the forward passes of a loop that is not ours, for dropout at the wrong time.

A pass is an outermost call of a module. It counts as dropping if it draws random numbers, so it
makes no difference whether the dropout came from `trial.apply`, a module or a function.
"""

import threading
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import nn
from torch.nn.modules.module import register_module_forward_hook, register_module_forward_pre_hook
from torch.optim import Optimizer
from torch.utils.module_tracker import ModuleTracker

from dropscout.models.sites.draws import calls_dropout
from dropscout.models.sites.placement import has_dropout_hook
from dropscout.spaces.guards import (
    DROPOUT_IN_EVALUATION,
    DROPOUT_OFF_IN_TRAINING,
    OVERLAP,
    REDRAWN_MASKS,
    Mistakes,
)
from dropscout.training.watching.held_out import HeldOut
from dropscout.training.watching.learning import Learning

MOST_STEPS_WITHOUT_DROPOUT = 0.25
"""A few are usual, as when training ends with frozen batch statistics."""


@dataclass(frozen=True)
class _Model:
    identity: int | str
    """The same for its copies and wrappers, such as a mean teacher or a compiled model:
    its number of weights or, for a dropout module, its description."""
    weights: frozenset[int]


@dataclass(frozen=True)
class _Pass:
    module: nn.Module
    training: bool
    with_gradients: bool
    args: Any
    kwargs: Any


class _Entered(threading.local):
    module: nn.Module | None = None
    state = b""


class Passes:
    def __init__(self, generator_state: Callable[[], bytes], *, must_drop: bool) -> None:
        self._generator_state, self._must_drop = generator_state, must_drop
        self._held_out, self._learning = HeldOut(), Learning()
        self._entered = _Entered()
        self._tracker = ModuleTracker()
        self._models: WeakKeyDictionary[nn.Module, _Model | None] = WeakKeyDictionary()
        self._state_after_forward = b""
        self._redrawn = False
        # Since the last update:
        self._modes: dict[_Model, bool] = {}
        """Whether it has run in training mode."""
        self._dropped = False
        # Since the last update or score:
        self._noisy: dict[Hashable, _Pass] = {}
        self._quiet: set[Hashable] = set()
        # Over the training:
        self._noisy_score: _Pass | None = None
        self._steps: dict[Hashable, Counter[str]] = defaultdict(Counter)

    def install(self, hooks: ExitStack) -> None:
        # It warns that the hooks also see the compiled wrapper, which is what they are for.
        warnings.filterwarnings("ignore", r"Using `torch.compile\(module\)` when there are global")
        hooks.enter_context(register_module_forward_pre_hook(self._enter))
        hooks.enter_context(
            register_module_forward_hook(self._leave, with_kwargs=True, always_call=True)
        )

    def updated(self, optimizer: Optimizer) -> None:
        updated = {id(weight) for group in optimizer.param_groups for weight in group["params"]}
        for model, training in self._modes.items():
            if not model.weights.isdisjoint(updated):
                steps = self._steps[model.identity]
                # Before any dropout, a model in training mode may be warming up without it.
                idle = "lost" if steps["dropped"] else "waiting" if training else "evaluating"
                steps["dropped" if self._dropped else idle] += 1
        self._held_out.updated()
        self._learning.updated()
        self._modes, self._dropped = {}, False
        self._noisy, self._quiet = {}, set()

    def scored(self) -> None:
        """The passes since the last update gave a score, unless each model also ran quietly."""
        for identity, found in self._noisy.items():
            if self._steps:
                # Not a teacher that labels data. A dropout module has no weights to update.
                is_scored = identity in self._steps or isinstance(identity, str)
            else:
                # Updates written by hand are not seen, so this pass may be one of training.
                is_scored = not found.with_gradients
            if is_scored and identity not in self._quiet:
                self._noisy_score = found
        self._learning.scored()
        self._noisy, self._quiet = {}, set()

    @property
    def has_run_since_score(self) -> bool:
        return bool(self._noisy or self._quiet)

    def mistakes(self, *, scores_vary: bool) -> Mistakes:
        """Call it once the training is over: it may run the model again."""
        mistakes = dict(self._learning.mistakes(scores_vary=scores_vary))
        if message := self._held_out.mistake():
            mistakes[OVERLAP] = message
        if message := self._off_in_training():
            mistakes[DROPOUT_OFF_IN_TRAINING] = message
        if self._noisy_score and (message := self._on_in_evaluation(self._noisy_score)):
            mistakes[DROPOUT_IN_EVALUATION] = message
        if self._redrawn:
            mistakes[REDRAWN_MASKS] = (
                "Dropout gives wrong gradients: checkpointing draws new masks for the backward "
                "pass. Remove preserve_rng_state=False."
            )
        return mistakes

    def _off_in_training(self) -> str | None:
        def is_sound(steps: Counter[str]) -> bool:
            if not steps["dropped"]:
                return not (steps["evaluating"] and self._must_drop)
            return steps["lost"] <= MOST_STEPS_WITHOUT_DROPOUT * (steps["lost"] + steps["dropped"])

        # Of several models, those that never drop have no say.
        models = [s for s in self._steps.values() if s["dropped"]] or list(self._steps.values())
        if not models or any(map(is_sound, models)):
            return None
        return (
            f"Dropout ran in only {models[0]['dropped']:,} of {models[0].total():,} training "
            "steps. Call model.train() before training and again after each validation, and take "
            "no optimizer step while validating."
        )

    def _enter(self, module: nn.Module, args: object) -> None:
        if torch.compiler.is_compiling() or self._entered.module is not None:
            return
        self._entered.module = module
        self._entered.state = self._generator_state()

    def _leave(self, module: nn.Module, args: Any, kwargs: Any, output: object = None) -> None:
        if torch.compiler.is_compiling() or self._entered.module is not module:
            return
        self._entered.module = None
        is_new = module not in self._models
        model = self._model(module)
        before, after = self._entered.state, self._generator_state()
        # The state is empty while a CUDA graph is captured, when no value may be read.
        if after and not self._tracker.is_bw:
            trains = module.training and torch.is_grad_enabled()
            # A quantized copy has no weights, but unlike a loss it is put in evaluation mode.
            if model or not module.training:
                self._learning.passed(module, trains=trains)
            if model:
                self._held_out.passed(model.identity, module, (args, kwargs), output, trains=trains)
        if model is None:
            return
        # A module's own hooks run after this one.
        drew = before != after or (module.training and has_dropout_hook(module))
        self._dropped |= drew and torch.is_grad_enabled()
        if self._tracker.is_bw:
            # A checkpoint that repeats its masks first takes the generator back to where it was.
            self._redrawn |= after != before == self._state_after_forward
            return
        self._state_after_forward = after
        self._modes[model] = self._modes.get(model, False) or module.training
        if drew:
            with_gradients = torch.is_grad_enabled()
            self._noisy[model.identity] = _Pass(
                module, module.training, with_gradients, args, kwargs
            )
            if is_new:
                # A checkpoint loaded into a new model is not excused by the old one's evaluation.
                self._quiet.discard(model.identity)
        else:
            self._quiet.add(model.identity)

    def _model(self, module: nn.Module) -> _Model | None:
        """None for a loss, a metric or a random transform of the data."""
        if module not in self._models:
            weights = list(module.parameters())
            size = sum(w.numel() for w in weights if not nn.parameter.is_lazy(w))
            drops = any("Dropout" in type(part).__name__ for part in module.modules())
            model = _Model(size or repr(module), frozenset(map(id, weights)))
            self._models[module] = model if size or drops or has_dropout_hook(module) else None
        return self._models[module]

    def _on_in_evaluation(self, found: _Pass) -> str | None:
        name = type(found.module).__name__
        if found.training and (self._must_drop or _drops(found)):
            return (
                f"The score was computed with dropout still on: {name} was in training mode. "
                "Call model.eval() before scoring."
            )
        if not found.training and _drops(found):
            return (
                f"The score was computed with dropout still on, although {name} was in evaluation "
                "mode. Pass training=self.training to F.dropout, pass dropout_p=0 to attention "
                "unless self.training, and create dropout modules in __init__."
            )
        return None


def _drops(found: _Pass) -> bool:
    """Repeats a noisy pass, to tell dropout from other noise."""
    if found.module.training != found.training:
        found.module.train(found.training)
    try:
        with torch.no_grad():
            return calls_dropout(lambda: found.module(*found.args, **found.kwargs))
    # A model that cannot repeat its pass, outside its autocast for one, shows no mistake.
    except Exception:
        return False
