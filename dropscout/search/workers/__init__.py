"""What runs in Ray's worker processes. It imports no Optuna, so that they start fast.

`trainable` is public too. It is imported by name, since it loads Ray.
"""

from dropscout.search.workers.environment import git_commit, local_gpus, software_and_hardware
from dropscout.search.workers.messages import (
    Assignment,
    Checkpointed,
    Ended,
    Evaluated,
    Finished,
    Ready,
    Update,
)
from dropscout.search.workers.surroundings import Surroundings

__all__ = [
    "Assignment",
    "Checkpointed",
    "Ended",
    "Evaluated",
    "Finished",
    "Ready",
    "Surroundings",
    "Update",
    "git_commit",
    "local_gpus",
    "software_and_hardware",
]
