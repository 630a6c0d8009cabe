"""Which one site is best?"""

from dataclasses import dataclass
from typing import Any, Self

from dropscout.analysis.findings.answer import Answer, Context
from dropscout.analysis.findings.best import Best
from dropscout.analysis.findings.data_sizes import training_examples, trend
from dropscout.analysis.findings.paper import EMBEDDING, RECURRENT, Comparison
from dropscout.analysis.interval import Interval, positive
from dropscout.analysis.results import DataSize, Reply, SiteEffect
from dropscout.analysis.statistics import Comparisons
from dropscout.analysis.wording import Units, sentences

_MUCH_DATA = 100_000
"""Between the paper's two corpora, of 23,596 and 549,367 training pairs."""


@dataclass(frozen=True)
class SingleSite(Answer):
    key = "single_site"
    title = "Which one site?"
    yes, no = "One helps.", "None is worth having."
    not_tested = "No site was trained alone."
    paper_claim = "advise embedding with much data and recurrent with little"

    reply: Reply
    best: Best
    site: str
    runner_up: str | None
    lead: Interval | None
    close: bool
    """Whether the lead's estimate is below the margin."""
    effect: SiteEffect | None
    data_sizes: tuple[DataSize, ...]

    @classmethod
    def infer(cls, context: Context) -> Self | None:
        comparisons, design = context.comparisons, context.comparisons.design
        if not (single := design.one_site()).any():
            return None
        best = Best.of(comparisons, single)
        (site,) = best.score.configuration.dropout
        own = design.placed([site])
        found = comparisons.compare(own, single & ~own)
        runner_up, ahead = (design.sites_of(found.rival)[0], found.gain) if found else (None, None)
        reply: Reply = "yes" if best.gain is None and positive(ahead) else best.reply
        effect = next((effect for effect in context.ablation.sites if effect.site == site), None)
        close = ahead is not None and ahead.estimate < comparisons.margin
        return cls(reply, best, site, runner_up, ahead, close, effect, context.data_sizes)

    def evidence(self) -> dict[str, Any]:
        own = {"site": self.site, "runner_up": self.runner_up, "lead": self.lead}
        effects = (
            {"average": self.effect.average, "tuned": self.effect.tuned} if self.effect else {}
        )
        return self.best.evidence() | own | effects

    def summarise(self, units: Units) -> str:
        text = self.best.summarise("single site", units)
        if self.best.reply == "yes" and self.runner_up and not positive(self.lead):
            rival = units.site(self.runner_up)
            close, ahead = f"{rival} may be as good", f"its lead over {rival} is not certain"
            text += f", though {close if self.close else ahead}"
        return f"{text}."

    def describe(self, units: Units) -> str:
        parts, effect = [self.best.describe("single site", units)], self.effect
        if self.lead:
            relation = "is ahead of" if positive(self.lead) else "is not clearly ahead of"
            rival = f"the next site, {units.site(self.runner_up or '')}"
            parts.append(f"It {relation} {rival}: {units.gain(self.lead)}.")
        if (
            effect
            and effect.average
            and effect.tuned
            and effect.average.high < 0 < effect.tuned.estimate
        ):
            parts.append(
                f"Over all configurations {units.site(self.site)} hurts on average, "
                f"{units.gain(effect.average)}, yet it leads when tuned: take it only with the "
                "settings that go with it."
            )
        return sentences(*parts, trend(self.data_sizes))

    def beside_paper(self, comparisons: Comparisons) -> Comparison:
        site, trainings = self.site, comparisons.trainings
        if self.runner_up is None:
            return Comparison(None, f"only {site} was trained alone")
        if self.best.reply == "no":
            return Comparison(False, "even the leading site is no help")
        examples = training_examples(trainings.table, comparisons.model.trained.train_size)
        advised = [EMBEDDING, RECURRENT]
        if examples is not None:
            advised = [EMBEDDING if examples >= _MUCH_DATA else RECURRENT]
        elif site in advised:
            needs = f"which agrees if it had {'much' if site == EMBEDDING else 'little'} data"
            return Comparison(None, f"{site} leads, {needs}, but its table has no train_size")
        if not any(comparisons.design.placed([one]).any() for one in advised):
            return Comparison(None, f"{' or '.join(advised)} was not trained alone")
        amount = f" with {examples:,} training examples" if examples else ""
        return Comparison(site in advised, f"{site} leads{amount}", positive(self.lead))
