"""From a study to an experiment: its data loaded, its code found, its space resolved."""

from dropscout.search.prepare.code import Code, edited_lines, is_users, record_code
from dropscout.search.prepare.experiment import Experiment, prepare
from dropscout.search.prepare.mathematics import MATHEMATICS
from dropscout.search.prepare.user_code import MODULE_PREFIX, end_loading

__all__ = [
    "MATHEMATICS",
    "MODULE_PREFIX",
    "Code",
    "Experiment",
    "edited_lines",
    "end_loading",
    "is_users",
    "prepare",
    "record_code",
]
