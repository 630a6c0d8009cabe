"""Is dropout enough, or is a smaller model better?"""

import re
from dataclasses import dataclass
from typing import Any, Self

from dropscout.analysis.findings.answer import Answer, Context
from dropscout.analysis.findings.best import reply_to
from dropscout.analysis.findings.paper import Comparison
from dropscout.analysis.interval import Interval, positive
from dropscout.analysis.results import Level, Reply, Response
from dropscout.analysis.statistics import Comparisons, setting_levels
from dropscout.analysis.wording import Units, listed, plain, sentences, trainings_of
from dropscout.spaces.configuration import Scalar

_SIZE_NAME = re.compile(
    r"(?!.*drop).*(hidden|units|width|d_model|channels|filters|growth|depth|layers|(\b|_)dim$)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class ModelSize(Answer):
    key = "model_size"
    title = "Is dropout enough, or must the model shrink?"
    yes, no = "Shrink it.", "Keep its size."
    not_tested = "No setting for the model's size, such as hidden_size, was varied."
    paper_claim = "found that with little data the model must shrink as well"

    reply: Reply
    response: Response
    best: Level
    """By estimate. A recommendation that is only a guess may have another size."""
    shrinking: Interval
    """The best smaller model against the best of the largest size."""
    trainings: tuple[int, int]
    """Of those two sides."""
    largest_had_dropout: bool
    gains: dict[Scalar, Interval | None]
    """From dropout, at each size."""
    zero_is_full: bool
    """Whether a size of 0 stands for the model's full width."""

    @classmethod
    def infer(cls, context: Context) -> Self | None:
        comparisons, design = context.comparisons, context.comparisons.design
        sizes = [
            response
            for response in context.ablation.settings
            if _SIZE_NAME.match(response.name) and design.numbers(response.name) is not None
        ]
        if not sizes:
            return None
        response = next((size for size in sizes if size.name == "hidden_size"), sizes[0])
        groups, none = setting_levels(comparisons, response.name)[0], comparisons.no_dropout
        top = groups[response.levels[-1].value]
        if (found := comparisons.compare(~top, top)) is None:
            return None
        shrinking = found.gain
        leading = found.winner if shrinking.estimate > 0 else found.rival
        at_size = {} if response.binned else groups
        return cls(
            reply=reply_to(shrinking, comparisons.margin),
            response=response,
            best=next(level for level in response.levels if groups[level.value][leading]),
            shrinking=shrinking,
            trainings=(comparisons.count(~top), comparisons.count(top)),
            largest_had_dropout=comparisons.count(top & ~none) > 0,
            gains={size: comparisons.gain(at & ~none, at & none) for size, at in at_size.items()},
            zero_is_full=response.name in design.zero_means,
        )

    @property
    def largest(self) -> Scalar:
        return self.response.levels[-1].value

    def _size(self, size: Scalar) -> str:
        return plain(size) + " (full width)" * (self.zero_is_full and size == 0)

    def evidence(self) -> dict[str, Any]:
        return {
            "setting": self.response.name,
            "best_size": self.best.value,
            "largest_size": self.largest,
            "scores": self.response.scores(),
            "shrinking": self.shrinking,
            "dropout_gain": {plain(size): found for size, found in self.gains.items()},
        }

    def _answer(self) -> str:
        if positive(self.shrinking):
            enough = "dropout is not enough" if self.largest_had_dropout else "size matters"
            return f"A smaller model is better, so {enough}"
        if self.reply == "no":
            return "There is no need to shrink the model"
        return "A smaller model is not shown to be better"

    def summarise(self, units: Units) -> str:
        size = self.best.value if self.reply == "yes" else self.largest
        named = f"{self.response.name} {'about ' * self.response.binned}{self._size(size)}"
        return {
            "yes": f"{self._answer()}; {named} did best.",
            "no": f"{self._answer()} from {named}.",
            "open": f"{self._answer()} than {named}.",
        }[self.reply]

    def describe(self, units: Units) -> str:
        response, name, best = self.response, self.response.name, self.best.best
        large = f"{name} {'around ' * response.binned}{self._size(self.largest)}"
        by_size = [f"{units.gain(g)} at {self._size(size)}" for size, g in self.gains.items() if g]
        return sentences(
            f"The leading size is {name} {self._size(best.configuration.params[name])}, whose best "
            f"score is {units.score(best.value)} with {units.dropout(best.configuration)}.",
            f"{self._answer()}: the best smaller model against the best at {large} is "
            f"{units.gain(self.shrinking)}, from {trainings_of(*self.trainings)}.",
            f"The gain from dropout is {listed(by_size)}." if 1 < len(by_size) <= 4 else None,
        )

    def beside_paper(self, comparisons: Comparisons) -> Comparison:
        if self.best.value != self.largest:
            return Comparison(True, "a smaller model leads", positive(self.shrinking))
        return Comparison(None, "the largest model tried leads")
