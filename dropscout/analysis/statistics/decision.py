"""The verdict: use dropout, do not, or cannot tell yet."""

from dataclasses import dataclass

from dropscout.analysis.interval import Interval
from dropscout.analysis.results import Verdict
from dropscout.analysis.statistics.leads import Lead, best_of, over_baseline
from dropscout.analysis.statistics.means import Means, confirmed, explored
from dropscout.analysis.statistics.rows import Rows


@dataclass(frozen=True)
class Decision:
    means: Means
    """What it rests on: the confirmation if there is one, else the exploration."""
    verdict: Verdict
    lead: Lead | None
    """Of dropout over none. None unless both were trained."""
    chosen: int
    expected: float


def decide(trainings: Rows) -> Decision:
    means = confirmed(trainings) or explored(trainings)
    found = over_baseline(means, ~means.no_dropout)
    if found is None:
        return Decision(means, "inconclusive", None, *best_of(means, means.count > 0))
    verdict = verdict_of(found.gain, means.margin())
    if verdict != "use_dropout" and found.gain.estimate < means.margin():
        return Decision(means, verdict, found, found.rival, found.rival_score)
    return Decision(means, verdict, found, found.winner, found.rival_score + found.gain.estimate)


def is_decided(trainings: Rows) -> bool:
    return decide(trainings).verdict != "inconclusive"


def verdict_of(gain: Interval, margin: float) -> Verdict:
    if gain.low > 0:
        return "use_dropout"
    return "no_dropout" if gain.high < margin else "inconclusive"
