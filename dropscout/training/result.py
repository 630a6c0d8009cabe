"""What a user's loop returns or reports, read as scores."""

import math
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from dropscout.errors import InputError
from dropscout.spaces.direction import is_test_score, words
from dropscout.training.protocol import Cause, Failure, Metric

Select = Literal["last", "best"]

MEAN_TOLERANCE = 0.02
"""Relative. A mean over batches differs a little from the mean over examples."""
MOST_METRICS = 50
_PERPLEXITY_NAMES = {"perplexity", "ppl"}
_LARGEST_LOSS = math.log(sys.float_info.max)
_HELD_OUT = "val|valid|validation|eval|dev"
_NOT_A_METRIC = re.compile(r"epoch|step|.*_(runtime|per_second|preparation_time)")


class TrainingError(Exception):
    """Fails one training, with a message that needs no traceback."""

    def __init__(self, cause: Cause, message: str) -> None:
        super().__init__(message)
        self.failure = Failure(cause, message)


@dataclass(frozen=True)
class Result:
    given: float
    """The validation score as the loop knows it, over all its examples."""
    scores: Mapping[str, float]
    examples: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    folds: tuple[float, ...] = ()
    metrics: Mapping[str, float] = field(default_factory=dict)

    @property
    def validation(self) -> float:
        return self.scores["validation"]

    def with_test(self, score: float | None) -> "Result":
        """A test score that it has already stays."""
        return self if score is None else replace(self, scores={"test": score, **self.scores})


@dataclass(frozen=True)
class _Link:
    """A score as a function of the mean over examples."""

    score: Callable[[float], float]
    slope: Callable[[float], float]
    mean: Callable[[float], float]


_MEAN = _Link(float, lambda mean: 1, float)
_PERCENT = _Link(lambda mean: 100 * mean, lambda mean: 100, lambda score: score / 100)
_PERPLEXITY = _Link(math.exp, math.exp, lambda score: math.log(score) if score > 0 else math.nan)
_ROOT = _Link(math.sqrt, lambda mean: 0.5 / math.sqrt(mean) if mean else 0, lambda score: score**2)


@dataclass(frozen=True)
class Scoring:
    metric: Metric
    select: Select | None = None
    """Which point of the curve is the score of a loop that returns none."""
    reserve_seed: int | None = None
    """Picks the half of the validation examples that the search does not see. None: it sees all."""

    def returned(self, value: Any, reported: Result | None = None) -> Result:
        """`reported` is the score if a dict has none, as with what `trainer.test` returns."""
        # Lightning's `validate` returns a dict for each loader.
        if isinstance(value, list) and len(value) == 1 and isinstance(value[0], Mapping):
            value = value[0]
        if not isinstance(value, Mapping):
            score = number(value, "the value that the objective returned")
            return Result(score, {"validation": score})
        rest = self.with_perplexity(value)
        key = "validation" if "validation" in rest else self.key_in(rest) or "validation"
        given, examples, folds, test = (
            rest.pop(name, None) for name in (key, "examples", "folds", "test")
        )
        if examples is None and _is_several(given):
            given, examples = None, given
        test = self.test_in(rest) if test is None else finite(test)
        if given is None and examples is None and folds is None:
            if reported and any(is_test_score(str(name)) for name in value):
                return replace(
                    reported.with_test(test), metrics=_metrics({**reported.metrics, **rest})
                )
            names = ", ".join(str(name) for name in value if not is_test_score(str(name)))
            raise InputError(
                'the objective returned a dict without "validation": give the validation score '
                f"under that key{f', or set model.metric to one of {names}' if names else ''}"
            )
        if folds is not None:
            folds = tuple(map(float, _several(folds, "folds")))
            given = float(np.mean(folds)) if given is None and examples is None else given
        result = self._validation(given, examples, "the validation score").with_test(test)
        return replace(result, folds=folds or (), metrics=_metrics(rest))

    def reported(self, step: int, validation: Any, metrics: Mapping[str, Any]) -> Result:
        given, examples = (None, validation) if _is_several(validation) else (validation, None)
        result = self._validation(given, examples, f"the validation score at step {step}")
        return replace(result, metrics=_metrics(metrics))

    def with_perplexity(self, metrics: Mapping[str, Any]) -> dict[str, Any]:
        """Frameworks log a language model's loss, but not its exponential."""
        name = re.sub(f"^({_HELD_OUT}) ", "", words(self.metric.name))
        found = dict(metrics)
        for key, value in metrics.items() if name in _PERPLEXITY_NAMES else ():
            split = re.fullmatch(f"({_HELD_OUT}|test) loss", words(str(key)))
            is_test = bool(split and split[1] == "test")
            if split and (self.test_in(found) if is_test else self.key_in(found)) is None:
                loss = finite(value)
                perplexity = math.nan if loss is None or loss > _LARGEST_LOSS else math.exp(loss)
                found[f"test_{name}" if is_test else self.metric.name] = perplexity
        return found

    def key_in(self, metrics: Mapping[str, Any]) -> str | None:
        """The study's metric among a framework's, which may have put `eval_` or `val_` first."""
        name = self.metric.name
        held_out = re.compile(f"({_HELD_OUT}) {re.escape(words(name))}")
        found = (key for key in metrics if held_out.fullmatch(words(str(key))))
        return next(found, name if name in metrics else None)

    def test_in(self, metrics: Mapping[str, Any]) -> float | None:
        """The study's metric on test data, such as `test_f1` for `eval_f1`."""
        wanted = re.sub(f"^({_HELD_OUT}) ", "", words(self.metric.name))
        found = (v for key, v in metrics.items() if words(str(key)) == f"test {wanted}")
        return None if is_test_score(self.metric.name) else finite(next(found, None))

    def _validation(self, given: Any, examples: Any, what: str) -> Result:
        if examples is None:
            score = number(given, what)
            return Result(score, {"validation": score})
        each = _several(examples, "examples")
        link = self._link(each, None if given is None else number(given, what))
        parts = {"validation": each}
        if self.reserve_seed is not None:
            order = np.random.default_rng(self.reserve_seed).permutation(len(each))
            reserved, searched = map(np.sort, np.split(order, [len(each) // 2]))
            parts = {"validation": each[searched], "reserved": each[reserved]}
        try:
            whole = link.score(_mean(each)) if given is None else float(given)
            scores = {split: link.score(_mean(part)) for split, part in parts.items()}
            shares = {split: _shares(part, link) for split, part in parts.items()}
        except (OverflowError, ValueError):
            raise TrainingError("no_score", f"{what} is not finite for these examples") from None
        return Result(whole, scores, shares)

    def _link(self, each: NDArray[Any], given: float | None) -> _Link:
        name = words(self.metric.name).split()
        links = [_MEAN, _PERCENT]
        if _PERPLEXITY_NAMES & {*name}:
            links = [_PERPLEXITY]
        elif "rmse" in name:
            links = [_ROOT]
        mean, floor = _mean(each), MEAN_TOLERANCE * float(each.std()) / 2
        for link in links:
            if given is None or math.isclose(
                link.mean(given), mean, rel_tol=MEAN_TOLERANCE, abs_tol=floor
            ):
                return link
        raise InputError(
            f"the objective returned the score {given:.6g}, but its examples have the mean "
            f"{mean:.6g}. Take both from the same evaluation; give each example's loss for "
            "perplexity, its squared error for rmse, and no examples for F1 or AUC"
        )


def finite(value: Any) -> float | None:
    try:
        found = math.nan if isinstance(value, str | bytes | bool) else float(value)
    except (TypeError, ValueError, RuntimeError):
        return None
    return found if math.isfinite(found) else None


def number(value: Any, what: str) -> float:
    if (found := finite(value)) is None:
        raise TrainingError("no_score", f"{what} must be a finite number, not {value!r:.80}")
    return found


def as_array(validation: Any) -> NDArray[Any]:
    """A score, or a score for each example, that `Scoring.reported` has accepted."""
    several = _is_several(validation)
    return _several(validation, "examples") if several else np.array(float(validation))


def _metrics(values: Mapping[Any, Any]) -> dict[str, float]:
    named = ((str(name), finite(value)) for name, value in values.items())
    kept = [
        (n, value) for n, value in named if value is not None and not _NOT_A_METRIC.fullmatch(n)
    ]
    return dict(kept[:MOST_METRICS])


def _is_several(value: Any) -> bool:
    return isinstance(value, list | tuple) or math.prod(getattr(value, "shape", ())) > 1


def _several(values: Any, key: str) -> NDArray[Any]:
    # A tensor may be on a GPU, need a gradient, or have a type that numpy lacks.
    if hasattr(values, "detach"):
        values = (values.float() if values.is_floating_point() else values).detach().cpu().numpy()
    elif isinstance(values, list | tuple):
        values = [item.tolist() if hasattr(item, "tolist") else item for item in values]
    try:
        array = np.squeeze(values)
    except ValueError:
        array = np.empty(0)
    if array.ndim != 1 or len(array) < 2 or array.dtype.kind not in "biuf":
        raise InputError(
            f"{key}: expected one flat list of two or more numbers, not {values!r:.60}"
        )
    if not np.isfinite(array).all():
        raise TrainingError("no_score", f"{key} must all be finite numbers")
    return np.asarray(array, bool if np.isin(array, (0, 1)).all() else np.float64)


def _mean(each: NDArray[Any]) -> float:
    return float(each.mean(dtype=np.float64))


def _shares(each: NDArray[Any], link: _Link) -> NDArray[Any]:
    """Values whose mean is the score and whose spread is its noise (the delta method)."""
    if link is _MEAN and each.dtype == bool:
        return each
    mean = _mean(each)
    return np.asarray(link.score(mean) + link.slope(mean) * (each - mean), np.float32)
