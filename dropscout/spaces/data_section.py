"""The `[data]` table of a study file."""

import re
from collections.abc import Callable
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator, model_validator

from dropscout.errors import unknown_name

SOURCES = ("train", "hub", "factory", "synthetic")
SPLITS = ("train", "validation", "test")
FILE_KEYS = (*SPLITS, "embeddings")
PAIR_ROLES = ("premise", "hypothesis", "label")
ROLES = (*PAIR_ROLES, "text")
HUB_SCHEME = "hf://"
MAX_CLASSES = 1000
MAX_FOLDS = 20
MAX_SYNTHETIC_PAIRS = 1_000_000

# Each key that only some sources use, with those sources.
USED_WITH = {
    "validation": ("train", "hub"),
    "test": ("train", "hub"),
    "columns": ("train", "hub"),
    "labels": ("train", "hub"),
    "embeddings": ("train", "hub", "synthetic"),
    "synthetic_vectors": ("synthetic",),
    "collate": ("factory",),
    "folds": ("factory",),
    "config": ("hub",),
    "splits": ("hub",),
}


def is_url(location: str) -> bool:
    return location.lower().startswith(("http://", "https://")) or location.startswith(HUB_SCHEME)


class DataSection(BaseModel):
    """Paths are absolute by the time that a study has been loaded."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    train: str | None = None
    """Like every file, a path or a URL. `archive.zip#member` names one file in a zip."""
    validation: str | None = None
    test: str | None = None
    hub: str | None = None
    """A dataset's name on the Hugging Face hub, or a local dataset folder."""
    config: str | None = None
    splits: dict[str, str] = {}
    """The hub dataset's names for our splits, where they differ."""
    factory: str | Callable[..., Any] | None = None
    collate: str | Callable[..., Any] | None = None
    """Makes a batch from a list of the factory's items."""
    folds: int | None = Field(None, strict=True, ge=2, le=MAX_FOLDS)
    """Cross-validate on the factory's training split."""
    synthetic: int | None = Field(None, strict=True, ge=30, le=MAX_SYNTHETIC_PAIRS)
    """Generate this many training pairs."""
    synthetic_vectors: bool = False
    """Generate word vectors for them too, unless `embeddings` names some."""
    embeddings: str | None = None
    columns: dict[str, str | int] = {}
    """Names, or positions from 0."""
    labels: list[Annotated[str, Field(coerce_numbers_to_str=True)]] = Field(
        [], max_length=MAX_CLASSES
    )
    """Class names in the order of their integers."""

    @field_validator(*FILE_KEYS, "hub", mode="before")
    @classmethod
    def _is_a_location(cls, written: object, info: ValidationInfo) -> object:
        if written is False or written == "":
            raise ValueError(f"to do without it, remove the key, or --set data.{info.field_name}=")
        if isinstance(written, str):
            if re.search(r"[\x00-\x1f]", written):
                raise ValueError(
                    f"{written!r} has a control character; put a Windows path in 'single quotes'"
                )
            if "://" in written and not is_url(written):
                raise ValueError(f"{written!r} is neither a path nor an HTTP(S) or hf:// URL")
        return written

    @field_validator("splits")
    @classmethod
    def _names_our_splits(cls, splits: dict[str, str]) -> dict[str, str]:
        for split in splits:
            if split not in SPLITS:
                raise ValueError(unknown_name("split", split, SPLITS))
        if len(set(splits.values())) < len(splits):
            raise ValueError("one split cannot serve twice")
        return splits

    @field_validator("columns")
    @classmethod
    def _names_distinct_columns(cls, columns: dict[str, str | int]) -> dict[str, str | int]:
        for role, column in columns.items():
            if role not in ROLES:
                raise ValueError(unknown_name("key", role, ROLES))
            if isinstance(column, int) and not 0 <= column < 10_000:
                raise ValueError(f"{role} is {column}, but positions run from 0 to 9,999")
        if "text" in columns and columns.keys() & {"premise", "hypothesis"}:
            raise ValueError("give text for single sentences, or premise and hypothesis for pairs")
        if len(set(columns.values())) < len(columns):
            raise ValueError("one column cannot serve twice")
        if len({type(column) for column in columns.values()}) > 1:
            raise ValueError("give every column by name, or every column by position")
        return columns

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        given = [key for key in SOURCES if getattr(self, key) is not None]
        if len(given) != 1:
            raise ValueError(f"give exactly one of {', '.join(SOURCES)}; found {given or 'none'}")
        for key, sources in USED_WITH.items():
            if getattr(self, key) and given[0] not in sources:
                raise ValueError(f"{key} goes with {' or '.join(sources)}, not with {given[0]}")
        return self
