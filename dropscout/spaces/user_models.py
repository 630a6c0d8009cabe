"""The settings of users' models that our loop trains. Only running them tells their sites."""

from dataclasses import replace

from dropscout.spaces.catalogue import Catalogue
from dropscout.spaces.configuration import Scalar
from dropscout.spaces.recipe import RECIPE

FACTORY = Catalogue(RECIPE, usual_space={"l2": (0.0, 1e-4), "learning_rate": (1e-3, 3e-3)})
"""Any other key of `[space]` is for the user's `build`."""

_FINE_TUNING: dict[str, Scalar] = {
    "batch_size": 32,
    "optimizer": "adamw",
    "clip_norm": 1.0,
}


def _fine_tuning(*learning_rates: float) -> Catalogue:
    defaults = _FINE_TUNING | {"learning_rate": learning_rates[-1]}
    return Catalogue(
        {name: replace(s, default=defaults.get(name, s.default)) for name, s in RECIPE.items()},
        usual_space={"learning_rate": learning_rates},
    )


HUGGINGFACE = _fine_tuning(2e-5, 5e-5)
LORA = _fine_tuning(2e-4, 5e-4)
