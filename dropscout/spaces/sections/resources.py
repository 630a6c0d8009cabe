"""The `[resources]` table."""

from typing import Annotated

from pydantic import AfterValidator, Field

from dropscout.spaces.sections.base import Amount, Count, CountOrZero, Section


def _share_or_count(gpus: float) -> float:
    if gpus > 1 and gpus != int(gpus):
        raise ValueError(f"expected a share of one GPU or a whole number of them, not {gpus:g}")
    return gpus


class ResourcesSection(Section):
    """None: found from the machine or the cluster."""

    cpus: Count | None = None
    gpus: CountOrZero | None = None
    gpus_per_trial: Annotated[Amount, AfterValidator(_share_or_count)] | None = None
    pack_size: Annotated[Count, Field(le=1024)] | None = None
    checkpoint_seconds: Annotated[Amount, Field(gt=0)] = 30.0

    @property
    def allows_gpus(self) -> bool:
        return 0 not in (self.gpus, self.gpus_per_trial)
