"""Trial tables from files and data frames."""

from dropscout.analysis.reading.columns import FINALIST, SCORES, STUDY_PREFIX
from dropscout.analysis.reading.reader import read_table
from dropscout.analysis.reading.sheet import escape_formula

__all__ = ["FINALIST", "SCORES", "STUDY_PREFIX", "escape_formula", "read_table"]
