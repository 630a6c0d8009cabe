"""Which configurations a table holds, and which of them are alike in all but a few columns."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dropscout.analysis.statistics.critical import Floats
from dropscout.analysis.statistics.seed_noise import Integers, Mask
from dropscout.analysis.statistics.widths import zero_means
from dropscout.analysis.table import TrialTable
from dropscout.spaces.columns import KIND_PREFIX, RATE_PREFIX, SITE_PREFIXES
from dropscout.spaces.configuration import STANDARD, Configuration, Sites
from dropscout.spaces.factors import Factor
from dropscout.spaces.values import cell, is_number

MOST_LEVELS = 10
_MOST_CATEGORIES = 20
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def numbered(column: NDArray[Any]) -> tuple[Integers, NDArray[Any]]:
    """Each entry's index among the distinct values, whose order is not that of the rows."""
    codes, values = pd.factorize(column, use_na_sentinel=False)
    order = np.argsort(list(map(str, values)) if values.dtype == object else values)
    return np.argsort(order)[codes], values[order]


def _off(column: str) -> float | str:
    return 0.0 if column.startswith(RATE_PREFIX) else STANDARD


@dataclass(frozen=True)
class Design:
    """A row per training or per configuration, in the columns that define a configuration."""

    sites: tuple[str, ...]
    params: tuple[str, ...]
    codes: Mapping[str, Integers]
    """Column -> each row's index into `values`."""
    values: Mapping[str, NDArray[Any]]
    """In order. A site's columns also hold the value for off, even if no row has it."""
    length: int
    zero_means: Mapping[str, float]
    """Setting -> the size that its value 0 stands for, where that is not 0."""
    structured: Mapping[str, Mapping[Any, Any]]
    """As in the table."""

    @classmethod
    def of(cls, table: TrialTable) -> Design:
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
            off = [] if name in table.params else [_off(name)]
            code, values[name] = numbered(np.append(column, off) if off else column)
            codes[name] = code[: len(frame)]
        return cls(
            table.sites,
            table.params,
            codes,
            values,
            len(frame),
            zero_means(table),
            table.structured,
        )

    @staticmethod
    def joined(designs: Sequence[Design]) -> Design:
        """The rows of several designs of one table."""
        first = designs[0]
        codes = {name: np.concatenate([d.codes[name] for d in designs]) for name in first.codes}
        return replace(first, codes=codes, length=sum(map(len, designs)))

    def __len__(self) -> int:
        return self.length

    def take(self, rows: Integers | Mask) -> Design:
        codes = {name: code[rows] for name, code in self.codes.items()}
        return replace(
            self, codes=codes, length=int(rows.sum() if rows.dtype == bool else len(rows))
        )

    def like(self, other: Design, row: int, columns: Collection[str]) -> Design:
        """These rows, with `columns` as they are in a row of `other`."""
        return self._with({name: other.codes[name][row] for name in columns if name in self.codes})

    def without(self, sites: Collection[str]) -> Design:
        """These rows, with dropout off at `sites`."""
        columns = (name for name in self.site_columns(sites) if name in self.codes)
        return self._with({name: self._code(name, _off(name)) for name in columns})

    def having(self, factor: Factor) -> Mask:
        """The rows in which the factor is not at its control."""
        if factor.is_dropout:
            return np.asarray(self.size > 0)
        return np.asarray(
            self.codes[factor.name]
            != self._code(factor.name, self._cell(factor.name, factor.control))
        )

    def lacking(self, factor: Factor) -> Design:
        """These rows, with the factor at its control, which the table must have."""
        if factor.is_dropout:
            return self.without(self.sites)
        return self._with(
            {factor.name: self._code(factor.name, self._cell(factor.name, factor.control))}
        )

    def columns_of(self, factor: Factor) -> list[str]:
        return self.site_columns(self.sites) if factor.is_dropout else [factor.name]

    def at_rate(self, rate: float) -> Design | None:
        """These rows, with every active site at `rate`. None if one of them never had it."""
        codes = dict(self.codes)
        for site in self.used_sites:
            name = RATE_PREFIX + site
            if (code := self._code(name, rate)) is None:
                return None
            codes[name] = np.where(self.on(site), code, codes[name])
        return replace(self, codes=codes)

    def holding(self, configurations: Sequence[Configuration]) -> Design | None:
        """A row for each. None if one has a site or a value that the table lacks."""
        rows = []
        for configuration in configurations:
            wanted: dict[str, Any] = dict.fromkeys(self.params)
            wanted |= {name: self._cell(name, v) for name, v in configuration.params.items()}
            for site in self.sites:
                wanted[RATE_PREFIX + site] = configuration.dropout.get(site, 0.0)
                wanted[KIND_PREFIX + site] = configuration.kind(site)
            row = {name: self._code(name, wanted[name]) for name in self.codes}
            if None in row.values() or not set(configuration.dropout) <= set(self.sites):
                return None
            rows.append(row)
        codes = {name: np.array([row[name] for row in rows], np.intp) for name in self.codes}
        return replace(self, codes=codes, length=len(rows))

    def _with(self, codes: Mapping[str, Any]) -> Design:
        constant = {name: np.full(len(self), code) for name, code in codes.items()}
        return replace(self, codes={**self.codes, **constant})

    def _cell(self, name: str, value: Any) -> Any:
        return cell(value) if name in self.structured else value

    def _code(self, name: str, value: Any) -> int | None:
        values = self.values[name]
        found = np.flatnonzero(pd.isna(values) if value is None else values == value)
        return int(found[0]) if len(found) else None

    @cached_property
    def key(self) -> NDArray[np.uint64]:
        return self.keys(self.codes)

    def keys(self, columns: Collection[str]) -> NDArray[np.uint64]:
        """A 64-bit hash of each row's `columns`, which holds across designs."""
        key = np.zeros(len(self), np.uint64)
        for name, code in self.codes.items():
            if name in columns:
                key = (key + code.astype(np.uint64)) * _HASH_MULTIPLIER
                key ^= key >> np.uint64(31)
        return key

    def column(self, name: str) -> NDArray[Any]:
        return np.asarray(self.values[name][self.codes[name]])

    def numbers(self, name: str) -> Floats | None:
        """The column, if all of it is numbers."""
        if self.values[name].dtype == bool:
            return None
        values = np.asarray(pd.to_numeric(self.values[name], errors="coerce"), dtype=float)
        column = values[self.codes[name]]
        return None if np.isnan(column).any() else column

    def magnitudes(self, name: str) -> Floats | None:
        """`numbers`, with 0 replaced by the size that it stands for."""
        numbers = self.numbers(name)
        if numbers is None or name not in self.zero_means:
            return numbers
        return np.where(numbers == 0, self.zero_means[name], numbers)

    def sizes(self, name: str) -> Floats:
        """`magnitudes`, or else the column with NaN for what is no number."""
        if (magnitudes := self.magnitudes(name)) is not None:
            return magnitudes
        numbers = [value if is_number(value) else np.nan for value in self.values[name].tolist()]
        return np.asarray(np.take(numbers, self.codes[name]), dtype=float)

    def is_range(self, name: str) -> bool:
        """Whether the setting has too many numbers to take each by itself."""
        sizes = self.sizes(name)
        return len(np.unique(sizes[np.isfinite(sizes)])) > MOST_LEVELS

    def parent(self, name: str) -> str | None:
        """The setting whose value decides whether this one applies, as optimizer does momentum."""
        applies = ~pd.isna(self.column(name))
        for other in self.params if applies.any() and not applies.all() else ():
            codes, values = self.codes[other], self.values[other]
            few = len(values) <= min(MOST_LEVELS, len(self) / 2) and not pd.isna(values).any()
            if few and not np.isin(codes[applies], codes[~applies]).any():
                return other
        return None

    def varies(self, name: str) -> bool:
        return bool(np.ptp(self.codes[name]))

    @cached_property
    def rates(self) -> Floats:
        """Rows by sites."""
        columns = (self.column(RATE_PREFIX + site) for site in self.sites)
        return np.column_stack([np.empty((len(self), 0)), *columns])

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
        rate = self.rates.max(axis=1, initial=0)
        return np.where(((self.rates == rate[:, None]) | ~self.active).all(axis=1), rate, np.nan)

    @cached_property
    def site_sets(self) -> Integers:
        """A number for each set of active sites."""
        packed = np.packbits(np.pad(self.active, ((0, 0), (0, 1))), axis=1)
        sets = packed.view(f"V{packed.shape[1]}").ravel()
        return np.asarray(np.unique(sets, return_inverse=True)[1])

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
        if name in self._whole_with_gaps and is_number(value):
            return int(value)
        return value.item() if isinstance(value, np.generic) else value

    @cached_property
    def _whole_with_gaps(self) -> set[str]:
        """A blank cell turns a column of integers into floats."""
        floats = {name: self.values[name] for name in self.params}
        return {
            name
            for name, values in floats.items()
            if values.dtype == float
            and np.isnan(values).any()
            and all(value.is_integer() for value in values[~np.isnan(values)])
        }

    def configuration(self, row: int) -> Configuration:
        kinded = [site for site in self.sites if KIND_PREFIX + site in self.codes]
        params = {name: self.value(name, row) for name in self.params}
        return Configuration(
            dict(zip(self.sites, self.rates[row].tolist(), strict=True)),
            {
                name: self.structured.get(name, {}).get(value, value)
                for name, value in params.items()
                if value is not None
            },
            {site: self.value(KIND_PREFIX + site, row) for site in kinded},
        )
