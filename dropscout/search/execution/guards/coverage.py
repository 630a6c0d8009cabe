"""Whether trainings span enough of the space to show that something never acts.

Much acts under some settings only. Few trainings share a seed, though, so a guard that waited for
every value of every key would stay silent.
"""

import re
from collections.abc import Iterable, Sequence

from dropscout.spaces.configuration import Configuration
from dropscout.spaces.dimensions import Range
from dropscout.spaces.space import Space

RANGE_VALUES = 3
"""How many values of a range stand for all of it."""
_AMOUNTS = re.compile(
    r"(batch|hidden|embed|embedding|kernel)(_?size)?$|width|dim$|d_model|units|channels|heads|"
    r"weight_decay|^wd$|^l2$|smoothing|activation",
    re.IGNORECASE,
)
_OPTIMIZATION = re.compile(r"optim|sched|momentum|warm|clip|epochs|loss|init", re.IGNORECASE)


def cover(space: Space, configurations: Sequence[Configuration], keys: Iterable[str]) -> bool:
    """Whether they hold every value of each of `keys`."""
    for key in keys:
        values = space.params[key]
        needed = RANGE_VALUES if isinstance(values, Range) else len(values)
        if len({repr(each.params[key]) for each in configurations if key in each.params}) < needed:
            return False
    return True


def switches_of_settings(space: Space) -> list[str]:
    """The keys that may switch another off, as an optimizer does its momentum."""
    return [key for key in space.varied_keys() if not _is_amount(space, key)]


def switches_of_sites(space: Space) -> list[str]:
    """The keys that may take a site out of the model, as its number of layers does."""
    return [key for key in switches_of_settings(space) if not _OPTIMIZATION.search(key)]


def _is_amount(space: Space, key: str) -> bool:
    values = space.params[key]
    if isinstance(values, Range):
        values = (values.low, values.high, *values.control)
    if _AMOUNTS.search(key):
        return all(isinstance(value, int | float | str) for value in values)
    return all(isinstance(value, float) and value > 0 for value in values)
