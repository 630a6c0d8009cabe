"""The stored study: its schema, its Optuna storage, and the views of it that others read."""

from dropscout.search.record.compatibility import differences, identity, open_study
from dropscout.search.record.location import POINTER, Location, is_run
from dropscout.search.record.lock import locked
from dropscout.search.record.parameters import Json, Parameters, encode_configuration
from dropscout.search.record.status import Leader, Status, current_status
from dropscout.search.record.store import HEARTBEAT_SECONDS, Store
from dropscout.search.record.tabulate import optuna_frame, trial_table
from dropscout.search.record.training import Proposal, Training

__all__ = [
    "HEARTBEAT_SECONDS",
    "POINTER",
    "Json",
    "Leader",
    "Location",
    "Parameters",
    "Proposal",
    "Status",
    "Store",
    "Training",
    "current_status",
    "differences",
    "encode_configuration",
    "identity",
    "is_run",
    "locked",
    "open_study",
    "optuna_frame",
    "trial_table",
]
