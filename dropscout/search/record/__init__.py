"""The stored study: its schema, its Optuna storage, and the views of it that others read."""

from dropscout.search.record.comparison import code_edits, differences, identity, listed
from dropscout.search.record.compatibility import earlier_study, open_study
from dropscout.search.record.foreign import ForeignStudy
from dropscout.search.record.location import POINTER, Location, is_run
from dropscout.search.record.lock import locked
from dropscout.search.record.overrides import Overrides, continued, with_implied
from dropscout.search.record.parameters import Parameters
from dropscout.search.record.schema import Header, Heartbeat, StoredOutcome
from dropscout.search.record.setting_aside import OUTPUTS, TRIAL_FOLDERS
from dropscout.search.record.status import Overdue, Ranked, Status, current_status
from dropscout.search.record.store import HEARTBEAT_SECONDS, STATES, WITHDRAWN, Store
from dropscout.search.record.tabulate import structured_cells, training_row, trial_table
from dropscout.search.record.training import Proposal, Training
from dropscout.search.record.verbosity import quiet_optuna

__all__ = [
    "HEARTBEAT_SECONDS",
    "OUTPUTS",
    "POINTER",
    "STATES",
    "TRIAL_FOLDERS",
    "WITHDRAWN",
    "ForeignStudy",
    "Header",
    "Heartbeat",
    "Location",
    "Overdue",
    "Overrides",
    "Parameters",
    "Proposal",
    "Ranked",
    "Status",
    "Store",
    "StoredOutcome",
    "Training",
    "code_edits",
    "continued",
    "current_status",
    "differences",
    "earlier_study",
    "identity",
    "is_run",
    "listed",
    "locked",
    "open_study",
    "quiet_optuna",
    "structured_cells",
    "training_row",
    "trial_table",
    "with_implied",
]
