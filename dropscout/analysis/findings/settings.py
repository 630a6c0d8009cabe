"""Which settings mattered, and which values tie with the best?"""

from dataclasses import dataclass
from typing import Any, Self

from dropscout.analysis.findings.answer import Answer, Context
from dropscout.analysis.results import Level, Reply, Response, Standing
from dropscout.analysis.table import TrialTable
from dropscout.analysis.wording import Units, listed, sentences, some

_MOST_NAMED = 6


@dataclass(frozen=True)
class Settings(Answer):
    key = "settings"
    title = "Which settings mattered?"
    yes, no = "Some did.", "None did."
    not_tested = "No setting was tuned."

    reply: Reply
    margin: float
    mattered: list[Response]
    """The costliest to get wrong first."""
    tied: list[Response]
    open: list[Response]

    @classmethod
    def is_asked(cls, table: TrialTable) -> bool:
        return not table.sites

    @classmethod
    def infer(cls, context: Context) -> Self | None:
        tuned = [each for each in context.ablation.settings if each.levels[0].standing]
        if not tuned:
            return None
        mattered = [each for each in tuned if _levels(each, "harmful")]
        mattered.sort(key=lambda each: _cost(_worst(each)))
        tied = [each for each in tuned if all(at.standing == "safe" for at in each.levels)]
        unsettled = [each for each in tuned if each not in (*mattered, *tied)]
        reply: Reply = "yes" if mattered else "open" if unsettled else "no"
        return cls(reply, context.comparisons.margin, mattered, tied, unsettled)

    def evidence(self) -> dict[str, Any]:
        groups = {"mattered": self.mattered, "tied": self.tied, "open": self.open}
        ties = {
            each.name: [at.value for at in _levels(each, "safe")]
            for group in groups.values()
            for each in group
        }
        names = {key: [each.name for each in group] for key, group in groups.items()}
        return names | {"tied_values": ties}

    def summarise(self, units: Units) -> str:
        mattered, tied, unsettled = (
            some([each.name for each in group], _MOST_NAMED)
            for group in (self.mattered, self.tied, self.open)
        )
        clauses = [
            f"{mattered} mattered" * bool(self.mattered),
            f"any value of {tied} does as well, to within {units.amount(self.margin)}"
            * bool(self.tied),
            f"no clear effect was found for {unsettled}" * bool(self.open),
        ]
        return f"Of the tuned settings, {'; '.join(filter(None, clauses))}."

    def describe(self, units: Units) -> str:
        parts = [self.summarise(units)]
        for each in (*self.mattered, *self.open):
            ties = _levels(each, "safe")
            text = f"For {each.name}, the best value is {each.label(each.reference)}"
            if ties:
                text += f", tied with {listed(each.label(at.value) for at in ties)}"
            if each in self.mattered:
                worst = _worst(each)
                loss = worst.tuned if worst.tuned and worst.tuned.high < 0 else worst.average
                assert loss is not None
                text += f"; {each.label(worst.value)} gives {units.gain(loss)}"
                text += " on average" * (loss is worst.average)
            parts += [f"{text}."] * bool(ties or each in self.mattered)
        return sentences(*parts)


def _levels(response: Response, standing: Standing) -> list[Level]:
    others = (at for at in response.levels if at.value != response.reference)
    return [at for at in others if at.standing == standing]


def _cost(level: Level) -> float:
    return level.tuned.estimate if level.tuned else 0


def _worst(response: Response) -> Level:
    return min(_levels(response, "harmful"), key=_cost)
