"""The settings of users' models that our loop trains. Only running them tells their sites."""

from dataclasses import replace

from dropscout.spaces.catalogue import Catalogue
from dropscout.spaces.configuration import Scalar
from dropscout.spaces.recipe import RECIPE

FACTORY = Catalogue(RECIPE, usual_space={"l2": (0.0, 1e-4), "learning_rate": (1e-3, 3e-3)})
"""Any other key of `[space]` is for the user's `build`."""

_FINE_TUNING: dict[str, Scalar] = {
    "batch_size": 32,
    "learning_rate": 5e-5,
    "optimizer": "adamw",
    "clip_norm": 1.0,
}

HUGGINGFACE = Catalogue(
    {
        name: replace(setting, default=_FINE_TUNING.get(name, setting.default))
        for name, setting in RECIPE.items()
    },
    usual_space={"learning_rate": (2e-5, 5e-5)},
)
