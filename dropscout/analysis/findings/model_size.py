"""Is dropout enough, or is a smaller model better?"""

import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from dropscout.analysis.findings.answer import Answer, Context
from dropscout.analysis.findings.paper import Comparison
from dropscout.analysis.interval import Interval, positive
from dropscout.analysis.results import Response, Status
from dropscout.analysis.statistics import Means, gain
from dropscout.analysis.wording import Units, dropout_name, listed, plain, sentences, trainings_of

_SIZE_NAME = re.compile(
    r"(?!.*drop).*(hidden|units|width|d_model|channels|filters|growth|depth|layers|(\b|_)dim$)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class ModelSize(Answer):
    key = "model_size"
    title = "Is dropout enough, or must the model shrink?"
    not_tested = "No setting for the model's size, such as hidden_size, was varied."
    paper_claim = "found that with little data the model must shrink as well"

    status: Status
    response: Response
    largest: float
    shrinking: Interval
    """The best smaller model against the best of the largest size."""
    trainings: tuple[int, int]
    """Of those two sides."""
    largest_had_dropout: bool
    gains: dict[float, Interval | None]
    """From dropout, at each size."""

    @classmethod
    def infer(cls, context: Context) -> Self | None:
        means, none = context.explored, context.explored.no_dropout
        sizes = [
            (response, numbers)
            for response in context.ablation.settings
            if _SIZE_NAME.match(response.name)
            and (numbers := means.design.numbers(response.name)) is not None
        ]
        if not sizes:
            return None
        response, numbers = next((at for at in sizes if at[0].name == "hidden_size"), sizes[0])
        values = [float(level.value) for level in response.levels]
        top = numbers > (values[-2] + values[-1]) / 2 if response.binned else numbers == values[-1]
        shrinking = gain(means, ~top, top)
        assert shrinking is not None
        settled = positive(shrinking) or shrinking.high < means.margin()
        status: Status = "supported" if settled else "inconclusive"
        trainings = int(means.count[~top].sum()), int(means.count[top].sum())
        at_size = {} if response.binned else {v: np.asarray(numbers == v) for v in values}
        gains = {v: gain(means, at & ~none, at & none, len(values)) for v, at in at_size.items()}
        return cls(status, response, values[-1], shrinking, trainings, any(top & ~none), gains)

    def evidence(self) -> dict[str, Any]:
        return {
            "setting": self.response.name,
            "best_size": self.response.reference,
            "largest_size": self.largest,
            "scores": self.response.scores(),
            "shrinking": self.shrinking,
            "dropout_gain": {plain(size): found for size, found in self.gains.items()},
        }

    def describe(self, units: Units) -> str:
        response, name = self.response, self.response.name
        best = next(level.best for level in response.levels if level.value == response.reference)
        if positive(self.shrinking):
            enough = "dropout is not enough" if self.largest_had_dropout else "size matters"
            answer = f"A smaller model is better, so {enough}"
        elif self.status == "supported":
            answer = "There is no need to shrink the model"
        else:
            answer = "Whether the model should shrink is open"
        large = f"{name} {'around ' * response.binned}{plain(self.largest)}"
        by_size = [f"{units.gain(g)} at {plain(size)}" for size, g in self.gains.items() if g]
        return sentences(
            f"The best score explored, {units.score(best.value)}, is at {name} "
            f"{plain(best.configuration.params[name])} with {dropout_name(best.configuration)}.",
            f"{answer}: the best smaller model against the best at {large} is "
            f"{units.gain(self.shrinking)}, from {trainings_of(*self.trainings)}.",
            f"The gain from dropout is {listed(by_size)}." if 1 < len(by_size) <= 4 else None,
        )

    def beside_paper(self, explored: Means) -> Comparison:
        if float(self.response.reference) < self.largest:
            return Comparison(
                True, "a smaller model holds the best score", positive(self.shrinking)
            )
        return Comparison(None, "the largest model tried holds the best score")
