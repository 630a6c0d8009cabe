"""The `[search]` table."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    field_validator,
    model_validator,
)

from dropscout.errors import unknown_name
from dropscout.spaces.guards import GUARDS
from dropscout.spaces.sections.base import Amount, Count, CountOrZero, Seconds, Section

SAMPLERS = ("auto", "grid", "tpe", "gp", "random", "qmc")
PRUNERS = ("safe", "none", "median", "halving")
DEFAULT_BUDGET = 120
MOST_TRAININGS = 100_000


class SearchSection(Section):
    sampler: Any = "auto"
    """A name, or from Python any Optuna sampler."""
    budget: Annotated[int, Field(ge=1, le=MOST_TRAININGS, strict=True)] | None = None
    time: Seconds | None = None
    """Over all runs of the study."""
    seeds: Annotated[Count, Field(le=1000)] = 1
    confirm_seeds: Annotated[CountOrZero, Field(le=1000)] = 5
    seed: Annotated[CountOrZero, Field(lt=2**31 - 10**7)] = 0
    direction: Literal["maximize", "minimize"] | None = None
    baseline: bool = True
    """Train without dropout too, whether or not the placements list that."""
    baseline_first: bool = False
    pruner: Any = "safe"
    """A name, or from Python any Optuna pruner."""
    margin: Amount | None = None
    allow: list[str] = []
    """The guards to pass over."""

    @property
    def repeats(self) -> bool:
        """Whether any configuration trains on more than one seed."""
        return self.confirm_seeds > 0 or self.seeds > 1

    @field_validator("allow", mode="before")
    @classmethod
    def _are_guards(cls, written: object) -> object:
        names = [written] if isinstance(written, str) else written
        for name in names if isinstance(names, list | tuple) else ():
            if name not in GUARDS:
                raise ValueError(unknown_name("guard", name, GUARDS))
        return names

    @field_validator("sampler")
    @classmethod
    def _is_a_sampler(cls, sampler: object) -> object:
        if sampler not in SAMPLERS and not hasattr(sampler, "sample_relative"):
            raise ValueError(unknown_name("sampler", sampler, SAMPLERS))
        return sampler

    @field_validator("pruner")
    @classmethod
    def _is_a_pruner(cls, pruner: object) -> object:
        if pruner not in PRUNERS and not hasattr(pruner, "prune"):
            raise ValueError(unknown_name("pruner", pruner, PRUNERS))
        return pruner

    @model_validator(mode="after")
    def _can_compare(self) -> Self:
        if self.confirm_seeds == 1:
            raise ValueError("one confirmation seed gives no interval; use 0, or 2 or more")
        if not self.baseline and (self.confirm_seeds or self.baseline_first):
            raise ValueError("baseline = false needs confirm_seeds = 0 and no baseline_first")
        return self
