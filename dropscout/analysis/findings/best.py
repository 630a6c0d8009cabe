"""The best of a group of placements against no dropout, which several questions start with."""

from dataclasses import dataclass
from typing import Any

from dropscout.analysis.interval import Interval
from dropscout.analysis.results import Reply, Score
from dropscout.analysis.statistics import Comparisons, Mask
from dropscout.analysis.wording import Units, counted


def reply_to(gain: Interval | None, margin: float) -> Reply:
    """Whether there is a gain: yes if it is shown, no if one of the margin is ruled out."""
    if gain is None:
        return "open"
    return "yes" if gain.low > 0 else "no" if gain.high < margin else "open"


@dataclass(frozen=True)
class Best:
    score: Score
    gain: Interval | None
    reply: Reply
    candidates: int
    harms: bool
    """Whether it is shown to lose more than the margin."""
    promising: bool
    """Whether it is the verdict's leader, and its estimate reaches the margin."""
    leads: bool
    outshines: bool
    """Whether its estimate is above that of the confirmed leader."""

    @classmethod
    def of(cls, comparisons: Comparisons, among: Mask) -> Best:
        """Its gain is that of its sites, as the table of site effects has it."""
        design, none = comparisons.design, comparisons.no_dropout
        overall = comparisons.compare(among, none)
        best = overall.winner if overall else comparisons.best(among)
        own = comparisons.compare(design.placed(design.sites_of(best)), none)
        gain = own.gain if own else None
        reply = reply_to(gain, comparisons.margin)
        # Another placement may gain more than the leading one, if less is known about it.
        if reply == "no" and overall and reply_to(overall.gain, comparisons.margin) != "no":
            reply = "open"
        score = comparisons.shown(own.winner if own else best)
        harms = own is not None and own.gain.high < -comparisons.margin
        leads = own is not None and own.winner == comparisons.leader
        promising = leads and own is not None and own.gain.estimate >= comparisons.margin
        candidates = len(comparisons.trained(among))
        confirmed = comparisons.confirmed_gain
        outshines = bool(gain and confirmed and not leads and gain.estimate > confirmed.estimate)
        return cls(score, gain, reply, candidates, harms, promising, leads, outshines)

    def evidence(self) -> dict[str, Any]:
        found = {"dropout": self.score.configuration.dropout, "value": self.score.value}
        return found | {"trainings": self.score.trainings, "gain": self.gain}

    def summarise(self, noun: str, units: Units) -> str:
        """Without a full stop."""
        name = units.dropout(self.score.configuration)
        if self.gain is None:
            return f"The best {noun} is {name}, but nothing was trained without dropout"
        if self.reply == "yes":
            # The verdict has just given the leader's gain.
            gains = f", which gains {units.gain(self.gain)}" * (not self.leads)
            if self.outshines:
                gains = ", which may be as good as the recommendation"
            return f"The best {noun} is {name}{gains}"
        if self.reply == "no":
            return f"No {noun} gives a worthwhile gain"
        return f"No {noun} is shown to help" + f"; the most promising is {name}" * self.promising

    def describe(self, noun: str, units: Units) -> str:
        """The gain is at like settings, so a raw score beside it would not add up."""
        source = counted(self.score.trainings, "training")
        if self.candidates > 1:
            source += f"; the best of {counted(self.candidates, 'configuration')}"
        text = f"The leading {noun} is {units.dropout(self.score.configuration)} ({source})."
        if self.gain is None:
            return f"{text} No training without dropout is complete to compare with."
        outcome = {
            "yes": "It beats no dropout",
            "no": "It gives no worthwhile gain over no dropout",
            "open": "It is not shown to beat no dropout",
        }[self.reply]
        if self.harms:
            outcome = "It is worse than no dropout"
        unsure = " Only the recommendation was confirmed as the leader." * self.outshines
        return f"{text} {outcome}: {units.gain(self.gain)}.{unsure}"
