"""Does what one factor is worth depend on another?"""

from dataclasses import dataclass
from typing import Any, Self

from dropscout.analysis.findings.answer import Answer, Context
from dropscout.analysis.interval import Interval
from dropscout.analysis.results import Reply
from dropscout.analysis.statistics import FactorPair, factor_pairs
from dropscout.analysis.table import TrialTable
from dropscout.analysis.wording import Units, having, lacking, sentences, some

_IN_SUMMARY = 2


@dataclass(frozen=True)
class Interplay(Answer):
    key = "interplay"
    title = "Do the factors interact?"
    yes, no = "Yes.", "No."
    not_tested = "No two factors were trained together, each alone and both off."

    reply: Reply
    pairs: list[FactorPair]

    @classmethod
    def is_asked(cls, table: TrialTable) -> bool:
        return len(table.factors) > 1

    @classmethod
    def infer(cls, context: Context) -> Self | None:
        pairs, margin = factor_pairs(context.comparisons), context.comparisons.margin
        if not pairs:
            return None
        slight = all(pair.extra.low > -margin and pair.extra.high < margin for pair in pairs)
        reply: Reply = "yes" if any(pair.real for pair in pairs) else "no" if slight else "open"
        # Each is told of the factor whose effect changes sign, if one does.
        pairs = [max(pair, pair.turned(), key=_clarity) for pair in pairs]
        return cls(reply, sorted(pairs, key=lambda pair: -abs(pair.extra.estimate)))

    def evidence(self) -> dict[str, Any]:
        pairs = [
            {"factors": [pair.factor.name, pair.other.name], "interact": pair.real}
            | {"extra": pair.extra, "with_other": pair.beside, "without_other": pair.apart}
            for pair in self.pairs
        ]
        return {"pairs": pairs}

    def summarise(self, units: Units) -> str:
        if self.reply == "no":
            return "The factors do not interact: their effects simply add up."
        if self.reply == "open":
            return "No interaction between the factors was found."
        found = [_clause(pair) for pair in self.pairs if pair.real]
        return f"There is an interaction: {some(found, _IN_SUMMARY, 'more such')}."

    def describe(self, units: Units) -> str:
        parts = [
            f"{pair.factor.name} gives {units.gain(pair.apart)} {lacking(pair.other)}, and "
            f"{units.gain(pair.beside)} {having(pair.other)}."
            for pair in self.pairs
            if pair.real
        ]
        return sentences(self.summarise(units), *parts)


def _clause(pair: FactorPair) -> str:
    name, off, on = pair.factor.name, lacking(pair.other), having(pair.other)
    apart, beside = _verb(pair.apart), _verb(pair.beside)
    if apart != beside:
        return f"{name} {apart} {off} but {beside} {on}"
    return f"{name} is worth {'more' if pair.extra.estimate > 0 else 'less'} {on} than {off}"


def _clarity(pair: FactorPair) -> tuple[bool, bool]:
    verbs = {_verb(pair.apart), _verb(pair.beside)}
    return verbs == {"helps", "hurts"}, len(verbs) > 1


def _verb(gain: Interval) -> str:
    return "helps" if gain.low > 0 else "hurts" if gain.high < 0 else "has no clear effect"
