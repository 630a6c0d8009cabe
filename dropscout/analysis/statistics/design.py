"""Which configurations a table holds, and which of them are alike in all but a few columns."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dropscout.analysis.statistics.critical import Floats
from dropscout.analysis.statistics.seed_noise import Integers, Mask
from dropscout.analysis.table import TrialTable
from dropscout.spaces.columns import KIND_PREFIX, RATE_PREFIX, SITE_PREFIXES
from dropscout.spaces.configuration import STANDARD, Configuration, Sites

_MOST_CATEGORIES = 20


@dataclass(frozen=True)
class Design:
    """A row per training or per configuration, in the columns that define a configuration."""

    sites: tuple[str, ...]
    params: tuple[str, ...]
    codes: Mapping[str, Integers]
    """Column -> each row's index into `values`."""
    values: Mapping[str, NDArray[Any]]

    @classmethod
    def of(cls, table: TrialTable) -> "Design":
        frame, columns = table.frame, {}
        for site in table.sites:
            rates = np.nan_to_num(frame[RATE_PREFIX + site].to_numpy(float, na_value=np.nan))
            columns[RATE_PREFIX + site] = rates
            if KIND_PREFIX + site in frame:
                kinds = frame[KIND_PREFIX + site].to_numpy(object, na_value="")
                columns[KIND_PREFIX + site] = np.where((rates > 0) & (kinds != ""), kinds, STANDARD)
        columns |= {name: frame[name].to_numpy() for name in table.params}
        codes, values = {}, {}
        for name, column in columns.items():
            codes[name], values[name] = pd.factorize(column, use_na_sentinel=False)
        return cls(table.sites, table.params, codes, values)

    def __len__(self) -> int:
        return len(self.codes[RATE_PREFIX + self.sites[0]])

    def take(self, rows: Integers | Mask) -> "Design":
        codes = {name: code[rows] for name, code in self.codes.items()}
        return Design(self.sites, self.params, codes, self.values)

    def column(self, name: str) -> NDArray[Any]:
        return self.values[name][self.codes[name]]

    def numbers(self, name: str) -> Floats | None:
        """The column, if all of it is numbers."""
        if self.values[name].dtype == bool:
            return None
        values = np.asarray(pd.to_numeric(self.values[name], errors="coerce"), dtype=float)
        column = values[self.codes[name]]
        return None if np.isnan(column).any() else column

    def varies(self, name: str) -> bool:
        return bool(np.ptp(self.codes[name]))

    @cached_property
    def rates(self) -> Floats:
        """Rows by sites."""
        return np.column_stack([self.column(RATE_PREFIX + site) for site in self.sites])

    @cached_property
    def active(self) -> Mask:
        return self.rates > 0

    @cached_property
    def size(self) -> Integers:
        """The number of active sites."""
        return np.asarray(self.active.sum(axis=1))

    @cached_property
    def shared_rate(self) -> Floats:
        """The rate of all active sites; NaN where they differ."""
        rate = self.rates.max(axis=1)
        return np.where(((self.rates == rate[:, None]) | ~self.active).all(axis=1), rate, np.nan)

    @cached_property
    def site_sets(self) -> Integers:
        """A number for each set of active sites."""
        packed = np.packbits(self.active, axis=1)
        return np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_inverse=True)[1]

    @cached_property
    def used_sites(self) -> Sites:
        return tuple(site for site in self.sites if self.on(site).any())

    def one_site(self) -> Mask:
        return np.asarray(self.size == 1)

    def several_sites(self) -> Mask:
        return np.asarray(self.size > 1)

    def on(self, site: str) -> Mask:
        return self.active[:, self.sites.index(site)]

    def placed(self, sites: Collection[str]) -> Mask:
        """The rows with dropout at exactly these sites."""
        wanted = [site in sites for site in self.sites]
        return np.asarray((self.active == wanted).all(axis=1))

    def sites_of(self, row: int) -> Sites:
        return tuple(site for site, on in zip(self.sites, self.active[row], strict=True) if on)

    def site_columns(self, sites: Collection[str]) -> list[str]:
        return [prefix + site for site in sites for prefix in SITE_PREFIXES]

    def groups(self, apart_from: Collection[str] = ()) -> Integers:
        """A number for each combination of the other columns, in order of appearance."""
        key, combinations = np.zeros(len(self), dtype=np.intp), 1
        for name, code in self.codes.items():
            if name not in apart_from:
                if combinations * len(self.values[name]) >= 2**62:
                    key, combinations = pd.factorize(key)[0], len(self)
                key = key * len(self.values[name]) + code
                combinations *= len(self.values[name])
        return pd.factorize(key)[0]

    def covariates(self, apart_from: Collection[str] = ()) -> Floats:
        """Regressors for the other columns: a step and a slope per site, a parabola per number."""
        parts = [part for name, part in self._regressors.items() if name not in apart_from]
        return np.column_stack([np.empty((len(self), 0)), *parts])

    @cached_property
    def _regressors(self) -> dict[str, Floats]:
        regressors = {}
        for name in filter(self.varies, self.codes):
            numbers = self.numbers(name)
            if numbers is None:
                common = np.argsort(-np.bincount(self.codes[name]))[:_MOST_CATEGORIES]
                regressors[name] = (self.codes[name][:, None] == common).astype(float)
            elif name not in self.params:
                regressors[name] = np.column_stack([numbers > 0, numbers])
            else:
                scaled = np.log(numbers) if numbers.min() > 0 else numbers
                scaled = (scaled - scaled.mean()) / (scaled.std() or 1)
                regressors[name] = np.column_stack([scaled, scaled**2])
        return regressors

    def value(self, name: str, row: int) -> Any:
        """As a plain Python value; None where the table has none."""
        value = self.values[name][self.codes[name][row]]
        if pd.isna(value):
            return None
        return value.item() if isinstance(value, np.generic) else value

    def configuration(self, row: int) -> Configuration:
        kinded = [site for site in self.sites if KIND_PREFIX + site in self.codes]
        params = {name: self.value(name, row) for name in self.params}
        return Configuration(
            dict(zip(self.sites, self.rates[row].tolist(), strict=True)),
            {name: value for name, value in params.items() if value is not None},
            {site: self.value(KIND_PREFIX + site, row) for site in kinded},
        )
