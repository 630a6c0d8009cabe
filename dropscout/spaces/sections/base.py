"""What the tables of a study file have in common."""

import re
from typing import Annotated

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
)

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
