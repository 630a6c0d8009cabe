"""How often the verdict is wrong, in simulated studies whose truth is known.

    python -m benchmarks.calibration [--studies 1000]

Scores are in units of the seed noise's standard deviation. Each simulated table goes through the
function that decides a report's recommendation.
"""

import argparse
import itertools
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from dropscout.analysis.statistics import Rows, decide
from dropscout.analysis.table import TrialTable

SITES = ("first", "second", "third")
SUBSETS = np.array(list(itertools.product([0, 1], repeat=len(SITES))))
DROPOUT = np.unique(np.concatenate([SUBSETS * rate for rate in (0.1, 0.3, 0.5)]), axis=0)
RATES, L2 = np.repeat(DROPOUT, 2, axis=0), np.tile([1e-5, 1e-4], len(DROPOUT))
NONE = ~RATES.any(axis=1)
GRID_SEEDS, CONFIRM_SEEDS, FINALISTS, BUDGET, EXAMPLES = 4, 5, 3, 40, 100

Search = Literal["grid", "adaptive", "single runs", "unconfirmed"]
Truth = Literal["null", "mixed", "site"]


@dataclass(frozen=True)
class Scenario:
    search: Search
    """`single runs` is a grid with one seed; `unconfirmed`, an adaptive search and no more."""
    heavy_tails: bool
    shared_seeds: bool = False
    """Each seed adds the same to every configuration, with twice the deviation of the noise."""
    evaluation_set: bool = False
    """A finite evaluation set favours some sites and configurations on every seed."""


_EXTRAS = list(itertools.product([False, True], repeat=2))
_SEARCHES: dict[Search, list[tuple[bool, ...]]] = {
    "grid": [*_EXTRAS],
    "adaptive": [*_EXTRAS],
    "single runs": [_EXTRAS[0], _EXTRAS[-1]],
    "unconfirmed": [_EXTRAS[0], _EXTRAS[-1]],
}
SCENARIOS = [
    Scenario(search, heavy_tails, *extras)
    for search, tried in _SEARCHES.items()
    for heavy_tails, extras in itertools.product([False, True], tried)
]


class World:
    """One simulated study."""

    def __init__(self, scenario: Scenario, truth: Truth, random: np.random.Generator) -> None:
        self.scenario, self.random = scenario, random
        self.truth = {
            "null": np.zeros(len(RATES)),
            "mixed": random.normal(size=len(RATES)),
            "site": 3.0 * (RATES[:, 0] > 0),
        }[truth]
        self.seed_effects = 2 * random.normal(size=200) * scenario.shared_seeds
        self.adaptive = scenario.search in ("adaptive", "unconfirmed")
        columns = ("validation", "reserved") if scenario.search == "adaptive" else ("validation",)
        self.luck = {column: self._evaluation_set() for column in columns}
        self.rows: list[dict[str, Any]] = []
        self.examples: dict[str, dict[int, Any]] = {column: {} for column in columns}
        self.seeds = {stage: np.zeros(len(RATES), dtype=int) for stage in ("explore", "confirm")}
        self.totals = np.zeros(len(RATES))
        self.finalists: list[int] = []

    def _evaluation_set(self) -> Any:
        if not self.scenario.evaluation_set:
            return None
        by_site = (RATES > 0) @ self.random.normal(size=(len(SITES), EXAMPLES))
        own = self.random.normal(size=(len(RATES), EXAMPLES))
        return np.sqrt(EXAMPLES) * (0.5 * (by_site + own) + self.random.normal(size=EXAMPLES))

    def train(self, configuration: int, stage: str, look: int) -> None:
        seed = self.seeds[stage][configuration] + 100 * (stage == "confirm")
        self.seeds[stage][configuration] += 1
        heavy = self.scenario.heavy_tails
        noise = self.random.standard_t(3) / np.sqrt(3) if heavy else self.random.normal()
        row = {
            "trial": len(self.rows),
            "stage": stage,
            "seed": seed,
            "look": look,
            "configuration": configuration,
        }
        for column, luck in self.luck.items():
            row[column] = 1000 + self.truth[configuration] + self.seed_effects[seed] + noise
            if luck is not None:
                flips = 0.5 * np.sqrt(EXAMPLES) * self.random.normal(size=EXAMPLES)
                self.examples[column][row["trial"]] = scores = (
                    row[column] + luck[configuration] + flips
                )
                row[column] = scores.sum() / EXAMPLES
        self.totals[configuration] += row["validation"] * (stage == "explore")
        self.rows.append(row)

    def means(self) -> Any:
        count = self.seeds["explore"]
        return np.where(count > 0, self.totals / np.maximum(count, 1), -np.inf)

    def run(self, look: int) -> None:
        if not self.adaptive:
            seeds = GRID_SEEDS if self.scenario.search == "grid" else 1
            for configuration, _ in itertools.product(range(len(RATES)), range(seeds)):
                self.train(configuration, "explore", look)
            return
        # Both baselines and some at random; then the best again, or their neighbours.
        for configuration in (*np.flatnonzero(NONE), *self.random.choice(len(RATES), BUDGET // 3)):
            self.train(configuration, "explore", look)
        while self.seeds["explore"].sum() < BUDGET * look:
            parent = self.random.choice(np.argsort(-self.means())[:FINALISTS])
            near = np.flatnonzero(((RATES > 0) != (RATES[parent] > 0)).sum(axis=1) <= 1)
            again = self.random.random() < 0.3
            self.train(parent if again else self.random.choice(near), "explore", look)
        if self.scenario.search == "unconfirmed":
            return
        ranked = np.argsort(-self.means())
        self.finalists = [*ranked[~NONE[ranked]][:FINALISTS], ranked[NONE[ranked]][0]]
        for configuration in self.finalists:
            while self.seeds["confirm"][configuration] < CONFIRM_SEEDS * look:
                self.train(configuration, "confirm", look)

    def table(self) -> TrialTable:
        columns = {key: np.array([row[key] for row in self.rows]) for key in self.rows[0]}
        configuration = columns.pop("configuration")
        columns |= {f"dropout.{site}": RATES[configuration, at] for at, site in enumerate(SITES)}
        final = np.isin(configuration, self.finalists) & (columns["stage"] == "confirm")
        return TrialTable(
            name="simulated",
            frame=pd.DataFrame(columns | {"l2": L2[configuration]}),
            params=("l2",),
            metric="score",
            margin=0.5,
            adaptive=self.adaptive,
            example_scores=self.examples,
            finalists=tuple(np.flatnonzero(final).tolist()),
        )

    def judge(self) -> dict[str, float]:
        """The verdict against the truth, beside simply taking the best trial."""
        decision = decide(Rows(self.table()))
        judgement, means = decision.judgements[0], decision.means
        lead = judgement.lead
        assert lead
        truth = self.truth[[self.rows[row]["configuration"] for row in means.rows]]
        truth = np.bincount(means.configuration, truth) / means.count
        # The interval must hold both the true gain of its winner and that of the truly best.
        gains = truth - truth[means.no_dropout].max()
        least, most = gains[lead.winner], gains[~means.no_dropout].max()
        used = judgement.worth == "helps"
        explored = [row for row in self.rows if row["stage"] == "explore"]
        best, plain = (
            max(
                (row for row in explored if among[row["configuration"]]),
                key=lambda row: row["validation"],
            )
            for among in (~NONE, NONE)
        )
        naive = best["validation"] - plain["validation"]
        return {
            "use_dropout": used,
            "covered": lead.gain.low <= least and most <= lead.gain.high,
            "found": used and means.design.on(SITES[0])[decision.chosen],
            "bias": lead.gain.estimate - truth[lead.winner] + truth[lead.rival],
            "best_trial_uses_dropout": naive > 0,
            "best_trial_bias": naive
            - self.truth[best["configuration"]]
            + self.truth[plain["configuration"]],
        }


def simulate(scenario: Scenario, truth: Truth, studies: int, seed: int = 0) -> pd.DataFrame:
    """Means over studies, in a row for the `first` look and one for an `extended` study.

    A study is extended only if it did not say `use_dropout`, as a hopeful user would do.
    """
    random, first, extended = np.random.default_rng(seed), [], []
    for _ in range(studies):
        world = World(scenario, truth, random)
        world.run(look=1)
        first.append(outcome := world.judge())
        if not outcome["use_dropout"]:
            world.run(look=2)
            outcome = world.judge()
        extended.append(outcome)
    looks = {"first": first, "extended": extended}
    return pd.DataFrame({name: pd.DataFrame(rows).mean() for name, rows in looks.items()}).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=1000)
    studies = parser.parse_args().studies
    print("Each pair is the first look / after an extension.\n")
    print(
        "| search | noise | also | false `use_dropout` % | best trial % | coverage % "
        "| site found % | overstated by | best trial |"
    )
    print("|---" * 3 + "|--:" * 6 + "|")
    truths: tuple[Truth, ...] = ("null", "mixed", "site")
    for seed, scenario in enumerate(SCENARIOS):
        null, mixed, site = (simulate(scenario, truth, studies, seed) for truth in truths)
        covered = pd.concat([null.covered, mixed.covered, site.covered], axis="columns").min(axis=1)
        shares = null.use_dropout, null.best_trial_uses_dropout, covered, site.found
        extras = ["seeds"] * scenario.shared_seeds + ["examples"] * scenario.evaluation_set
        line = [
            scenario.search,
            "heavy" if scenario.heavy_tails else "normal",
            ", ".join(extras),
            *(" / ".join(f"{100 * share:.1f}" for share in pair) for pair in shares),
            *(f"{null[bias]['first']:.2f}" for bias in ("bias", "best_trial_bias")),
        ]
        print(f"| {' | '.join(line)} |", flush=True)


if __name__ == "__main__":
    main()
