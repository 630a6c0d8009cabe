"""The `[resources]` table."""

from typing import Annotated

from pydantic import (
    Field,
)

from dropscout.spaces.sections.base import Amount, Count, CountOrZero, Section


class ResourcesSection(Section):
    """None: found from the machine or the cluster."""

    cpus: Count | None = None
    gpus: CountOrZero | None = None
    gpus_per_trial: Annotated[Amount, Field(le=1)] | None = None
    pack_size: Annotated[Count, Field(le=1024)] | None = None
    checkpoint_seconds: Annotated[Amount, Field(gt=0)] = 30.0
