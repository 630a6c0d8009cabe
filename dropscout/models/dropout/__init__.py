"""Every kind of dropout, once, and the two ways in which it reaches a model.

A built-in model draws from `Masks`. Any other model gets a `Dropper` as a forward hook,
or a `WeightDropper`.
"""

from dropscout.models.dropout.hook import Dropper, Features, map_features
from dropscout.models.dropout.kinds import Axes
from dropscout.models.dropout.masks import Masks, derive_seed
from dropscout.models.dropout.weights import RECURRENT, WeightDropper, matrices

__all__ = [
    "RECURRENT",
    "Axes",
    "Dropper",
    "Features",
    "Masks",
    "WeightDropper",
    "derive_seed",
    "map_features",
    "matrices",
]
