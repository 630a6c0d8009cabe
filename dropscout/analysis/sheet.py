"""A delimited file of results, as people and spreadsheets save it."""

import gzip
import io
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from dropscout.errors import InputError

_FORMULA = re.compile(r"^(?='*[=+\-@\t\r])")
_ESCAPED = re.compile(r"^'(?='*[=+\-@\t\r])")
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "-", "--", "\N{EN DASH}", "\N{EM DASH}"}
_GROUPED = re.compile(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")


def escape_formula(text: str) -> str:
    """Keeps a spreadsheet from running the text. Reading a sheet undoes it."""
    return _FORMULA.sub("'", text)


@dataclass(frozen=True)
class Sheet:
    name: str
    frame: pd.DataFrame
    """Indexed by what the user knows each row by."""
    row_word: str = "row"
    decimal_comma: bool = False

    def error(self, row: object, problem: str) -> InputError:
        return InputError(f"{self.name}, {self.row_word} {row}: {problem}")

    def values(self, column: str) -> pd.Series:
        """Numbers, or else truth values, or else text."""
        cells = self.frame[column]
        if pd.api.types.is_numeric_dtype(cells):
            return cells
        codes, texts = self._texts(column)
        numbers = self._parsed(texts)
        words = texts.str.lower()
        missing = words.isin(_MISSING)
        if (numbers.notna() | missing).all():
            whole = numbers.notna().all() and texts.str.fullmatch(r"-?\d{1,15}").all()
            values = numbers.astype(int) if whole else numbers
        elif words.isin(["true", "false"]).all():
            values = words == "true"
        else:
            text = texts.str.replace(_ESCAPED, "", regex=True).astype(object)
            values = text.where(numbers.isna(), numbers).where(texts != "", None)
        return pd.Series(values.to_numpy()[codes], cells.index)

    def numbers(self, column: str, percent: float) -> pd.Series:
        """Refuses other text. `1%` is read as `percent`."""
        cells = self.frame[column]
        if pd.api.types.is_numeric_dtype(cells):
            return cells.astype(float)
        codes, texts = self._texts(column)
        marked = texts.str.endswith("%")
        numbers = self._parsed(texts.str.removesuffix("%").str.strip())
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

    def _parsed(self, texts: pd.Series) -> pd.Series:
        return pd.Series([self._number(text) for text in texts], dtype=float)

    def _number(self, text: str) -> float:
        text = text.replace("\N{MINUS SIGN}", "-")
        if "," in text:
            grouped = not self.decimal_comma and _GROUPED.fullmatch(text)
            text = text.replace(",", "" if grouped else ".")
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
    except (OSError, EOFError) as error:
        raise InputError(
            f"cannot read {path}: {getattr(error, 'strerror', None) or error}"
        ) from error
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    names = "|".join([r"dropout\.[^\s,;|\"]", *map(re.escape, known)])
    found = re.search(
        rf"(^|[,;\t|])[^\S\n]*\"?[^\S\n]*({names})", text, re.IGNORECASE | re.MULTILINE
    )
    if found is None:
        first = text.strip().partition("\n")[0][:200]
        raise InputError(f"{path} has no dropout.<site> column; it starts with {first!r}")
    start = text.rfind("\n", 0, found.end()) + 1
    above, body = text.count("\n", 0, start), text[start:]
    delimiter = max(",;\t|", key=re.sub('"[^"]*"', "", body.partition("\n")[0]).count)
    try:
        frame = pd.read_csv(
            io.StringIO("\n" * above + body),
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
    return Sheet(str(path), rows.drop(blank), "line", decimal_comma=delimiter == ";")
