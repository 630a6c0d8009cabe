"""The private Ray on this machine. It imports no Optuna, so that Ray can start before that."""

from dropscout.search.embedded.head_start import head_start
from dropscout.search.embedded.lifetime import JOB_VARIABLE, embedded_ray, is_ray_client
from dropscout.search.embedded.scratch import clear_leftovers, scratch_folder
from dropscout.search.embedded.sealing import (
    HOME_VARIABLES,
    QUIET,
    environment,
    plain_actors,
    sealed_ray,
    silenced_ray,
    start_ray,
)

__all__ = [
    "HOME_VARIABLES",
    "JOB_VARIABLE",
    "QUIET",
    "clear_leftovers",
    "embedded_ray",
    "environment",
    "head_start",
    "is_ray_client",
    "plain_actors",
    "scratch_folder",
    "sealed_ray",
    "silenced_ray",
    "start_ray",
]
