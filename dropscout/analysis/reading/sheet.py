"""The cells of a table of results, as people and spreadsheets write them."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from dropscout.errors import InputError

_FORMULA = re.compile(r"^(?='*[=+\-@\t\r])")
_ESCAPED = re.compile(r"^'(?='*[=+\-@\t\r])")
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "-", "--", "\N{EN DASH}", "\N{EM DASH}"}
_UNSET = {*_MISSING, "none"}
"""Where a number belongs. As a setting, `none` is a value."""
_GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}([, ']\d{3})+(\.\d+)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}([. ']\d{3})+(,\d+)?"),
}
"""By decimal mark, a number with its thousands set apart."""


def escape_formula(text: str) -> str:
    """Keeps a spreadsheet from running the text. Reading a sheet undoes it."""
    return _FORMULA.sub("'", text)


def unescape_formula(text: str) -> str:
    return _ESCAPED.sub("", text)


@dataclass(frozen=True)
class Sheet:
    name: str
    frame: pd.DataFrame
    """Indexed by what the user knows each row by."""
    row_word: str = "row"
    rates: tuple[str, ...] = ()
    """The columns that hold rates, once they are known."""

    def error(self, row: object, problem: str) -> InputError:
        return InputError(f"{self.name}, {self.row_word} {row}: {problem}")

    def text(self, column: str) -> pd.Series:
        codes, texts = self._texts(column)
        return pd.Series(_unescaped(texts).to_numpy()[codes], self.frame.index)

    def values(self, column: str) -> pd.Series:
        """Numbers, or else truth values, or else text."""
        cells = self.frame[column]
        if pd.api.types.is_numeric_dtype(cells):
            return cells
        codes, texts = self._texts(column)
        numbers = self._parsed(texts, numeric=False)
        words = texts.str.lower()
        whole = ((numbers % 1 == 0) & (numbers.abs() < 1e15)) | numbers.isna()
        if (numbers.notna() | words.isin(_MISSING)).all():
            values = numbers.astype(int) if whole.all() and numbers.notna().all() else numbers
        elif words.isin(["true", "false"]).all():
            values = words == "true"
        elif words.isin(["true", "false", "none", ""]).all():
            spelt = {"true": True, "false": False, "": None}
            values = pd.Series([spelt.get(text.lower(), text) for text in texts], dtype=object)
        else:
            typed = numbers.astype("Int64").astype(object) if whole.all() else numbers
            values = _unescaped(texts).where(numbers.isna(), typed).where(texts != "", None)
        return pd.Series(values.to_numpy()[codes], cells.index)

    def blank(self, column: str) -> pd.Series:
        codes, texts = self._texts(column)
        return pd.Series(texts.str.lower().isin(_UNSET).to_numpy()[codes], self.frame.index)

    def holds(self, column: str, pattern: str) -> pd.Series:
        codes, texts = self._texts(column)
        found = texts.str.contains(pattern, case=False)
        return pd.Series(found.to_numpy(bool)[codes], self.frame.index)

    def numbers(self, column: str, percent: float) -> pd.Series:
        """Refuses other text. `1%` is read as `percent`."""
        cells = self.frame[column]
        if pd.api.types.is_numeric_dtype(cells):
            return cells.astype(float)
        codes, texts = self._texts(column)
        marked = texts.str.endswith("%")
        numbers = self._parsed(texts.str.removesuffix("%").str.strip(), numeric=True)
        wrong = numbers.isna() & ~texts.str.lower().isin(_UNSET)
        problem = "is not a number"
        if marked.any() and percent == 1 and not wrong.any():
            wrong, problem = ~marked & (numbers > 0) & (numbers <= 1), "lacks the % of other rows"
        if wrong.any():
            row = int(np.argmax(wrong.to_numpy()[codes]))
            raise self.error(cells.index[row], f"{column} {cells.iloc[row]!r} {problem}")
        numbers = numbers.where(~marked, (numbers * percent).round(12))
        return pd.Series(numbers.to_numpy()[codes], cells.index)

    def _texts(self, column: str) -> tuple[np.ndarray, pd.Series]:
        """Each distinct cell is parsed once."""
        codes, distinct = pd.factorize(self.frame[column].astype("string").fillna(""))
        return codes, pd.Series(distinct, dtype=object).str.strip()

    @cached_property
    def _decimal_mark(self) -> str:
        """Rates lie below 1, so they show how the table writes its decimals."""
        return "," if any("," in "".join(self._texts(name)[1]) for name in self.rates) else "."

    def _parsed(self, cells: pd.Series, numeric: bool) -> pd.Series:
        """NaN for text. Unless the column must be `numeric`, `64,32` may be a list of sizes."""
        texts = [unicodedata.normalize("NFKC", c).replace("\N{MINUS SIGN}", "-") for c in cells]
        mark = self._decimal_mark
        other, grouped = ".,".replace(mark, ""), _GROUPED[mark].fullmatch
        strays = [text for text in texts if other in text and not grouped(text)]
        if any(
            not np.isnan(_number(text.replace(",", ".")))
            and (numeric or other == "." or text.startswith("0,"))
            for text in strays
        ):
            # This column shows that the other mark, too, is a decimal one in it.
            return pd.Series([_number(text.replace(",", ".")) for text in texts], dtype=float)
        texts = [re.sub(f"[{other} ']", "", text) if grouped(text) else text for text in texts]
        return pd.Series([_number(text.replace(mark, ".")) for text in texts], dtype=float)


def _unescaped(texts: pd.Series) -> pd.Series:
    return texts.str.replace(_ESCAPED, "", regex=True).astype(object)


def _number(text: str) -> float:
    try:
        # Python alone reads 64_32 as a number.
        return np.nan if "_" in text else float(text)
    except ValueError:
        return np.nan
