"""Which combination of sites is best, and does dropout at every site help?"""

from dataclasses import dataclass
from typing import Any, Self

from dropscout.analysis.findings.answer import Answer, Context
from dropscout.analysis.findings.best import Best
from dropscout.analysis.findings.paper import EMBEDDING, INTER, MLP, RECURRENT, Comparison
from dropscout.analysis.interval import Interval, positive
from dropscout.analysis.results import Reply
from dropscout.analysis.statistics import Comparisons
from dropscout.analysis.wording import Units, counted, sentences, sites_name


@dataclass(frozen=True)
class Everywhere:
    """Dropout at every site against none."""

    tuned: Interval | None
    average: Interval | None
    sites: int
    configurations: int
    trainings: int

    @classmethod
    def of(cls, comparisons: Comparisons) -> Everywhere:
        design = comparisons.design
        sites = design.used_sites
        all_on = design.placed(sites)
        trained = comparisons.trained(all_on)
        tuned = comparisons.gain(all_on, comparisons.no_dropout)
        average = tuned and comparisons.average(trained, trained.without(sites))
        return cls(tuned, average, len(sites), len(trained), comparisons.count(all_on))


@dataclass(frozen=True)
class MultiSite(Answer):
    key = "multi_site"
    title = "Which combination of sites?"
    yes, no = "One helps.", "None is worth having."
    not_tested = "No combination of sites was trained."
    paper_claim = (
        "advise embedding or recurrent together with inter_attention and mlp, and not every site"
    )

    reply: Reply
    best: Best
    over_single: Interval | None
    everywhere: Everywhere

    @classmethod
    def infer(cls, context: Context) -> Self | None:
        comparisons, design = context.comparisons, context.comparisons.design
        if not (several := design.several_sites()).any():
            return None
        best, over_single = (
            Best.of(comparisons, several),
            comparisons.gain(several, design.one_site()),
        )
        return cls(best.reply, best, over_single, Everywhere.of(comparisons))

    def evidence(self) -> dict[str, Any]:
        return self.best.evidence() | {
            "over_single_site": self.over_single,
            "everywhere_average": self.everywhere.average,
            "everywhere_tuned": self.everywhere.tuned,
        }

    def summarise(self, units: Units) -> str:
        text = self.best.summarise("combination of several sites", units)
        if self.reply == "yes" and self.over_single:
            if not self.best.leads and not positive(self.over_single):
                return "No combination of several sites is shown to beat the best single site."
            relation = _relation(self.over_single, "beats", "trails", "is not shown to beat")
            text += f"; it {relation} the best single site"
        return f"{text}."

    def describe(self, units: Units) -> str:
        parts, every = [self.best.describe("combination", units)], self.everywhere
        if over := self.over_single:
            relation = _relation(over, "beat", "trail", "do not clearly differ from")
            parts.append(
                f"At their best, combinations {relation} single sites: {units.gain(over)}."
            )
        if every.tuned and len(self.best.score.configuration.dropout) < every.sites:
            parts.append(f"At its best, {_everywhere(every.tuned, units)}.")
        if every.average and every.configurations > 1:
            trained = counted(every.trainings, "training")
            parts.append(f"On average over {trained}, {_everywhere(every.average, units)}.")
        return sentences(*parts)

    def beside_paper(self, comparisons: Comparisons) -> Comparison:
        design, sites = comparisons.design, self.best.score.configuration.dropout
        advised = design.placed([EMBEDDING, INTER, MLP]) | design.placed([RECURRENT, INTER, MLP])
        if not advised.any():
            return Comparison(None, "no such combination was trained")
        if self.best.reply == "no":
            return Comparison(False, "even the leading combination is no help")
        here, leading = f"{sites_name(sites)} leads", design.placed(sites)
        if positive(everywhere := self.everywhere.average):
            return Comparison(False, f"{here}, and dropout everywhere helps")
        if everywhere and everywhere.high < 0:
            here += ", and dropout everywhere hurts on average"
        if (leading & advised).any():
            return Comparison(True, here, positive(self.best.gain))
        return Comparison(False, here, positive(comparisons.gain(leading, advised)))


def _everywhere(effect: Interval, units: Units) -> str:
    relation = _relation(effect, "helps", "hurts", "has no clear effect")
    return f"dropout at every site {relation}: {units.gain(effect)}"


def _relation(effect: Interval, better: str, worse: str, neither: str) -> str:
    return better if effect.low > 0 else worse if effect.high < 0 else neither
