"""The `[training]` table."""

from typing import Annotated, Literal

from pydantic import (
    Field,
)

from dropscout.spaces.sections.base import Count, CountOrZero, Seconds, Section

MOST_EPOCHS = 100_000


class TrainingSection(Section):
    epochs: Annotated[Count, Field(le=MOST_EPOCHS)] | None = None
    patience: CountOrZero = 0
    timeout: Seconds | None = None
    """For one training."""
    precision: Literal["float32", "tf32", "bfloat16"] = "float32"
