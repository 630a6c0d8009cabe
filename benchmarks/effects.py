"""How often the site effects, safe rates and findings are right, in studies of known truth.

    python -m benchmarks.effects [--studies 100] [--keep FOLDER]

Each study goes through the real planner at the default budget.
"""

import argparse
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.simulation import ACCURACY, SimulatedStudy, kept
from benchmarks.world import SITES, SPACES, Rates, World
from dropscout.analysis.findings import analyse
from dropscout.analysis.interval import Interval, positive
from dropscout.analysis.results import Analysis
from dropscout.analysis.statistics import Rows
from dropscout.analysis.table import TrialTable

POINT = 0.01
Counts = dict[str, tuple[int, int]]
"""What was measured -> how often it held, and out of how many."""


@dataclass(frozen=True)
class Cliffs(World):
    """`embedding` has a plateau, `recurrent` a cliff, `mlp` a dip, and much dropout fails."""

    def dropout_effect(self, dropout: Rates) -> float:
        embedding, recurrent, intra, _, mlp = (dropout.get(site, 0.0) for site in SITES)
        alone = (embedding > 0.15) - 3 * (recurrent > 0.35) - 1.5 * (0.25 < mlp < 0.35)
        return self.gain * (
            alone - 2 * (min(embedding, intra) > 0.25) - 4 * (sum(dropout.values()) > 1.1)
        )


def judge(world: World, analysis: Analysis) -> Counts:
    """Give `summary` one of these for each study."""
    counts = coverage(world, analysis) | safe_rates(world, analysis)
    if world.gain:
        return counts | site_found(analysis)
    return counts | {"findings make a false claim": (false_claim(analysis), 1)}


def summary(studies: Iterable[Counts]) -> str:
    totals: dict[str, Any] = {}
    for counts in studies:
        for name, pair in counts.items():
            totals[name] = totals.get(name, 0) + np.array(pair)
    return "; ".join(f"{name} {hits / n:.1%} of {n}" for name, (hits, n) in totals.items() if n)


def site_found(analysis: Analysis) -> Counts:
    """Whether the table of site effects shows `embedding` to help."""
    effects = [effect for effect in analysis.ablation.sites if effect.site == SITES[0]]
    shown = [(e.alone, e.in_best, e.average, e.tuned, e.shapley) for e in effects]
    return {
        "site found": (any(positive(at) for row in shown for at in row), 1),
        "site found alone": (any(positive(row[0]) for row in shown), 1),
    }


def coverage(world: World, analysis: Analysis) -> Counts:
    """Of each site effect and each rate's, by kind. A comparison of bests is at like settings."""
    held: dict[str, list[bool]] = {}
    for kind, found, truth in _effects(world, analysis):
        if found and found.bounded:
            held.setdefault(kind, []).append(found.low <= truth * POINT <= found.high)
    sites = [one for kind, each in held.items() if kind != "rate" for one in each]
    counts = {f"{kind} covers": (sum(each), len(each)) for kind, each in held.items()}
    return {"site effects cover": (sum(sites), len(sites))} | counts


def safe_rates(world: World, analysis: Analysis) -> Counts:
    """A rate loses against its placement's truly best rate among those tried, or no dropout."""
    losses, tried = [], 0
    for curve in (curve for curve in analysis.ablation.placements if len(curve.levels) > 1):
        worth = [world.dropout_effect(at.best.configuration.dropout) for at in curve.levels]
        tried += len(worth)
        losses += [
            max(0, *worth) - own
            for own, at in zip(worth, curve.levels, strict=True)
            if at.standing == "safe"
        ]
    return {
        "rates called safe": (len(losses), tried),
        "safe rates lose over a point": (sum(loss > 1 for loss in losses), len(losses)),
    }


def false_claim(analysis: Analysis) -> bool:
    """Where dropout does nothing: any `yes`, or any effect that a finding's text states."""
    findings = analysis.findings
    stated = ("lead", "over_single_site", "everywhere_average", "everywhere_tuned")
    effects = [found.evidence.get(key) for found in findings for key in stated]
    return (
        any(found.answer == "yes" or found.evidence.get("worse_rates") for found in findings)
        or any("is worse than no dropout" in found.text for found in findings)
        or any(effect and not effect.low <= 0 <= effect.high for effect in effects)
    )


def _effects(world: World, analysis: Analysis) -> Iterator[tuple[str, Interval | None, float]]:
    trainings = Rows(analysis.table)
    rows = np.flatnonzero(trainings.complete)
    first = rows[np.unique(trainings.configuration[rows], return_index=True)[1]]
    trained = [trainings.design.configuration(row).dropout for row in first]
    worth, leader = world.dropout_effect, analysis.recommendation.leader
    leading = set(leader.configuration.dropout) if leader else set()

    def best(among: Iterable[Rates]) -> float:
        return max(map(worth, among), default=np.nan)

    def placed(sites: Iterable[str]) -> float:
        return best(dropout for dropout in trained if set(dropout) == set(sites))

    def off(dropout: Rates, sites: Sequence[str]) -> float:
        return worth({site: rate for site, rate in dropout.items() if site not in sites})

    for effect in analysis.ablation.sites:
        on = [dropout for dropout in trained if effect.site in dropout]
        sites = effect.together
        yield "average", effect.average, float(np.mean([worth(d) - off(d, sites) for d in on]))
        yield "tuned", effect.tuned, best(on) - best(d for d in trained if effect.site not in d)
        yield "alone", effect.alone, placed(sites)
        yield "in the leader", effect.in_best, placed(leading) - placed(leading - set(sites))
    for pair in analysis.ablation.interactions:
        one, other = (name.split(" + ") for name in pair.sites)
        both = [d for d in trained if one[0] in d and other[0] in d]
        extra = [worth(d) - off(d, one) - off(d, other) + off(d, one + other) for d in both]
        yield "interaction", pair.effect, float(np.mean(extra))
    for curve in analysis.ablation.placements:
        truths = {at.value: worth(at.best.configuration.dropout) for at in curve.levels}
        yield from (
            ("rate", at.tuned, truths[at.value] - truths[curve.reference]) for at in curve.levels
        )


def planned(world: World, name: str, keep: Path | None) -> TrialTable:
    study = SimulatedStudy(world.train, SITES, SPACES["usual"], {}, metric=ACCURACY)
    return kept(keep and keep / f"{name}-{world.seed}.pickle", lambda: study.run(seed=world.seed))


TRUTHS = {
    "null-2000": lambda seed: World(0, 2000, seed),
    "null-10000": lambda seed: World(0, 10_000, seed),
    "gain-2000": lambda seed: World(1, 2000, seed),
    "gain-10000": lambda seed: World(1, 10_000, seed),
    "site-by-seed": lambda seed: World(1, 10_000, seed, 0.4),
    "cliffs": lambda seed: Cliffs(1, 10_000, seed),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=100)
    parser.add_argument("--truths", nargs="+", choices=TRUTHS, default=TRUTHS)
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    for name in options.truths:
        worlds = map(TRUTHS[name], range(options.studies))
        judged = (judge(world, analyse([planned(world, name, options.keep)])) for world in worlds)
        print(f"{name}: {summary(judged)}", flush=True)


if __name__ == "__main__":
    main()
