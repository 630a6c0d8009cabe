"""A rate that changes with depth over a site's repeated blocks.

It is part of the site's kind, as in `rising` or `path rising`, so a search and its analysis treat
it as they treat any other kind.
"""

import math
import re
from collections.abc import Mapping, Sequence

from dropscout.spaces.configuration import STANDARD

CONSTANT, RISING, FALLING = "constant", "rising", "falling"
DEPTHS = (CONSTANT, RISING, FALLING)
DIGITS = 4
"""A block's rate is rounded, so that short pasted lines give the very rates that were trained."""


def with_depth(kind: str, depth: str) -> str:
    if depth == CONSTANT:
        return kind
    return depth if kind == STANDARD else f"{kind} {depth}"


def split_depth(written: str) -> tuple[str, str]:
    """The inverse of `with_depth`."""
    kind, _, depth = str(written).rpartition(" ")
    return (kind or STANDARD, depth) if depth in DEPTHS else (written, CONSTANT)


def block_rates(paths: Sequence[str], rate: float, depth: str) -> dict[str, float]:
    """By path, in the model's order. They run in equal steps between 0 and `rate`."""
    blocks = _block_numbers(paths)
    if depth == CONSTANT or not (last := max(blocks)):
        return dict.fromkeys(paths, rate)
    steps = blocks if depth == RISING else [last - block for block in blocks]
    return {
        path: rate if step == last else min(rate, round(rate * step / last, DIGITS))
        for path, step in zip(paths, steps, strict=True)
    }


def depth_of(rates: Mapping[str, float]) -> str | None:
    """How a model's own rates, by path, change with depth. None if it is in no way of ours."""
    for depth in DEPTHS:
        ours = block_rates(list(rates), max(rates.values()), depth)
        tolerance = 0 if depth == CONSTANT else 10**-DIGITS
        if all(math.isclose(ours[path], rates[path], abs_tol=tolerance) for path in rates):
            return depth
    return None


def _block_numbers(paths: Sequence[str]) -> list[int]:
    """`dropout1` and `dropout2` of one block share a number, unless there is no other block."""
    keys: Sequence[object] = [tuple(re.findall(r"\d+", path.rpartition(".")[0])) for path in paths]
    if len(set(keys)) == 1:
        keys = paths
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    return [numbers[key] for key in keys]
