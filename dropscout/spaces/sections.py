"""The tables of a study file, other than `[data]`."""

import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    InstanceOf,
    field_validator,
    model_validator,
)

from dropscout.errors import unknown_name
from dropscout.spaces.built_in import BUILT_IN
from dropscout.spaces.catalogue import Site
from dropscout.spaces.configuration import Others
from dropscout.spaces.dimensions import MOST_VALUES
from dropscout.spaces.guards import GUARDS

HUGGING_FACE_PREFIX = "hf:"
SAMPLERS = ("auto", "grid", "tpe", "gp", "random", "qmc")
PRUNERS = ("safe", "none", "median", "halving")
DEFAULT_BUDGET = 120
MOST_TRAININGS = 100_000
MOST_EPOCHS = 100_000

Design = Literal["single_sites", "leave_one_out", "factorial"]
Count = Annotated[int, Field(ge=1, strict=True)]
CountOrZero = Annotated[int, Field(ge=0, strict=True)]
Amount = Annotated[float, Field(ge=0, strict=True)]


def _in_seconds(written: object) -> object:
    if not isinstance(written, str):
        return written
    part = r"\s*(\d+(?:\.\d+)?)\s*([dhms])\s*"
    if not re.fullmatch(f"(?:{part})+", written.lower()):
        raise ValueError(f'expected a duration such as "90s" or "1h30m", not {written!r}')
    unit = {"d": 86_400, "h": 3600, "m": 60, "s": 1}
    return sum(float(count) * unit[name] for count, name in re.findall(part, written.lower()))


Seconds = Annotated[Amount, Field(gt=0), BeforeValidator(_in_seconds)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class ModelSection(Section):
    name: str | None = None
    factory: str | Callable[..., Any] | None = None
    objective: str | Callable[..., Any] | None = None
    metric: str | None = None
    """What reports call an objective's return value."""

    @field_validator("name")
    @classmethod
    def _is_known(cls, name: str | None) -> str | None:
        if name not in (None, *BUILT_IN) and not re.match(f"{HUGGING_FACE_PREFIX}.", name or ""):
            raise ValueError(unknown_name("model", name, [*BUILT_IN, "hf:MODEL"]))
        return name

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if sum(source is not None for source in (self.name, self.factory, self.objective)) != 1:
            raise ValueError("give exactly one of name, factory, objective")
        if self.metric and not self.objective:
            raise ValueError("metric names an objective's result; this model has its own metric")
        return self


class TrainingSection(Section):
    epochs: Annotated[Count, Field(le=MOST_EPOCHS)] | None = None
    patience: CountOrZero = 0
    timeout: Seconds | None = None
    """For one training."""


class DropoutSection(Section):
    sites: list[InstanceOf[Site] | str] | None = None
    placements: Annotated[list[Any], Field(max_length=MOST_VALUES)] | None = None
    """Each a list of sites, or a table that fixes each site's rate."""
    design: list[Design] = []
    rates: Any = [0.1, 0.2, 0.3, 0.4, 0.5]
    per_site: bool = False
    kinds: Any = None
    """A list for all sites, or a table of lists by site."""
    others: Others = "keep"

    @field_validator("design", "sites", mode="before")
    @classmethod
    def _one_is_a_list(cls, written: object) -> object:
        return [written] if isinstance(written, str) else written

    @model_validator(mode="after")
    def _placements_come_from_one_key(self) -> Self:
        if self.placements is not None and self.design:
            raise ValueError("give placements or design, not both")
        return self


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


class ResourcesSection(Section):
    """None: found from the machine or the cluster."""

    cpus: Count | None = None
    gpus: CountOrZero | None = None
    gpus_per_trial: Annotated[Amount, Field(le=1)] | None = None
    pack_size: Annotated[Count, Field(le=1024)] | None = None
    checkpoint_seconds: Annotated[Amount, Field(gt=0)] = 30.0
