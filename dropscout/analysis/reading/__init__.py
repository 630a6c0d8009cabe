"""Trial tables from files and data frames."""

from dropscout.analysis.reading.reader import read_table
from dropscout.analysis.reading.sheet import escape_formula
from dropscout.analysis.reading.sources import is_tune_folder

__all__ = ["escape_formula", "is_tune_folder", "read_table"]
