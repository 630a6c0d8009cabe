"""What a training leaves in the script's global variables, for the next one on its worker."""

import math
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from statistics import fmean
from types import ModuleType
from typing import Any

from dropscout.spaces.guards import SHARED_STATE, Mistakes

FEW_VALUES = 100
CHANGES = 2
"""Scaling data to a fixed range changes it only once."""


class Leftovers:
    """Numbers are compared by identity, which tells one that was carried over from a tie."""

    def __init__(self, function: object) -> None:
        self._function = function
        self._returned: object = None
        self._bests: dict[str, object] = {}
        self._first_bests: dict[str, object] = {}
        self._data: dict[str, tuple[tuple[int, int], float]] | None = None
        """By name, each tensor's identity and version, and the sum of its sizes."""
        self._changes: Counter[str] = Counter()
        self._firsts: dict[str, object] = {}
        """The first number in each list of them."""

    def before(self) -> None:
        self._bests = dict(_stoppers_bests(self._globals))
        self._firsts = {name: scores[0] for name, scores in _score_lists(self._globals)}
        if self._data is None:
            self._first_bests = self._bests
            # One that is all alike is waiting to be filled with results.
            data = {n: t for n, t in _tensors(self._globals) if t.min() != t.max()}
            self._data = {name: (_version(t), _size(t)) for name, t in data.items()}

    def after(self, returned: object, *, trained: bool) -> Mistakes:
        earlier, self._returned = self._returned, returned
        if trained and _is_computed(returned) and (returned is earlier or self._averages(returned)):
            return {
                SHARED_STATE: "The objective's result holds an earlier trial's score, kept in a "
                "global variable. Start the best score, or the list of scores, afresh each time."
            }
        for name, best in _stoppers_bests(self._globals):
            # One that no training has set is a setting.
            was_set = best is not self._first_bests.get(name)
            if was_set and best is not None and best is self._bests.get(name):
                return {
                    SHARED_STATE: f"The global {name} still holds an earlier trial's best score, "
                    "which cuts later trainings short. Create it inside the objective."
                }
        for name in self._changed_data():
            return {
                SHARED_STATE: f"Each training changes the global tensor {name}, so no two see the "
                "same data. Prepare it outside the objective, or change a copy."
            }
        return {}

    @property
    def _globals(self) -> Mapping[str, Any]:
        return getattr(self._function, "__globals__", {})

    def _averages(self, returned: Any) -> bool:
        """Whether it is the mean of a list that has been growing since before this training."""
        return isinstance(returned, float) and any(
            scores[0] is self._firsts.get(name)
            and min(scores) < max(scores)
            and math.isclose(fmean(scores), returned, rel_tol=1e-9)
            for name, scores in _score_lists(self._globals)
        )

    def _changed_data(self) -> Iterator[str]:
        data = self._data or {}
        for name, tensor in _tensors(self._globals):
            if name in data and data[name][0] != _version(tensor):
                size = _size(tensor)
                # Shuffling changes the sum by its rounding.
                self._changes[name] += not math.isclose(size, data[name][1], rel_tol=1e-3)
                data[name] = _version(tensor), size
                if self._changes[name] >= CHANGES:
                    yield name


def _is_computed(number: Any) -> bool:
    """Not a constant in the code, such as the 0.5 that stands for a failure."""
    if not (isinstance(number, float) or getattr(number, "shape", None) == ()):
        return False
    value = float(number.item() if hasattr(number, "item") else number)
    return math.isfinite(value) and not value.is_integer() and float(f"{value:.2g}") != value


def _stoppers_bests(variables: Mapping[str, Any]) -> Iterator[tuple[str, object]]:
    """Of early stopping and plateau schedules, which are known by their `patience`."""
    for name, value in list(variables.items()):
        state = getattr(value, "__dict__", {}) if type(value).__dictoffset__ else {}
        if "patience" in state and not isinstance(value, ModuleType):
            bests = (held for key, held in state.items() if key.lstrip("_").startswith("best"))
            yield name, next(filter(_is_computed, bests), None)


def _score_lists(variables: Mapping[str, Any]) -> Iterator[tuple[str, list[float]]]:
    for name, value in list(variables.items()):
        is_short = type(value) is list and 0 < len(value) < FEW_VALUES
        if is_short and all(isinstance(item, float) for item in value):
            yield name, value


def _tensors(variables: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Global arrays of numpy's are read-only."""
    torch = sys.modules.get("torch")
    for name, value in list(variables.items()):
        if torch and type(value) is torch.Tensor and value.layout == torch.strided:
            is_data = value.dtype in (torch.float32, torch.float64) and not value.requires_grad
            if (
                is_data
                and value.numel() >= FEW_VALUES
                and not (value.is_inference() or value.is_meta)
            ):
                yield name, value


def _version(tensor: Any) -> tuple[int, int]:
    return id(tensor), tensor._version


def _size(tensor: Any) -> float:
    return float(sys.modules["torch"].linalg.vector_norm(tensor, 1))
