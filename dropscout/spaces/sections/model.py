"""The `[model]` table."""

import re
from collections.abc import Callable
from typing import Any, Literal, Self

from pydantic import (
    field_validator,
    model_validator,
)

from dropscout.errors import unknown_name
from dropscout.spaces.built_in import BUILT_IN
from dropscout.spaces.sections.base import Section

HUGGING_FACE_PREFIX = "hf:"


class ModelSection(Section):
    name: str | None = None
    factory: str | Callable[..., Any] | None = None
    objective: str | Callable[..., Any] | None = None
    metric: str | None = None
    """What reports call an objective's return value."""
    select: Literal["last", "best"] | None = None
    """The point of its curve that scores a loop which returns nothing."""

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
        if self.select and not self.objective:
            raise ValueError("select is for an objective; this model is scored at its best")
        return self
