"""A delimited file of results, as people and spreadsheets save it."""

import gzip
import io
import re
import unicodedata
import zlib
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from dropscout.data.fields import possible_headers
from dropscout.errors import InputError
from dropscout.spaces.columns import RATE_PREFIX

_FORMULA = re.compile(r"^(?='*[=+\-@\t\r])")
_ESCAPED = re.compile(r"^'(?='*[=+\-@\t\r])")
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "-", "--", "\N{EN DASH}", "\N{EM DASH}"}
_GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}([, ']\d{3})+(\.\d+)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}([. ']\d{3})+(,\d+)?"),
}
"""By decimal mark, a number with its thousands set apart."""


def escape_formula(text: str) -> str:
    """Keeps a spreadsheet from running the text. Reading a sheet undoes it."""
    return _FORMULA.sub("'", text)


@dataclass(frozen=True)
class Sheet:
    name: str
    frame: pd.DataFrame
    """Indexed by what the user knows each row by."""
    row_word: str = "row"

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
        if (numbers.notna() | words.isin(_MISSING)).all():
            whole = ((numbers % 1 == 0) & (numbers.abs() < 1e15)).all()
            values = numbers.astype(int) if whole else numbers
        elif words.isin(["true", "false"]).all():
            values = words == "true"
        else:
            values = _unescaped(texts).where(numbers.isna(), numbers).where(texts != "", None)
        return pd.Series(values.to_numpy()[codes], cells.index)

    def blank(self, column: str) -> pd.Series:
        codes, texts = self._texts(column)
        return pd.Series(texts.str.lower().isin(_MISSING).to_numpy()[codes], self.frame.index)

    def numbers(self, column: str, percent: float) -> pd.Series:
        """Refuses other text. `1%` is read as `percent`."""
        cells = self.frame[column]
        if pd.api.types.is_numeric_dtype(cells):
            return cells.astype(float)
        codes, texts = self._texts(column)
        marked = texts.str.endswith("%")
        numbers = self._parsed(texts.str.removesuffix("%").str.strip(), numeric=True)
        wrong = numbers.isna() & ~texts.str.lower().isin(_MISSING)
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
        rates = (name for name in self.frame.columns if name.startswith(RATE_PREFIX))
        return "," if any("," in "".join(self._texts(name)[1]) for name in rates) else "."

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


def read_sheet(path: Path, known: Collection[str] = ()) -> Sheet:
    """The header is the first line with a `dropout.<site>` column, or with one of `known`."""
    try:
        content = path.read_bytes()
        text = (gzip.decompress(content) if path.suffix.lower() == ".gz" else content).decode(
            "utf-8-sig"
        )
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as CSV UTF-8") from error
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(
            f"cannot read {path}: {getattr(error, 'strerror', None) or error}"
        ) from error
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    patterns = [
        rf"{re.escape(RATE_PREFIX)}[^\s,;|\"]",
        *(rf"{re.escape(k)}(?![\w.])" for k in known),
    ]
    rate = re.compile("|".join(patterns), re.IGNORECASE)
    headers = possible_headers(item for item in enumerate(lines) if rate.search(item[1]))
    found = next((h for h in headers if any(rate.match(n.lstrip('" ')) for n in h.names)), None)
    if found is None:
        first = next((line.lstrip() for line in lines if line.strip()), "")[:200]
        raise InputError(f"{path} has no dropout.<site> column; it starts with {first!r}")
    delimiter, above, _ = found
    try:
        frame = pd.read_csv(
            io.StringIO("\n" * above + "\n".join(lines[above:])),
            sep=delimiter,
            skiprows=above,
            header=None,
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        raise InputError(f"{path}: {str(error).strip().rpartition('error: ')[2]}") from error
    frame.index += above + 1
    header = [_ESCAPED.sub("", name.strip()) for name in frame.iloc[0]]
    rows = frame.iloc[1:].set_axis(header, axis="columns")
    blank = rows.index
    for position in range(len(header)):
        blank = blank[rows.iloc[:, position].loc[blank].str.strip() == ""]
    return Sheet(str(path), rows.drop(blank), "line")
