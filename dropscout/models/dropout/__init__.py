"""Every kind of dropout, once, and the two ways in which it reaches a model.

A built-in model draws from `Masks`. Any other model gets a `Dropper` as a forward hook.
"""

from dropscout.models.dropout.hook import Dropper, Features, map_features
from dropscout.models.dropout.kinds import Axes
from dropscout.models.dropout.masks import Masks, derive_seed

__all__ = ["Axes", "Dropper", "Features", "Masks", "derive_seed", "map_features"]
