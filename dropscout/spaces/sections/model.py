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
from dropscout.spaces.command import Command
from dropscout.spaces.sections.base import Count, Section

HUGGING_FACE_PREFIX = "hf:"
MODEL_SOURCES = ("name", "factory", "objective", "command")


class ModelSection(Section):
    name: str | None = None
    factory: str | Callable[..., Any] | None = None
    objective: str | Callable[..., Any] | None = None
    command: str | list[str] | None = None
    env: dict[str, str | bool | int | float] | None = None
    """Variables for the command, with the same places for values."""
    directory: str | None = None
    """Where the command runs; by default, the study file's folder."""
    metric: str | Callable[..., Any] | None = None
    """The name of the score. Our loop also takes a function of the outputs and the labels."""
    loss: str | Callable[..., Any] | None = None
    """A function of the outputs and the labels, in place of our loop's usual one."""
    lora: Count | dict[str, Any] | None = None
    """For an `hf:` model: the adapters' rank, or options of PEFT's `LoraConfig`."""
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
        if sum(getattr(self, source) is not None for source in MODEL_SOURCES) != 1:
            raise ValueError(f"give exactly one of {', '.join(MODEL_SOURCES)}")
        is_pretrained = (self.name or "").startswith(HUGGING_FACE_PREFIX)
        if not (self.factory or is_pretrained):
            if self.loss is not None:
                raise ValueError("loss is for a factory or an hf: model")
            if self.has_metric_function:
                raise ValueError("metric must be a name, except for a factory or an hf: model")
        if self.lora is not None and not is_pretrained:
            raise ValueError("lora is for an hf: model")
        if self.select and not self.has_own_loop:
            raise ValueError("select is for an objective or a command; ours keeps its best")
        if self.command_line is None and (self.env or self.directory):
            raise ValueError("env and directory are for a command")
        if self.command and not (self.metric_name or "").strip():
            raise ValueError("a command needs metric, the name of the score that it prints")
        return self

    @property
    def has_own_loop(self) -> bool:
        return self.objective is not None or self.command is not None

    @property
    def has_metric_function(self) -> bool:
        if isinstance(self.metric, str):
            return not self.has_own_loop and ":" in self.metric
        return self.metric is not None

    @property
    def metric_name(self) -> str | None:
        return self.metric if isinstance(self.metric, str) else None

    @property
    def lora_options(self) -> dict[str, Any] | None:
        return {"r": self.lora} if isinstance(self.lora, int) else self.lora

    @property
    def command_line(self) -> Command | None:
        return None if self.command is None else Command.of(self.command, self.env)
