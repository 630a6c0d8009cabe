"""What runs in Ray's worker processes. It imports no Optuna, so that they start fast.

`trainable` is public too. It is imported by name, since it loads Ray.
"""

from dropscout.search.workers.environment import git_commit, local_gpus, software_and_hardware
from dropscout.search.workers.gpus import VISIBLE_GPUS, gpu_device
from dropscout.search.workers.machine import Node, as_ray_node, machine_for
from dropscout.search.workers.messages import (
    Assignment,
    Checkpointed,
    Died,
    Ended,
    Evaluated,
    Finished,
    Measured,
    Progressed,
    Pruned,
    Ready,
    Update,
    Woke,
    lacked_memory,
)
from dropscout.search.workers.serving import Work
from dropscout.search.workers.settings import read_settings, variables_changed, write_variables
from dropscout.search.workers.setup import Binding, Setup, outline
from dropscout.search.workers.trial_folder import study_id

__all__ = [
    "VISIBLE_GPUS",
    "Assignment",
    "Binding",
    "Checkpointed",
    "Died",
    "Ended",
    "Evaluated",
    "Finished",
    "Measured",
    "Node",
    "Progressed",
    "Pruned",
    "Ready",
    "Setup",
    "Update",
    "Woke",
    "Work",
    "as_ray_node",
    "git_commit",
    "gpu_device",
    "lacked_memory",
    "local_gpus",
    "machine_for",
    "outline",
    "read_settings",
    "software_and_hardware",
    "study_id",
    "variables_changed",
    "write_variables",
]
