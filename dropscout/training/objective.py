"""Training by the user's own loop: `train(trial) -> validation score`.

Nothing here imports torch unless the objective does, so that cheap objectives start fast.
"""

import dis
import random
import sys
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from itertools import pairwise
from types import CodeType
from typing import Any

import numpy as np

from dropscout.errors import InputError
from dropscout.spaces.catalogue import Site
from dropscout.spaces.configuration import Configuration, Others, Params
from dropscout.spaces.guards import IDLE_SITE, REPEATED_STEPS, TRAINING_SCORE, Mistakes
from dropscout.spaces.own_dropout import OWN_DROPOUT
from dropscout.training.protocol import (
    Evaluation,
    Failure,
    Footprint,
    Metric,
    Observer,
    Outcome,
    Pack,
)
from dropscout.training.result import Result, Scoring, Select, TrainingError
from dropscout.training.trial import PrunedError, Trial
from dropscout.training.watching.evidence import EVIDENCE, Recorder
from dropscout.training.watching.leftovers import Leftovers


class ObjectiveTrainer:
    """A user's loop cannot be batched, so each of its packs has one member."""

    def __init__(
        self,
        function: Callable[[Trial], Any],
        sites: Sequence[Site | str],
        metric: Metric,
        epochs: int | None = None,
        others: Others = "keep",
        select: Select | None = None,
        reserve_seed: int | None = None,
    ) -> None:
        self.function = function
        self.sites = tuple(site if isinstance(site, str) else site.name for site in sites)
        self.metric = metric
        self.scoring = Scoring(metric, select, reserve_seed)
        self.epochs = epochs
        self.others = others
        self._trainings = 0
        """That could be watched, in this process."""
        self._previous: Configuration | None = None
        self._leftovers = Leftovers(function)
        self._sites_watched: set[str] = set()

    def train(
        self, pack: Pack, device: str, observer: Observer, checkpoint: bytes | None = None
    ) -> None:
        def should_prune(evaluation: Evaluation) -> bool:
            recorder.scored()
            return bool(observer.evaluated({0: evaluation}))

        (configuration,) = pack.members
        trial = Trial(
            configuration,
            self.sites,
            pack.seed,
            device,
            self.epochs,
            should_prune,
            self.others,
            self.scoring,
            pack.number,
            pack.folder,
            pack.threads,
        )
        resumes = pack.folder is not None and any(pack.folder.glob("*"))
        if configuration != self._previous and "torch._dynamo" in sys.modules:
            # After eight variants of a function, torch.compile would leave it uncompiled.
            sys.modules["torch"].compiler.reset()
        self._previous = configuration
        _seed(pack.seed, self.function)
        # In a study of dropout, only a training that has some shows its mistakes.
        is_telling = bool(configuration.dropout) or not self.sites
        watched = is_telling and self._is_worth_watching(configuration)
        recorder = Recorder(pack.seed, device, watch_passes=watched, must_drop=bool(self.sites))
        started = time.perf_counter()
        ending = self._run(trial, recorder, resumes)
        if ending["state"] != "failed" and is_telling:
            self._trainings += 1
            self._sites_watched.update(configuration.dropout)
        if ending["state"] != "failed" and trial._journal:
            trial._journal.take()
        seconds = time.perf_counter() - started
        observer.finished(0, Outcome(seconds=seconds, curve=tuple(trial._notes.curve), **ending))
        observer.progressed(1.0)

    def pack_key(self, configuration: Configuration) -> None:
        return None

    def footprint(self, configuration: Configuration, device: str) -> Footprint:
        return Footprint(shared_bytes=0, member_bytes=0, largest_useful_pack=1)

    def time_pack(self, pack: Pack, device: str) -> None:
        return None

    def describe(self, params: Params) -> Mapping[str, Any]:
        selection = "the value that the objective returns"
        if self.scoring.select:
            selection = f"the {self.scoring.select} {self.metric.name} of the curve"
        return {"parameters": {}, "initializers": {}, "selection": selection, "notices": []}

    def _is_worth_watching(self, configuration: Configuration) -> bool:
        """A mistake in the code recurs, so only trainings 1, 2, 4, 8... pay for looking for it."""
        has_new_site = not self._sites_watched.issuperset(configuration.dropout)
        is_due = (self._trainings + 1).bit_count() == 1
        return is_due or has_new_site

    def _run(self, trial: Trial, recorder: Recorder, resumes: bool) -> dict[str, Any]:
        notes = trial._notes
        self._leftovers.before()
        try:
            with recorder:
                returned = self.function(trial)
            trial._resume_curve()
            result = self._result(returned, trial)
            if self.sites and not (notes.dropout_was_read or notes.applied):
                raise InputError(
                    "the objective neither read trial.dropout nor called trial.apply(model), "
                    "so every placement would train the same"
                )
        except PrunedError:
            return _scored("pruned", self._result(None, trial, "best"), trial, recorder, {})
        except InputError as error:
            return {"state": "failed", "failure": Failure("bad_input", str(error))}
        except TrainingError as error:
            return {"state": "failed", "failure": error.failure}
        # Whatever the user's code raises is this training's result, and no one else's.
        except (Exception, SystemExit) as error:
            reason = f"{type(error).__name__}: {error}".splitlines()[0]
            message = f"{reason}\n{traceback.format_exc()}"
            return {"state": "failed", "failure": Failure("exception", message)}
        left = self._leftovers.after(returned, trained=recorder.has_trained)
        mistakes = {**left, **_mistakes(trial, result, resumes)}
        return _scored("complete", result, trial, recorder, mistakes)

    def _result(self, returned: object, trial: Trial, select: Select | None = None) -> Result:
        notes = trial._notes
        points = {None: notes.kept or notes.last, "last": notes.last, "best": notes.best}
        point = points[select or self.scoring.select]
        # `return trainer.train()` gives the training loss, and means "the score is reported".
        if returned is not None and not hasattr(returned, "training_loss"):
            return self.scoring.returned(returned, point).with_test(notes.test)
        if not point:
            raise TrainingError(
                "no_score",
                "the objective returned no score and reported none. Return the validation score; "
                "with a callback, let the trainer validate",
            )
        return point.with_test(notes.test)


def _mistakes(trial: Trial, result: Result, resumes: bool) -> Mistakes:
    notes, score = trial._notes, result.given
    mistakes = {}
    idle = [site for site in trial._dropout if site not in notes.sites_run]
    # One that resumes may have had only its evaluation left.
    if notes.applied and idle and not resumes:
        mistakes[IDLE_SITE] = (
            f"Site {idle[0]!r} never ran in training mode. Call model.train() on the model "
            "given to trial.apply and train that one; or, if forward skips the site or it "
            "is frozen in evaluation mode, remove it from dropout.sites. If the objective catches "
            "errors, let them be raised."
        )
    # The best point may well be reported once more at the end.
    steps = [step for step, _ in dict.fromkeys((p.step, p.validation) for p in notes.curve)]
    stuck = len(steps) > 2 and len(set(steps)) == 1
    if back := [(a, b) for a, b in pairwise(steps) if b < a or stuck]:
        mistakes[REPEATED_STEPS] = (
            f"trial.report got step {back[0][1]} after step {back[0][0]}, so several curves "
            "are mixed into one and the pruner would judge a part as the whole. With folds, "
            "report their mean at each epoch, or report nothing; otherwise count steps on."
        )
    if score in (point.train for point in notes.curve) and not (
        min(notes.given) <= score <= max(notes.given)
    ):
        mistakes[TRAINING_SCORE] = (
            f"The objective returned {score:.6g}, which it reported as its training score. "
            "That always favours less dropout: return the validation score."
        )
    return mistakes | notes.mistakes


def _scored(
    state: str, result: Result, trial: Trial, recorder: Recorder, mistakes: Mistakes
) -> dict[str, Any]:
    notes = trial._notes
    points = zip(notes.curve, notes.given, strict=True)
    step = next((point.step for point, given in points if given == result.given), None)
    if step is None:
        recorder.scored()
    vary = len({*notes.given}) > 1
    evidence = recorder.evidence(mistakes, seed_was_read=notes.seed_was_read, scores_vary=vary)
    own = {OWN_DROPOUT: asdict(notes.own_dropout)} if notes.own_dropout else {}
    sites = {
        site: {"rate": rate, "kind": trial.kinds[site]}
        for site, rate in trial._dropout.items()
        if rate
    }
    return {
        "state": state,
        "scores": result.scores,
        "examples": result.examples,
        "folds": result.folds,
        "metrics": result.metrics,
        "best_step": step,
        "as_run": {"sites": sites, **own, EVIDENCE: asdict(evidence)},
    }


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
