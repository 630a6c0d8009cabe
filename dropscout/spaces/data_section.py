"""The `[data]` table of a study file."""

from collections.abc import Callable
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, model_validator

SOURCES = ("train", "hub", "factory", "synthetic")
SPLITS = ("train", "validation", "test")
FILE_KEYS = (*SPLITS, "embeddings")


class DataSection(BaseModel):
    """Paths are absolute by the time that a study has been loaded."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    train: str | None = None
    validation: str | None = None
    test: str | None = None
    hub: str | None = None
    """A dataset's name on the Hugging Face hub, or a local dataset folder."""
    config: str | None = None
    splits: dict[Literal["train", "validation", "test"], str] = {}
    """The hub dataset's names for our splits, where they differ."""
    factory: str | Callable[..., Any] | None = None
    synthetic: int | None = None
    """Generate this many training pairs."""
    embeddings: str | None = None
    columns: dict[Literal["premise", "hypothesis", "label"], str | int] = {}
    labels: list[str] = []
    """Class names in the order of their integers."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        given = [key for key in SOURCES if getattr(self, key) is not None]
        if len(given) != 1:
            raise ValueError(f"give exactly one of {', '.join(SOURCES)}; found {given or 'none'}")
        return self
