"""The `[space]` keys of the training loop, which every model that it trains shares."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from dropscout.errors import InputError, unknown_name
from dropscout.spaces.catalogue import Setting
from dropscout.spaces.configuration import Params

USUAL_LEARNING_RATES = {"adam": 1e-3, "adamw": 1e-3, "adadelta": 0.5, "adagrad": 1e-2, "sgd": 0.1}

RECIPE: Mapping[str, Setting] = {
    "l2": Setting(0.0, "weight of half the squared norm of the weight matrices", low=0),
    "batch_size": Setting(64, "examples per step", low=1, high=1_000_000),
    "learning_rate": Setting(0.0, "0: the optimizer's usual one", low=0),
    "train_size": Setting(0, "train on a seeded subsample of this size; 0: all", low=0),
    "optimizer": Setting(
        "adam",
        f"{', '.join(USUAL_LEARNING_RATES)}, or a chain of name:rate:patience phases such as "
        "adam:1e-3:3>adadelta:0.5:4>sgd:1e-3",
    ),
    "warmup": Setting(
        0.0, "steps over which the learning rate rises; below 1, their share of all steps", low=0
    ),
    "lr_decay": Setting(
        "none", "how the learning rate falls to 0 after it", choices=("none", "cosine", "linear")
    ),
    "label_smoothing": Setting(0.0, "share of each label spread over all classes", low=0, high=1),
    "clip_norm": Setting(0.0, "clip the gradient to this norm; 0: never", low=0),
    "l2_ramp": Setting(0, "steps over which L2 rises along a sigmoid; 0: constant", low=0),
    "dropout_ramp": Setting(
        0, "step at which a decaying keep rate reaches each site's rate; 0: constant", low=0
    ),
    "schedule_steps": Setting(
        0, "scale both ramps as if the training lasted this many steps; 0: unscaled", low=0
    ),
    "evaluate_every": Setting(0, "steps between evaluations; 0: after each epoch", low=0),
    "evaluate_faster": Setting(
        "never", "score:steps intervals once the best score passes each, as 0.872:500>0.878:100"
    ),
    "min_improvement": Setting(
        0.0, "relative gain on validation that makes a checkpoint the best", low=0, high=1
    ),
}


@dataclass(frozen=True)
class Phase:
    """One optimizer of a chain."""

    optimizer: str
    learning_rate: float
    patience: int
    """It ends after this many evaluations without a new lowest validation loss; 0: never."""


def optimizer_phases(params: Params) -> tuple[Phase, ...]:
    """`learning_rate` is the first phase's rate, unless that phase names its own."""
    chain = params["optimizer"]
    phases: list[Phase] = []
    for text in chain.split(">"):
        name, *numbers = (field.strip() for field in text.split(":"))
        if name not in USUAL_LEARNING_RATES:
            raise InputError(unknown_name("optimizer", name, USUAL_LEARNING_RATES))
        if len(numbers) > 2:
            raise InputError(f"optimizer phase {text!r} must be name:rate:patience")
        if phases and not phases[-1].patience:
            raise InputError(
                f"optimizer {chain!r} never reaches {name}: give the phase before it a patience, "
                "as in adam:1e-3:3>sgd"
            )
        rate, patience = [*numbers, "", ""][:2]
        fallback = (0 if phases else params["learning_rate"]) or USUAL_LEARNING_RATES[name]
        phases.append(
            Phase(
                name,
                _positive(rate, f"the rate in optimizer {chain!r}") if rate else fallback,
                _count(patience, f"the patience in optimizer {chain!r}") if patience else 0,
            )
        )
    return tuple(phases)


def faster_evaluations(params: Params) -> tuple[tuple[float, int], ...]:
    """(score to pass, steps between evaluations from then on) pairs."""
    rule = params["evaluate_faster"]
    if rule == "never":
        return ()
    pairs = [text.partition(":") for text in rule.split(">")]
    return tuple(
        (
            _positive(score, f"the score in evaluate_faster {rule!r}"),
            _count(steps, f"the steps in evaluate_faster {rule!r} (score:steps>score:steps)"),
        )
        for score, _, steps in pairs
    )


def check_recipe(params: Params) -> None:
    """Raises InputError for what the bounds of `RECIPE` cannot catch."""
    optimizer_phases(params)
    faster_evaluations(params)


def settle_recipe(params: Params) -> dict[str, Any]:
    """The settings as they take effect, so that recipes that train the same compare equal."""
    settled = {**params, "learning_rate": optimizer_phases(params)[0].learning_rate}
    if not (params["l2_ramp"] or params["dropout_ramp"]):
        settled["schedule_steps"] = 0
    return settled


def _positive(text: str, what: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 < number < math.inf:
        raise InputError(f"{what} must be a number above 0, not {text!r}")
    return number


def _count(text: str, what: str) -> int:
    number = _positive(text, what)
    if not number.is_integer():
        raise InputError(f"{what} must be a whole number, not {text!r}")
    return int(number)
