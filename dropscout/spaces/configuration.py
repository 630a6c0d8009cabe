"""A placement, and a configuration: everything that defines a training except its seed."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any, Literal

from dropscout.errors import InputError

Scalar = bool | int | float | str
Params = Mapping[str, Any]
Sites = tuple[str, ...]
Others = Literal["keep", "off"]
"""What becomes of a model's own dropout at the sites that are not named."""

STANDARD, PATH, WEIGHT, ALPHA = "standard", "path", "weight", "alpha"
KINDS = (STANDARD, "locked", "channel", "word", PATH, WEIGHT, ALPHA)
RATE_RULE = "a rate is the probability of dropping, in [0, 1)"


def is_rate(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) < 1


def check_rate(where: str, value: object) -> None:
    if not is_rate(value):
        shown = f"{value:g}" if isinstance(value, float) else repr(value)
        raise InputError(f"{where}: {RATE_RULE}; not {shown}")


@dataclass(frozen=True)
class Placement:
    """Where a model has dropout. Sites at rate 0 are left out on creation."""

    dropout: Mapping[str, float]
    """Site -> probability of dropping, for active sites only."""
    kinds: Mapping[str, str] = field(default_factory=dict)
    """Site -> kind of dropout, for active sites whose kind is not the standard one.

    It includes any change of the rate with depth, as in `path rising`.
    """

    def __post_init__(self) -> None:
        active = {site: float(rate) for site, rate in self.dropout.items() if rate > 0}
        kinds = {s: kind for s, kind in self.kinds.items() if s in active and kind != STANDARD}
        object.__setattr__(self, "dropout", active)
        object.__setattr__(self, "kinds", kinds)

    def __hash__(self) -> int:
        return hash((frozenset(self.dropout.items()), frozenset(self.kinds.items())))

    def kind(self, site: str) -> str:
        return self.kinds.get(site, STANDARD)

    def with_params(self, params: Params) -> "Configuration":
        return Configuration(self.dropout, params, self.kinds)


NO_DROPOUT = Placement({})


@dataclass(frozen=True, eq=False)
class Configuration:
    """A placement with its settings. Configurations that train the same are equal."""

    dropout: Mapping[str, float]
    params: Params
    """Every effective setting, defaults included."""
    kinds: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "dropout", self.placement.dropout)
        object.__setattr__(self, "kinds", self.placement.kinds)

    @cached_property
    def placement(self) -> Placement:
        return Placement(self.dropout, self.kinds)

    @cached_property
    def key(self) -> str:
        # 0 and 0.0 are one setting.
        params = {
            name: int(value) if isinstance(value, float) and value.is_integer() else value
            for name, value in self.params.items()
        }
        return json.dumps([self.dropout, params, self.kinds], sort_keys=True)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Configuration) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def kind(self, site: str) -> str:
        return self.placement.kind(site)
