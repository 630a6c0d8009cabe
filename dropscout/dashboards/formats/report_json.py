"""An analysis as JSON, for programs."""

import json
import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from dropscout.analysis.results import Analysis
from dropscout.dashboards.report import each_study
from dropscout.spaces.configuration import Configuration

FORMAT = 1


def report_json(analysis: Analysis) -> str:
    own = _fields(analysis)
    del own["tables"], own["units"], own["others"]
    if analysis.others:
        own["studies"] = [
            _head(study) | {"counts": study.counts, "recommendation": study.recommendation}
            for study in each_study(analysis)
        ]
    content = _plain({"format": FORMAT} | _head(analysis) | own)
    return json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False) + "\n"


def _head(analysis: Analysis) -> dict[str, Any]:
    table = analysis.table
    head = {"study": table.name, "metric": table.metric}
    return head | {"maximize": table.maximize, "notices": table.notices}


def _fields(result: Any) -> dict[str, Any]:
    """A configuration's `dropout`, `params` and `kinds` sit beside the fields of its holder."""
    found: dict[str, Any] = {}
    for field in fields(result):
        value = getattr(result, field.name)
        found |= _fields(value) if isinstance(value, Configuration) else {field.name: value}
    return found


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        value = _fields(value)
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, int | str | None) else str(value)
