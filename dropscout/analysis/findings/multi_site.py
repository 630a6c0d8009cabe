"""Which combination of sites is best, and does dropout at every site help?"""

from dataclasses import dataclass
from typing import Any, Self

from dropscout.analysis.findings.answer import IN_STAGE, Answer, Context, Stage
from dropscout.analysis.findings.best import Best
from dropscout.analysis.findings.paper import EMBEDDING, INTER, MLP, MODELS, RECURRENT, Comparison
from dropscout.analysis.interval import Interval, positive
from dropscout.analysis.results import Status
from dropscout.analysis.statistics import Averages, Design, Means, gain, over_baseline
from dropscout.analysis.wording import Units, counted, sentences, sites_name


@dataclass(frozen=True)
class Everywhere:
    """Dropout at every site against none."""

    tuned: Interval | None
    stage: Stage
    average: Interval | None
    sites: int
    configurations: int
    trainings: int

    @classmethod
    def of(cls, context: Context) -> "Everywhere":
        explored, sites = context.explored, context.explored.design.used_sites
        means, stage = context.holding(lambda d: d.placed(sites), lambda d: d.placed(()))
        found = over_baseline(means, means.design.placed(sites))
        all_on = explored.design.placed(sites)
        averages = Averages(explored, explored.design.site_columns(explored.design.sites))
        average = averages.difference(all_on, explored.no_dropout, 2)
        counts = len(sites), int(all_on.sum()), int(explored.count[all_on].sum())
        return cls(found.gain if found else None, stage, average, *counts)


@dataclass(frozen=True)
class MultiSite(Answer):
    key = "multi_site"
    title = "Which combination of sites?"
    not_tested = "No combination of sites was trained."
    paper_claim = (
        "advise embedding or recurrent together with inter_attention and mlp, and not every site"
    )

    status: Status
    best: Best
    over_single: Interval | None
    over_single_stage: Stage
    everywhere: Everywhere

    @classmethod
    def infer(cls, context: Context) -> Self | None:
        if not context.explored.design.several_sites().any():
            return None
        best = Best.of(context, Design.several_sites)
        means, stage = context.holding(Design.several_sites, Design.one_site)
        over_single = gain(means, means.design.several_sites(), means.design.one_site())
        return cls(best.status, best, over_single, stage, Everywhere.of(context))

    def evidence(self) -> dict[str, Any]:
        return self.best.evidence() | {
            "over_single_site": self.over_single,
            "everywhere_average": self.everywhere.average,
            "everywhere_tuned": self.everywhere.tuned,
        }

    def describe(self, units: Units) -> str:
        parts, every = [self.best.describe("combination", units)], self.everywhere
        if over := self.over_single:
            relation = _relation(over, "beats", "trails", "does not differ measurably from")
            where = IN_STAGE[self.over_single_stage]
            parts.append(f"It {relation} the best single site{where}: {units.gain(over)}.")
        if every.tuned and len(self.best.score.configuration.dropout) < every.sites:
            parts.append(f"At its best{IN_STAGE[every.stage]}, {_everywhere(every.tuned, units)}.")
        if every.average and every.configurations > 1:
            trained = counted(every.trainings, "training")
            parts.append(f"On average over {trained}, {_everywhere(every.average, units)}.")
        return sentences(*parts)

    def beside_paper(self, explored: Means) -> Comparison:
        design, sites = explored.design, self.best.score.configuration.dropout
        advised = design.placed([EMBEDDING, INTER, MLP]) | design.placed([RECURRENT, INTER, MLP])
        if not advised.any():
            return Comparison(None, "no such combination was trained")
        if self.best.useless(explored.margin()):
            return Comparison(False, "even the leading combination is no help")
        here, leading = f"{sites_name(sites)} leads", design.placed(sites)
        if positive(everywhere := self.everywhere.average):
            return Comparison(False, f"{here}, and dropout everywhere helps")
        if everywhere and everywhere.high < 0:
            here += ", and dropout everywhere hurts on average"
        if (leading & advised).any():
            return Comparison(True, here, positive(self.best.gain))
        return Comparison(False, here, positive(gain(explored, leading, advised, len(MODELS))))


def _everywhere(effect: Interval, units: Units) -> str:
    relation = _relation(effect, "helps", "hurts", "has no established effect")
    return f"dropout at every site {relation}: {units.gain(effect)}"


def _relation(effect: Interval, better: str, worse: str, neither: str) -> str:
    return better if effect.low > 0 else worse if effect.high < 0 else neither
