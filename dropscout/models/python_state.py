"""What a step may change in Python, which neither `vmap` nor a CUDA graph would keep apart."""

import random
from collections.abc import Iterable

import numpy as np

from dropscout.models.sites.draws import generator_state


def host_generators() -> tuple[object, ...]:
    """The states of `random`, numpy and torch on the CPU."""
    _, key, *position = np.random.get_state()
    return random.getstate(), np.asarray(key).tobytes(), position, generator_state()


class Attributes:
    """What some objects hold now, also inside lists and dicts such as a module's buffers."""

    def __init__(self, owners: Iterable[object]) -> None:
        self._owners = [vars(owner) for owner in owners if hasattr(owner, "__dict__")]
        self._first = self._values()

    def changed(self) -> bool:
        now = self._values()
        return len(now) != len(self._first) or not all(map(_same, now, self._first))

    def _values(self) -> list[object]:
        found: list[object] = []
        for name, value in (item for owner in self._owners for item in owner.items()):
            if isinstance(value, dict | list):
                found += value.values() if isinstance(value, dict) else value
            elif name != "training":
                found.append(value)
        return found


def _same(now: object, before: object) -> bool:
    return now is before or (isinstance(now, int | float | str) and repr(now) == repr(before))
