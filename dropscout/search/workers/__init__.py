"""What runs in Ray's worker processes. It imports no Optuna, so that they start fast.

`trainable` is public too. It is imported by name, since it loads Ray.
"""

from dropscout.search.workers.environment import git_commit, local_gpus, software_and_hardware
from dropscout.search.workers.messages import (
    Assignment,
    Checkpointed,
    Died,
    Ended,
    Evaluated,
    Finished,
    Progressed,
    Pruned,
    Ready,
    Update,
)
from dropscout.search.workers.serving import Work
from dropscout.search.workers.settings import read_settings, variables_changed, write_variables
from dropscout.search.workers.setup import Binding, Setup, outline

__all__ = [
    "Assignment",
    "Binding",
    "Checkpointed",
    "Died",
    "Ended",
    "Evaluated",
    "Finished",
    "Progressed",
    "Pruned",
    "Ready",
    "Setup",
    "Update",
    "Work",
    "git_commit",
    "local_gpus",
    "outline",
    "read_settings",
    "software_and_hardware",
    "variables_changed",
    "write_variables",
]
