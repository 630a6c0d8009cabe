"""The best of a group of placements against no dropout, which several questions start with."""

from dataclasses import dataclass
from typing import Any

from dropscout.analysis.findings.answer import IN_STAGE, Context, Group, Stage
from dropscout.analysis.interval import Interval
from dropscout.analysis.results import Score, Status, Verdict
from dropscout.analysis.statistics import best_of, over_baseline, verdict_of
from dropscout.analysis.wording import Units, counted, dropout_name


@dataclass(frozen=True)
class Best:
    score: Score
    gain: Interval | None
    verdict: Verdict
    stage: Stage
    candidates: int
    shrunk: bool
    """Whether `gain` is corrected for the choice among several configurations."""

    @classmethod
    def of(cls, context: Context, group: Group) -> "Best":
        means, stage = context.holding(group)
        among = group(means.design)
        found = over_baseline(means, among)
        score = means.score(found.winner if found else best_of(means, among)[0])
        gain = found.gain if found else None
        verdict = verdict_of(gain, means.margin()) if gain else "inconclusive"
        return cls(score, gain, verdict, stage, int(among.sum()), len(means.mean) > 2)

    @property
    def status(self) -> Status:
        return "inconclusive" if self.verdict == "inconclusive" else "supported"

    def useless(self, margin: float) -> bool:
        return self.gain is not None and verdict_of(self.gain, margin) == "no_dropout"

    def evidence(self) -> dict[str, Any]:
        found = {"dropout": self.score.configuration.dropout, "value": self.score.value}
        return found | {"trainings": self.score.trainings, "gain": self.gain}

    def describe(self, noun: str, units: Units) -> str:
        source = counted(self.score.trainings, "training")
        if self.candidates > 1:
            source += f"; the best of {counted(self.candidates, 'configuration')}"
        name, score = dropout_name(self.score.configuration), units.score(self.score.value)
        text = f"The leading {noun}{IN_STAGE[self.stage]} is {name}, with {score} ({source})."
        if self.gain is None:
            return f"{text} No baseline is complete to compare with."
        outcome = {
            "use_dropout": "It beats no dropout",
            "no_dropout": "It gives no worthwhile gain over no dropout",
            "inconclusive": "Its gain over no dropout is not established",
        }[self.verdict]
        if self.gain.high < 0:
            outcome = "It is worse than no dropout"
        return f"{text} {outcome}: {units.gain(self.gain)}{', net of luck' * self.shrunk}."
