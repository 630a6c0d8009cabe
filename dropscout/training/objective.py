"""Training by the user's own loop: `train(trial) -> validation score`.

Nothing here imports torch unless the objective does, so that cheap objectives start fast.
"""

import copy
import dis
import math
import random
import sys
import time
import traceback
import uuid
from collections.abc import Callable, Mapping, Sequence
from types import CodeType
from typing import TYPE_CHECKING, Any, SupportsFloat, TypeVar

import numpy as np

from dropscout.errors import InputError
from dropscout.spaces.catalogue import Site
from dropscout.spaces.configuration import Configuration, Params
from dropscout.training.protocol import (
    Evaluation,
    Failure,
    Footprint,
    Metric,
    Observer,
    Outcome,
    Pack,
)

if TYPE_CHECKING:
    from torch import nn

ModelT = TypeVar("ModelT", bound="nn.Module")


class _Pruned(BaseException):
    """Not an Exception, so that an objective's own error handling lets it through."""


class _NoScoreError(ValueError):
    pass


class Trial:
    """One training, as an objective sees it. dropscout makes it and passes it in.

    Example:
        def train(trial):
            model = trial.apply(make_model(trial.params["hidden_size"]))
            for epoch in range(20):
                accuracy = ...
                trial.report(epoch, validation=accuracy)
            return accuracy
    """

    def __init__(
        self,
        configuration: Configuration,
        sites: Sequence[str],
        seed: int,
        device: str = "cpu",
        epochs: int | None = None,
        should_prune: Callable[[Evaluation], bool] = lambda evaluation: False,
    ) -> None:
        self.params: dict[str, Any] = copy.deepcopy(dict(configuration.params))
        """A value for each key of `[space]`."""
        self.seed = seed
        """`random`, numpy and torch are already seeded with it."""
        self.device = device
        self.epochs = epochs
        """`training.epochs`, if the study sets it."""
        self.kinds = {site: configuration.kind(site) for site in sites}
        self._dropout = {site: configuration.dropout.get(site, 0.0) for site in sites}
        self._should_prune = should_prune
        self._curve: list[Evaluation] = []
        self._identity = uuid.uuid4().int
        self._read = False
        self._applied = False
        self._sites_run: set[str] = set()

    @property
    def dropout(self) -> dict[str, float]:
        """Site -> probability of dropping, 0 where the site is off."""
        self._read = True
        return dict(self._dropout)

    def apply(self, model: ModelT) -> ModelT:
        """Make this trial's placement the model's only dropout, in place. Returns the model."""
        from dropscout.models.sites import apply
        from dropscout.models.sites.watch import check_fresh, watch

        apply(model, self._dropout, self.kinds)
        check_fresh(model, self._identity)
        watch(model, self._dropout, self._sites_run)
        self._applied = True
        return model

    def report(
        self, step: int, validation: SupportsFloat, train: SupportsFloat | None = None
    ) -> None:
        """Add a point to the learning curves. Does not return if the training is pruned.

        Args:
            step: The epoch or step, rising from call to call.
            validation: The study's metric on validation data.
            train: The same metric on training data, which shows overfitting in the report.
        """
        evaluation = Evaluation(
            int(step),
            _score(validation, f"the validation score at step {step}"),
            train=None if train is None else _score(train, f"the training score at step {step}"),
        )
        self._curve.append(evaluation)
        if self._should_prune(evaluation):
            raise _Pruned

    def _check_placement_was_used(self) -> None:
        if not (self._read or self._applied):
            raise InputError(
                "the objective neither read trial.dropout nor called trial.apply(model), "
                "so every placement would train the same"
            )
        idle = [site for site in self._dropout if site not in self._sites_run]
        if self._applied and idle:
            raise InputError(
                f"site {idle[0]!r} never ran in training mode: either the model's forward does not "
                "call it, or the model given to trial.apply was not trained after model.train()"
            )


class ObjectiveTrainer:
    """A user's loop cannot be batched, so each of its packs has one member."""

    def __init__(
        self,
        function: Callable[[Trial], Any],
        sites: Sequence[Site | str],
        metric: Metric,
        epochs: int | None = None,
    ) -> None:
        self.function = function
        self.sites = tuple(site if isinstance(site, str) else site.name for site in sites)
        self.metric = metric
        self.epochs = epochs

    def train(
        self, pack: Pack, device: str, observer: Observer, checkpoint: bytes | None = None
    ) -> None:
        def should_prune(evaluation: Evaluation) -> bool:
            return bool(observer.evaluated({0: evaluation}))

        (configuration,) = pack.members
        trial = Trial(configuration, self.sites, pack.seed, device, self.epochs, should_prune)
        _seed(pack.seed, self.function)
        started = time.perf_counter()
        ending = self._run(trial)
        seconds = time.perf_counter() - started
        observer.finished(0, Outcome(seconds=seconds, curve=tuple(trial._curve), **ending))
        observer.progressed(1.0)

    def pack_key(self, configuration: Configuration) -> None:
        return None

    def footprint(self, configuration: Configuration, device: str) -> Footprint:
        return Footprint(shared_bytes=0, member_bytes=0, largest_useful_pack=1)

    def time_pack(self, pack: Pack, device: str) -> None:
        return None

    def describe(self, params: Params) -> Mapping[str, Any]:
        selection = "the value that the objective returns"
        return {"parameters": {}, "initializers": {}, "selection": selection, "notices": []}

    def _run(self, trial: Trial) -> dict[str, Any]:
        try:
            score = _score(self.function(trial), "the value that the objective returned")
            trial._check_placement_was_used()
        except _Pruned:
            choose = max if self.metric.maximize else min
            return _scored("pruned", choose(point.validation for point in trial._curve), trial)
        except InputError as error:
            return {"state": "failed", "failure": Failure("bad_input", str(error))}
        except _NoScoreError as error:
            return {"state": "failed", "failure": Failure("no_score", str(error))}
        # Whatever the user's code raises is this training's result, and no one else's.
        except (Exception, SystemExit) as error:
            reason = f"{type(error).__name__}: {error}".splitlines()[0]
            message = f"{reason}\n{traceback.format_exc()}"
            return {"state": "failed", "failure": Failure("exception", message)}
        return _scored("complete", score, trial)


def _scored(state: str, score: float, trial: Trial) -> dict[str, Any]:
    step = next((point.step for point in trial._curve if point.validation == score), None)
    sites = {
        site: {"rate": rate, "kind": trial.kinds[site]}
        for site, rate in trial._dropout.items()
        if rate
    }
    return {
        "state": state,
        "scores": {"validation": score},
        "best_step": step,
        "as_run": {"sites": sites},
    }


def _score(value: Any, what: str) -> float:
    try:
        number = math.nan if isinstance(value, str | bytes | bool) else float(value)
    except (TypeError, ValueError, RuntimeError):
        number = math.nan
    if not math.isfinite(number):
        raise _NoScoreError(f"{what} must be a finite number, not {value!r:.80}")
    return number


def _seed(seed: int, function: object) -> None:
    random.seed(seed)
    np.random.seed(seed % 2**32)
    if "torch" in sys.modules or _imports_torch(getattr(function, "__code__", None)):
        import torch

        torch.manual_seed(seed)


def _imports_torch(code: CodeType | None) -> bool:
    """An import inside the objective would come too late for the first member's seed."""
    return code is not None and (
        any(
            step.opname == "IMPORT_NAME" and step.argval.partition(".")[0] == "torch"
            for step in dis.get_instructions(code)
        )
        or any(_imports_torch(inner) for inner in code.co_consts if isinstance(inner, CodeType))
    )
