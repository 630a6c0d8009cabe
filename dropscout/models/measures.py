"""The metrics that our loop can score by."""

import math
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dropscout.errors import InputError, unknown_name
from dropscout.models.influence import Floats, jackknife, on_roc_auc
from dropscout.models.outputs import IGNORED, Answers, Problem

Array = NDArray[Any]


@dataclass(frozen=True)
class Measure:
    """A metric in two parts, so that only a few numbers of each batch have to be kept."""

    name: str
    maximize: bool
    keep: Callable[[Answers], tuple[Tensor, ...]]
    """Columns with a row for each example."""
    score: Callable[..., float] | None = None
    """Of those columns over a whole split. None: the mean of the only one."""
    influence: Callable[..., Floats] | None = None
    """Of the same columns. None: by the jackknife."""

    @property
    def compares_classes(self) -> bool:
        return self.keep in (_choices, _log_odds)

    def of(self, *columns: Array) -> float:
        return self.score(*columns) if self.score else float(columns[0].mean(dtype=np.float64))

    def of_each(self, *columns: Array) -> Array:
        """A value for each example. Their mean is the score."""
        if self.score is None:
            return columns[0]
        influence = self.influence(*columns) if self.influence else jackknife(self.score, columns)
        return (self.score(*columns) + influence).astype(np.float32)


def named_measure(name: str | None, problem: Problem, classes: int) -> Measure:
    if not problem.has_classes:
        known = _OF_NUMBERS
    else:
        known = _of_classes(classes) | (_OF_TOKENS if problem.kind == "tokens" else {})
    if name is None:
        return known["perplexity"] if problem.kind == "tokens" else next(iter(known.values()))
    key = name.lower().replace(" ", "_").replace("-", "_")
    if (key := _SHORT_NAMES.get(key, key)) not in known:
        what = "classes" if problem.has_classes else "regression"
        raise InputError(f"model.metric: {unknown_name(f'metric for {what}', name, known)}")
    return known[key]


def own_measure(function: Callable[[Tensor, Tensor], Any], name: str, maximize: bool) -> Measure:
    """It keeps the outputs and the labels as they are."""
    return Measure(name, maximize, _everything, partial(_own, function))


def _own(function: Callable[[Tensor, Tensor], Any], outputs: Array, labels: Array) -> float:
    # Copies, since the function may change them.
    result = function(torch.tensor(outputs), torch.tensor(labels))
    return float(torch.as_tensor(result, dtype=torch.float64).mean())


def _everything(answers: Answers) -> tuple[Tensor, ...]:
    return answers.values, answers.targets


def _right(answers: Answers) -> tuple[Tensor, ...]:
    return (answers.values.argmax(-1) == answers.targets,)


def _right_tokens(answers: Answers) -> tuple[Tensor, ...]:
    return _right(answers)[0].sum(1), answers.counts()


def _loss(answers: Answers) -> tuple[Tensor, ...]:
    return (answers.losses(),)


def _summed_loss(answers: Answers) -> tuple[Tensor, ...]:
    return answers.losses(), answers.counts()


def _absolute_error(answers: Answers) -> tuple[Tensor, ...]:
    return ((answers.values - answers.targets).abs().mean(1),)


def _choices(answers: Answers) -> tuple[Tensor, ...]:
    return answers.values.argmax(-1), answers.targets


def _log_odds(answers: Answers) -> tuple[Tensor, ...]:
    """They rank as probabilities do, but are not rounded to 1."""
    logits = answers.values
    if logits.shape[-1] == 2:
        return logits[..., 1] - logits[..., 0], answers.targets
    logs = logits.log_softmax(-1)
    best = logits.argmax(-1, keepdim=True)
    others = logits.scatter(-1, best, -math.inf).logsumexp(-1, keepdim=True)
    odds = logs - (-logs.exp()).log1p()
    return odds.scatter(-1, best, logits.gather(-1, best) - others), answers.targets


def _ratio(sums: Array, counts: Array) -> float:
    total = counts.sum(dtype=np.float64)
    return float(sums.sum(dtype=np.float64) / total) if total else math.nan


def _perplexity(sums: Array, counts: Array) -> float:
    with np.errstate(over="ignore"):
        return float(np.exp(_ratio(sums, counts)))


def _library(function: str, values: Array, targets: Array, **options: Any) -> float:
    import sklearn
    from sklearn import metrics

    if not np.isfinite(values).all():
        return math.nan
    if targets.dtype.kind != "f":
        values, targets = values[targets != IGNORED], targets[targets != IGNORED]
    # An untrained model that never names a class is no reason for a warning.
    with warnings.catch_warnings(), sklearn.config_context(skip_parameter_validation=True):
        warnings.simplefilter("ignore")
        return float(getattr(metrics, function)(targets, values, **options))


def _against_the_rest(scores: Array, targets: Array) -> list[tuple[Array, Array]]:
    """For each class that has examples, which they are and every example's score for it."""
    scores, targets = scores[targets != IGNORED], targets[targets != IGNORED]
    present = np.unique(targets)
    if len(present) < 2:
        return []
    if scores.ndim == 1:
        return [(targets == 1, scores)]
    return [(targets == each, scores[:, each]) for each in present]


def _ranking(function: str, scores: Array, targets: Array) -> float:
    each = [_library(function, s, positive) for positive, s in _against_the_rest(scores, targets)]
    return float(np.mean(each)) if each else math.nan


def _roc_influence(scores: Array, targets: Array) -> Floats:
    if targets.ndim > 1:
        return jackknife(partial(_ranking, "roc_auc_score"), (scores, targets))
    each = [on_roc_auc(*pair) for pair in _against_the_rest(scores, targets)]
    return np.mean(each, axis=0) if each else np.zeros(len(targets))


def _of_classes(classes: int) -> dict[str, Measure]:
    def of_choices(name: str, function: str, **options: Any) -> Measure:
        return Measure(name, True, _choices, partial(_library, function, **options))

    usual, prefix = ("binary", "") if classes == 2 else ("macro", "macro ")
    return {
        "accuracy": Measure("accuracy", True, _right),
        "loss": Measure("cross-entropy", False, _loss),
        "perplexity": Measure("perplexity", False, _summed_loss, _perplexity),
        "f1": of_choices(f"{prefix}F1", "f1_score", average=usual),
        "macro_f1": of_choices("macro F1", "f1_score", average="macro"),
        "weighted_f1": of_choices("weighted F1", "f1_score", average="weighted"),
        "balanced_accuracy": of_choices("balanced accuracy", "balanced_accuracy_score"),
        "mcc": of_choices("Matthews correlation", "matthews_corrcoef"),
        "roc_auc": Measure(
            "ROC AUC", True, _log_odds, partial(_ranking, "roc_auc_score"), _roc_influence
        ),
        "average_precision": Measure(
            "average precision", True, _log_odds, partial(_ranking, "average_precision_score")
        ),
    }


_OF_TOKENS: dict[str, Measure] = {
    "accuracy": Measure("accuracy", True, _right_tokens, _ratio),
    "loss": Measure("cross-entropy", False, _summed_loss, _ratio),
}
_OF_NUMBERS: dict[str, Measure] = {
    "mse": Measure("mean squared error", False, _loss),
    "loss": Measure("mean squared error", False, _loss),
    "mae": Measure("mean absolute error", False, _absolute_error),
    "rmse": Measure(
        "root mean squared error", False, _everything, partial(_library, "root_mean_squared_error")
    ),
    "r2": Measure("R2", True, _everything, partial(_library, "r2_score")),
}
_SHORT_NAMES: Mapping[str, str] = {
    "acc": "accuracy",
    "auc": "roc_auc",
    "auroc": "roc_auc",
    "f1_macro": "macro_f1",
    "f1_weighted": "weighted_f1",
    "ppl": "perplexity",
    "cross_entropy": "loss",
    "val_loss": "loss",
    "mean_squared_error": "mse",
    "mean_absolute_error": "mae",
}
