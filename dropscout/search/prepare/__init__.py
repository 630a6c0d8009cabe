"""From a study to an experiment: its data loaded, its code found, its space resolved."""

from dropscout.search.prepare.experiment import Experiment, prepare
from dropscout.search.prepare.user_code import MODULE_PREFIX, end_loading

__all__ = ["MODULE_PREFIX", "Experiment", "end_loading", "prepare"]
