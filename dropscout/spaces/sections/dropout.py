"""The `[dropout]` table."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    InstanceOf,
    field_validator,
    model_validator,
)

from dropscout.spaces.catalogue import Site
from dropscout.spaces.configuration import Others
from dropscout.spaces.dimensions import MOST_VALUES
from dropscout.spaces.sections.base import Section

Design = Literal["single_sites", "leave_one_out", "factorial"]


class DropoutSection(Section):
    sites: list[InstanceOf[Site] | str] | None = None
    placements: Annotated[list[Any], Field(max_length=MOST_VALUES)] | None = None
    """Each a list of sites, or a table that fixes each site's rate."""
    design: list[Design] = []
    rates: Any = [0.1, 0.2, 0.3, 0.4, 0.5]
    per_site: bool = False
    kinds: Any = None
    """A list for all sites, or a table of lists by site."""
    depth: Any = None
    """As `kinds`: how the rate changes over a site's repeated blocks."""
    labels: dict[str, str] = {}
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
