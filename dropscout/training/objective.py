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
from dataclasses import asdict
from itertools import pairwise
from types import CodeType
from typing import TYPE_CHECKING, Any, SupportsFloat, TypeVar

import numpy as np

from dropscout.errors import InputError
from dropscout.spaces.catalogue import Site
from dropscout.spaces.configuration import Configuration, Others, Params
from dropscout.spaces.guards import IDLE_SITE, REPEATED_STEPS, TRAINING_SCORE, Mistakes
from dropscout.spaces.own_dropout import OWN_DROPOUT, OwnDropout
from dropscout.training.evidence import EVIDENCE, Recorder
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
        others: Others = "keep",
    ) -> None:
        self.params: dict[str, Any] = copy.deepcopy(dict(configuration.params))
        """A value for each key of `[space]`."""
        self.device = device
        self.epochs = epochs
        """`training.epochs`, if the study sets it."""
        self.kinds = {site: configuration.kind(site) for site in sites}
        self._dropout = {site: configuration.dropout.get(site, 0.0) for site in sites}
        self._seed = seed
        self._seed_was_read = False
        self._others = others
        self._own_dropout: OwnDropout | None = None
        self._should_prune = should_prune
        self._curve: list[Evaluation] = []
        self._identity = uuid.uuid4().int
        self._read = False
        self._applied = False
        self._sites_run: set[str] = set()

    @property
    def seed(self) -> int:
        """`random`, numpy and torch are already seeded with it."""
        self._seed_was_read = True
        return self._seed

    @property
    def dropout(self) -> dict[str, float]:
        """Site -> probability of dropping, 0 where the site is off."""
        self._read = True
        return dict(self._dropout)

    def apply(self, model: ModelT) -> ModelT:
        """Put this trial's rates at the study's sites, in place. Returns the model.

        The model keeps any other dropout that it has, unless `dropout.others` is "off".
        """
        from dropscout.models.sites.placement import apply, own_dropout, remove_placement
        from dropscout.models.sites.slots import unwrap
        from dropscout.models.sites.watch import check_fresh, watch

        if self._others == "keep":
            remove_placement(unwrap(model))
            self._own_dropout = own_dropout(model, self._dropout)
        apply(model, self._dropout, self.kinds, others=self._others)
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
        if self._dropout and not (self._read or self._applied):
            raise InputError(
                "the objective neither read trial.dropout nor called trial.apply(model), "
                "so every placement would train the same"
            )

    def _mistakes(self, score: float) -> Mistakes:
        mistakes = {}
        idle = [site for site in self._dropout if site not in self._sites_run]
        if self._applied and idle:
            mistakes[IDLE_SITE] = (
                f"Site {idle[0]!r} never ran in training mode. Call model.train() on the model "
                "given to trial.apply and train that one; or, if forward skips the site or it "
                "is frozen in evaluation mode, remove it from dropout.sites."
            )
        # The best point may well be reported once more at the end.
        steps = [step for step, _ in dict.fromkeys((p.step, p.validation) for p in self._curve)]
        stuck = len(steps) > 2 and len(set(steps)) == 1
        if back := [(a, b) for a, b in pairwise(steps) if b < a or stuck]:
            mistakes[REPEATED_STEPS] = (
                f"trial.report got step {back[0][1]} after step {back[0][0]}, so several curves "
                "are mixed into one and the pruner would judge a part as the whole. With folds, "
                "report their mean at each epoch, or report nothing; otherwise count steps on."
            )
        validation = [point.validation for point in self._curve]
        if score in (point.train for point in self._curve) and not (
            min(validation) <= score <= max(validation)
        ):
            mistakes[TRAINING_SCORE] = (
                f"The objective returned {score:.6g}, which it reported as its training score. "
                "That always favours less dropout: return the validation score."
            )
        return mistakes


class ObjectiveTrainer:
    """A user's loop cannot be batched, so each of its packs has one member."""

    def __init__(
        self,
        function: Callable[[Trial], Any],
        sites: Sequence[Site | str],
        metric: Metric,
        epochs: int | None = None,
        others: Others = "keep",
    ) -> None:
        self.function = function
        self.sites = tuple(site if isinstance(site, str) else site.name for site in sites)
        self.metric = metric
        self.epochs = epochs
        self.others = others
        self._trainings = 0
        """With dropout, in this process."""
        self._sites_watched: set[str] = set()

    def train(
        self, pack: Pack, device: str, observer: Observer, checkpoint: bytes | None = None
    ) -> None:
        def should_prune(evaluation: Evaluation) -> bool:
            recorder.scored()
            return bool(observer.evaluated({0: evaluation}))

        (configuration,) = pack.members
        trial = Trial(
            configuration, self.sites, pack.seed, device, self.epochs, should_prune, self.others
        )
        _seed(pack.seed, self.function)
        recorder = Recorder(pack.seed, device, watch_passes=self._is_worth_watching(configuration))
        started = time.perf_counter()
        ending = self._run(trial, recorder)
        if ending["state"] != "failed" and configuration.dropout:
            self._trainings += 1
            self._sites_watched.update(configuration.dropout)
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

    def _is_worth_watching(self, configuration: Configuration) -> bool:
        """A mistake in the code recurs, so only trainings 1, 2, 4, 8... pay for looking for it."""
        has_new_site = not self._sites_watched.issuperset(configuration.dropout)
        is_due = (self._trainings + 1).bit_count() == 1
        return bool(configuration.dropout) and (is_due or has_new_site)

    def _run(self, trial: Trial, recorder: Recorder) -> dict[str, Any]:
        try:
            with recorder:
                score = _score(self.function(trial), "the value that the objective returned")
            trial._check_placement_was_used()
        except _Pruned:
            choose = max if self.metric.maximize else min
            best = choose(point.validation for point in trial._curve)
            return _scored("pruned", best, trial, recorder)
        except InputError as error:
            return {"state": "failed", "failure": Failure("bad_input", str(error))}
        except _NoScoreError as error:
            return {"state": "failed", "failure": Failure("no_score", str(error))}
        # Whatever the user's code raises is this training's result, and no one else's.
        except (Exception, SystemExit) as error:
            reason = f"{type(error).__name__}: {error}".splitlines()[0]
            message = f"{reason}\n{traceback.format_exc()}"
            return {"state": "failed", "failure": Failure("exception", message)}
        return _scored("complete", score, trial, recorder)


def _scored(state: str, score: float, trial: Trial, recorder: Recorder) -> dict[str, Any]:
    step = next((point.step for point in trial._curve if point.validation == score), None)
    if step is None:
        recorder.scored()
    mistakes = trial._mistakes(score) if state == "complete" else {}
    evidence = recorder.evidence(mistakes, seed_was_read=trial._seed_was_read)
    own = {OWN_DROPOUT: asdict(trial._own_dropout)} if trial._own_dropout else {}
    sites = {
        site: {"rate": rate, "kind": trial.kinds[site]}
        for site, rate in trial._dropout.items()
        if rate
    }
    return {
        "state": state,
        "scores": {"validation": score},
        "best_step": step,
        "as_run": {"sites": sites, **own, EVIDENCE: asdict(evidence)},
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
