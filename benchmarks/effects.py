"""How often the site effects, safe rates and findings are right, in studies of known truth.

    python -m benchmarks.effects [--studies 100]

`judge` takes any simulated study. This command runs it on grids and random designs.
"""

import argparse
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.world import SITES, SPACES, Rates, World
from dropscout.analysis.findings import analyse
from dropscout.analysis.interval import Interval, positive
from dropscout.analysis.results import Analysis
from dropscout.analysis.statistics import Rows
from dropscout.analysis.table import TrialTable
from dropscout.spaces.configuration import Configuration

RATES = (0.1, 0.2, 0.3, 0.4, 0.5)
POINT = 0.01
Counts = dict[str, tuple[int, int]]
"""What was measured -> how often it held, and out of how many."""


@dataclass(frozen=True)
class Cliffs(World):
    """`embedding` has a plateau, `recurrent` a cliff, `mlp` a dip, and three sites together fail."""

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
    """Where dropout does nothing: any `yes` about it, or any effect stated in a finding's text."""
    about_dropout = [found for found in analysis.findings if found.question != "model_size"]
    stated = ("lead", "gain", "over_single_site", "everywhere_average", "everywhere_tuned")
    effects = [found.evidence.get(key) for found in about_dropout for key in stated]
    return any(
        found.answer == "yes" or found.evidence.get("worse_rates") for found in about_dropout
    ) or any(effect and not effect.low <= 0 <= effect.high for effect in effects)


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


def designed(world: World, design: str) -> TrialTable:
    """`grid`: three sites' subsets at three rates, on 3 seeds. `random`: 120 trainings on 8."""
    random = np.random.default_rng(world.seed)
    if design == "grid":
        subsets = itertools.chain(*(itertools.combinations(SITES[:3], n) for n in range(4)))
        placements = [dict.fromkeys(sites, rate) for sites in subsets for rate in RATES[::2]]
        params = {"l2": 1e-5, "learning_rate": 2e-3}
        configurations = dict.fromkeys(Configuration(dropout, params) for dropout in placements)
        plan = list(itertools.product(configurations, range(3)))
    else:
        space = SPACES["wide" if design == "random, wide" else "usual"]
        plan = [(_drawn(random, space), number % 8) for number in range(120)]
    outcomes = [world.train(configuration, seed) for configuration, seed in plan]
    rows = [
        {f"dropout.{site}": configuration.dropout.get(site, 0.0) for site in SITES}
        | {**configuration.params, "seed": seed, "trial": trial, **outcomes[trial].scores}
        for trial, (configuration, seed) in enumerate(plan)
    ]
    halves = outcomes[0].scores
    return TrialTable(
        name=design,
        frame=pd.DataFrame(rows),
        params=tuple(plan[0][0].params),
        adaptive=False,
        examples=dict.fromkeys(halves, world.examples // 2),
        example_scores={h: {n: o.examples[h] for n, o in enumerate(outcomes)} for h in halves},
    )


def _drawn(random: np.random.Generator, space: dict[str, Any]) -> Configuration:
    sites = random.permutation(SITES)[: random.choice([0, 1, 1, 1, 2, 2, 3])].tolist()
    params = {
        name: random.choice(values).item()
        if isinstance(values, list)
        else float(np.exp(random.uniform(np.log(values["low"]), np.log(values["high"]))))
        for name, values in space.items()
    }
    return Configuration(dict.fromkeys(sites, random.choice(RATES).item()), params)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=100)
    parser.add_argument("--designs", nargs="+", default=["grid", "random", "random, wide"])
    options = parser.parse_args()
    truths = {
        "no effect": lambda seed: World(0, 10_000, seed),
        "a point": lambda seed: World(1, 10_000, seed),
        "a point, site_by_seed 0.4": lambda seed: World(1, 10_000, seed, 0.4),
        "cliffs": lambda seed: Cliffs(1, 10_000, seed),
    }
    for design, (name, make) in itertools.product(options.designs, truths.items()):
        worlds = map(make, range(options.studies))
        judged = (judge(world, analyse([designed(world, design)])) for world in worlds)
        print(f"{design}, {name}: {summary(judged)}", flush=True)


if __name__ == "__main__":
    main()
