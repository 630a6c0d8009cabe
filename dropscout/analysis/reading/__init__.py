"""Trial tables from files and data frames."""

from dropscout.analysis.reading.reader import read_table
from dropscout.analysis.reading.sheet import escape_formula

__all__ = ["escape_formula", "read_table"]
