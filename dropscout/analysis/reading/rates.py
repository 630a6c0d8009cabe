"""Which columns hold dropout rates, and what they hold."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from dropscout.analysis.reading.sheet import Sheet
from dropscout.spaces.columns import RATE_PREFIX
from dropscout.spaces.configuration import RATE_RULE, is_rate
from dropscout.spaces.direction import names_a_metric, words

_RATE = re.compile(
    r"drop ?out|\b(p?drop(rate|prob|path|connect)?|layerdrop|p ?keep|keep ?prob(ability)?)\d*\b"
)
_OTHER_DROP = re.compile(r"\b(lr|learning|time|epochs?)\b")
_KEEP = re.compile(
    r"\bp?(keep|retain|retention|survival)(prob)?\d*( (p|prob\w*|rate|ratio)\d*\b|$)"
)
_SWITCH = re.compile(r"(\w+ )?(use|with|apply|enable|has) drop ?out|drop ?out( (enabled|on))?")
_FRACTION = r"0?[.,]\d*[1-9]\d*|\d([.,]\d+)?e-\d+|[\d.,]+\s*%"


@dataclass(frozen=True)
class Rate:
    column: str
    site: str
    keeps: bool = False
    """Whether it holds the probability of keeping."""

    @classmethod
    def of(cls, column: str, site: str | None = None) -> Rate:
        keeps, own = bool(_KEEP.search(words(column))), column.removeprefix(RATE_PREFIX)
        # "keep_prob at 0.2" would be read as keeping a fifth.
        return cls(column, site or (f"1-{own}" if keeps else own), keeps)

    def __str__(self) -> str:
        if self.keeps:
            return f"{self.column} (the probability of keeping, so its rate is {self.site})"
        named = self.column in (self.site, RATE_PREFIX + self.site)
        return self.column if named else f"{self.column} (as {self.site})"

    def read(self, sheet: Sheet) -> pd.Series:
        """NaN where the cell is blank."""
        values = sheet.numbers(self.column, percent=0.01)
        if "%" in self.column and values.max() > 1:
            values = (values / 100).round(12)
        for row, value in values.dropna().drop_duplicates().items():
            if not is_rate(1 - value if self.keeps else value):
                rule = "a probability of keeping is in (0, 1]" if self.keeps else RATE_RULE
                hint = "; if it is the probability of keeping, name it keep_prob" * (value == 1)
                problem = f"{self.column} is {value:g}, but {rule}"
                raise sheet.error(row, problem + hint)
        return (1 - values).round(12) if self.keeps else values


def is_rate_name(name: str) -> bool:
    spaced = words(name)
    return (
        bool(_RATE.search(spaced)) and not _OTHER_DROP.search(spaced) and not names_a_metric(name)
    )


def find_rates(
    sheet: Sheet, candidates: Sequence[str], named: Mapping[str, str | None]
) -> list[Rate]:
    """The `named` columns, all `dropout.<site>`, and the `candidates` that look like rates."""
    own = [name for name in sheet.frame.columns if name.startswith(RATE_PREFIX)]
    found = [name for name in candidates if is_rate_name(name) and holds_fractions(sheet, name)]
    varied = [
        n for n in (*own, *found, *named) if found and sheet.text(n)[~sheet.blank(n)].nunique() > 1
    ]
    # Beside a rate that varies, a constant one is the model's own, which the sweep left alone.
    chosen = {*own, *named, *(varied or found)}
    return [Rate.of(name, named.get(name)) for name in sheet.frame.columns if name in chosen]


def switches(frame: pd.DataFrame) -> list[str]:
    """Columns such as `use_dropout`, under which a rate may be drawn and never used."""
    return [
        name
        for name in frame.columns
        if _SWITCH.fullmatch(words(name)) and {*frame[name]} == {True, False}
    ]


def holds_fractions(sheet: Sheet, column: str) -> bool:
    """Tells a rate from `use_dropout`, `dropout_type` and `dropout_layers`."""
    cells = sheet.text(column)[~sheet.blank(column)].drop_duplicates().astype(str).str.lower()
    if cells.str.fullmatch(r"\d+([.,]0+)?").all():
        return len(cells) > 0 and ("%" in column or bool(cells.str.fullmatch("[0.,]+").all()))
    return bool(cells.str.fullmatch(_FRACTION).any())
