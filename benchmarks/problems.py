"""Search problems whose best configuration is known, for `regret.py`."""

import functools
import itertools
import math
import random
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd

from dropscout.spaces.configuration import Params

Rates = Mapping[str, float]


class Problem(Protocol):
    sites: list[str]
    space: dict[str, Any]
    dropout: dict[str, Any]
    maximize: bool

    def train(self, rates: Rates, params: Params, seed: int) -> float: ...

    def regret(self, rates: Rates, params: Params) -> float: ...


class Table:
    """An FCNet table. Regret is the pick's mean loss over the table's best, minus 1."""

    maximize = False

    def __init__(self, path: Path) -> None:
        frame = pd.read_csv(path)
        self.sites = [name.removeprefix("dropout.") for name in frame if "dropout." in name]
        columns = [f"dropout.{site}" for site in self.sites]
        keys = [name for name in frame if name not in (*columns, "repeat", "loss")]
        self.space = {key: sorted(frame[key].unique().tolist()) for key in keys}
        self.dropout = {"rates": sorted(frame[columns[0]].unique().tolist())[1:], "per_site": True}
        self._levels = [[0.0, *self.dropout["rates"]]] * len(columns) + list(self.space.values())
        losses = frame.sort_values([*columns, *keys, "repeat"])["loss"].to_numpy()
        self._losses = losses.reshape(*map(len, self._levels), -1)

    def train(self, rates: Rates, params: Params, seed: int) -> float:
        repeats = self._repeats(rates, params)
        return float(repeats[seed % len(repeats)])

    def regret(self, rates: Rates, params: Params) -> float:
        return float(self._repeats(rates, params).mean() / self._losses.mean(axis=-1).min() - 1)

    def _repeats(self, rates: Rates, params: Params) -> Any:
        values = [rates.get(site, 0.0) for site in self.sites] + [params[k] for k in self.space]
        return self._losses[tuple(map(list.index, self._levels, values))]


class TableWithoutSites(Table):
    """The same table, with its rates as ordinary settings."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._keys = [*self.sites, *self.space]
        self.space = dict(zip(self._keys, self._levels, strict=True))
        self.sites, self.dropout = [], {}

    def _repeats(self, rates: Rates, params: Params) -> Any:
        return self._losses[tuple(map(list.index, self._levels, map(params.get, self._keys)))]


class Surface:
    """A made-up accuracy, different for each seed. Regret is in points of accuracy.

    Dropout and L2 close an overfitting gap that grows with the model, each site does its own harm,
    the best learning rate depends on the batch size, and a far higher one diverges.
    """

    maximize = True
    NOISE = 0.008
    RATES = (0.1, 0.2, 0.3, 0.4, 0.5)

    def __init__(self, sites: int, per_site: bool, seed: int) -> None:
        rng = np.random.default_rng([sites, seed])
        self.sites = [f"site{index}" for index in range(sites)]
        self.dropout = {"rates": list(self.RATES), "per_site": per_site}
        self.space = {
            "learning_rate": {"low": 1e-4, "high": 3e-2, "log": True},
            "l2": [1e-6, 1e-5, 1e-4],
            "batch_size": [32, 64, 128],
            "hidden_size": [50, 100, 200],
        }
        self._help = rng.lognormal(0, 1, sites) * 5 / sites
        self._harm = rng.lognormal(0, 1, sites) * 0.5 / sites
        self._gap = rng.uniform(0.02, 0.08)
        self._best_rate = 10 ** rng.uniform(-3.5, -2.5)

    def train(self, rates: Rates, params: Params, seed: int) -> float:
        noise = random.Random(f"{self._vector(rates)}{sorted(params.items())}{seed}")
        return self._accuracy(self._vector(rates), params) + noise.gauss(0, self.NOISE)

    def regret(self, rates: Rates, params: Params) -> float:
        return 100 * (self._best - self._accuracy(self._vector(rates), params))

    def _vector(self, rates: Rates) -> list[float]:
        return [float(rates.get(site, 0)) for site in self.sites]

    def _accuracy(self, rates: list[float], params: Params) -> float:
        size, batch = math.log2(params["hidden_size"] / 50), params["batch_size"] / 64
        mistuned = math.log10(params["learning_rate"] / (self._best_rate * batch**0.5))
        if mistuned > 1.2:
            return 1 / 3
        l2, p = params["l2"] * 1e4, np.array(rates)
        overfit = self._gap * (1 + 0.4 * size) * math.exp(-self._help @ (p / (1 - p)) - 0.4 * l2)
        underfit = self._harm @ p**2 / (1 + 0.3 * size) + 0.006 * l2
        return float(0.7 + 0.012 * size - overfit - underfit - 0.05 * mistuned**2 - 0.002 * batch)

    @functools.cached_property
    def _best(self) -> float:
        """By coordinate ascent over the sites, at the best learning and batch size."""
        levels = [self.RATES] if self.dropout["per_site"] else [(rate,) for rate in self.RATES]
        best = 0.0
        for l2, size, rates in itertools.product(
            self.space["l2"], self.space["hidden_size"], levels
        ):
            params = {"l2": l2, "hidden_size": size, "batch_size": 32}
            params["learning_rate"] = self._best_rate * 0.5**0.5
            vector = [0.0] * len(self.sites)
            for site in list(np.argsort(self._harm / self._help)) * 4:
                moves = ([*vector[:site], rate, *vector[site + 1 :]] for rate in (0.0, *rates))
                vector = max(moves, key=functools.partial(self._accuracy, params=params))
            best = max(best, self._accuracy(vector, params))
        return best


SURFACES = {"5-sites": (5, False), "5-sites-own-rates": (5, True), "30-sites": (30, False)}
TABLES = {"protein": "fcnet_protein_structure.csv.gz", "naval": "fcnet_naval_propulsion.csv.gz"}
NO_SITES = "-no-sites"
_table, _without_sites = functools.cache(Table), functools.cache(TableWithoutSites)


def load_problem(name: str, data: Path, seed: int) -> Problem:
    """`name` is a surface, a table in `data`, or the path of another table like them."""
    if name in SURFACES:
        return Surface(*SURFACES[name], seed)
    if name.endswith(NO_SITES):
        return _without_sites(data / "tables" / TABLES[name.removesuffix(NO_SITES)])
    return _table(data / "tables" / TABLES[name] if name in TABLES else Path(name))
