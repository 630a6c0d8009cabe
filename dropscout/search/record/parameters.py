"""Configurations and outcomes as JSON, and as parameters that Optuna's dashboard can read."""

import base64
import math
import zlib
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from dropscout.spaces.configuration import Configuration, Params, Scalar
from dropscout.spaces.dimensions import Range, ends
from dropscout.spaces.space import Space
from dropscout.training.protocol import Evaluation, Outcome

Json = dict[str, Any]
Scales = dict[str, list[Json]]
"""By key, each scale that it has had."""

OFF = "off"


def encode_configuration(configuration: Configuration) -> Json:
    return {key: dict(getattr(configuration, key)) for key in ("dropout", "params", "kinds")}


def decode_configuration(stored: Json, defaults: Params) -> Configuration:
    """`defaults` stand in for settings that did not exist when it was stored."""
    return Configuration(stored["dropout"], {**defaults, **stored["params"]}, stored["kinds"])


def encode_outcome(outcome: Outcome) -> Json:
    return {
        "seconds": outcome.seconds,
        "best_step": outcome.best_step,
        "scores": {split: _finite(score) for split, score in outcome.scores.items()},
        "curve": [{k: _finite(v) for k, v in asdict(point).items()} for point in outcome.curve],
        "examples": {split: _encode_scores(scores) for split, scores in outcome.examples.items()},
        "error": outcome.error,
        "as_run": dict(outcome.as_run),
    }


def decode_curve(outcome: Json) -> tuple[Evaluation, ...]:
    return tuple(
        Evaluation(**point | ({"validation": math.nan} if point["validation"] is None else {}))
        for point in outcome["curve"]
    )


def decode_scores(encoded: Json) -> NDArray[Any]:
    content = zlib.decompress(base64.b64decode(encoded["data"]))
    if encoded["type"] == "bits":
        return np.unpackbits(np.frombuffer(content, np.uint8), count=encoded["count"]).view(bool)
    return np.frombuffer(content, "<f4")


def _encode_scores(scores: NDArray[Any]) -> Json:
    bits = scores.dtype == bool
    content = np.packbits(scores) if bits else scores.astype("<f4")
    data = base64.b64encode(zlib.compress(content.tobytes())).decode()
    return {"type": "bits" if bits else "float32", "count": len(scores), "data": data}


def _finite(number: float | None) -> float | None:
    return number if number is not None and math.isfinite(number) else None


class Parameters:
    """Names and distributions under which a space's configurations are stored.

    Optuna lets a parameter's bounds change, but not its type, scale or choices. A key for which
    one of those changes therefore goes on under a new name: `optimizer`, then `optimizer (2)`.
    """

    def __init__(self, space: Space, earlier: Scales) -> None:
        self.scales = {key: list(scales) for key, scales in earlier.items()}
        self._sites = space.dropout.used_sites()
        self._keys: dict[str, tuple[str, BaseDistribution]] = {}
        for site in self._sites:
            self._add(f"dropout.{site}", FloatDistribution(0.0, 1.0))
            if len(kinds := space.dropout.kinds[site]) > 1:
                self._add(f"kind.{site}", CategoricalDistribution((OFF, *kinds)))
        for key, dimension in space.params.items():
            values = ends(dimension)
            numbers = [v for v in values if not isinstance(v, bool | str)]
            if len(numbers) < len(values):
                self._add(key, CategoricalDistribution(values))
                continue
            low, high = min(numbers), max(numbers)
            log = dimension.log if isinstance(dimension, Range) else 0 < low <= high / 10
            if all(isinstance(number, int) for number in numbers):
                self._add(key, IntDistribution(int(low), int(high), log=log))
            else:
                self._add(key, FloatDistribution(low, high, log=log))
        self._space = space

    def distributions(self) -> dict[str, BaseDistribution]:
        return dict(self._keys.values())

    def values(self, configuration: Configuration) -> Mapping[str, Scalar]:
        values = self._space.declared(configuration)
        for site in self._sites:
            values[f"dropout.{site}"] = configuration.dropout.get(site, 0.0)
            listed = configuration.kind(site) in self._space.dropout.kinds[site]
            active = site in configuration.dropout and listed
            values[f"kind.{site}"] = configuration.kind(site) if active else OFF
        return {name: values[key] for key, (name, _) in self._keys.items()}

    def _add(self, key: str, distribution: BaseDistribution) -> None:
        scale = {
            "type": type(distribution).__name__,
            "log": getattr(distribution, "log", False),
            "choices": list(getattr(distribution, "choices", ())),
        }
        scales = self.scales.setdefault(key, [])
        if scale not in scales:
            scales.append(scale)
        version = scales.index(scale) + 1
        self._keys[key] = (key if version == 1 else f"{key} ({version})", distribution)
