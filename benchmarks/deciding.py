"""How often a study's verdict on dropout is right and decisive, beside two uses of stock Optuna.

    python -m benchmarks.deciding [--studies 400] [--cases null-2000 gain-10000 real]
        [--stock] [--next-steps] [--keep FOLDER]

`dropscout` is the real planner and analysis. `best-trial` runs TPE for the whole budget and takes
its best trial. `t-test` runs TPE for ten trainings fewer, retrains its best trial with dropout and
its best without on five seeds each, and decides by a paired t-test. Both stock methods see all of
the validation set. `real` replays `benchmarks.trained_table`, drawing its seeds with replacement.
"""

import argparse
import random
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from scipy import stats

from benchmarks import trained_table
from benchmarks.simulation import ACCURACY, SimulatedStudy, kept
from benchmarks.world import SITES, SPACES, World
from dropscout.analysis.findings import recommendation_for
from dropscout.spaces.configuration import Configuration
from dropscout.spaces.sections import DEFAULT_BUDGET
from dropscout.training.protocol import Outcome

MARGIN, STOCK_SEEDS = 0.005, 5
RATES = [0.1, 0.2, 0.3, 0.4, 0.5]
Figures = dict[str, float]


@dataclass(frozen=True)
class Case:
    gain: float | None
    """In points. None stands for the table of real trainings."""
    examples: int = 2000
    space: str = "usual"
    site_by_seed: float = 0.0
    search: Mapping[str, Any] = field(default_factory=dict)


CASES = {
    "null-2000": Case(0),
    "null-10000": Case(0, 10_000),
    "gain-2000": Case(1),
    "gain-10000": Case(1, 10_000),
    "plain-2000": Case(5),
    "plain-10000": Case(5, 10_000),
    "site-by-seed": Case(1, 10_000, site_by_seed=0.4),
    **{f"wide-{n}": Case(0, 10_000, "wide", search={"budget": n}) for n in (20, 30, 60, 120)},
    "real": Case(None),
}


class Problem:
    def __init__(self, case: Case, seed: int) -> None:
        self.case, self.seed = case, seed
        self._world = World(case.gain or 0, case.examples, seed, case.site_by_seed)
        self._table = trained_table.load() if case.gain is None else None
        self.sites, self.space, self.rates = list(SITES), SPACES[case.space], RATES
        self.best = (
            self._world.truth({}, {"l2": 1e-5, "learning_rate": 2e-3}) + (case.gain or 0)
        ) / 100
        self.helps = bool(case.gain)
        if self._table:
            tables = trained_table.TABLES
            self.sites, self.rates = trained_table.SITES, tables["dropout"]["rates"]
            self.space = {"learning_rate": tables["space"]["learning_rate"]}
            best = max(self._table.configurations, key=self._table.mean)
            self.best, self.helps = self._table.mean(best), bool(best.dropout)

    def train(self, configuration: Configuration, seed: int) -> Outcome:
        if self._table is None:
            return self._world.train(configuration, seed)
        drawn = random.Random(f"{self.seed} {seed}").choice(self._table.seeds)
        return self._table.outcome(configuration, drawn)

    def truth(self, configuration: Configuration) -> float:
        if self._table:
            return self._table.mean(configuration)
        return self._world.truth(configuration.dropout, configuration.params) / 100

    def judged(self, verdict: str | None, chosen: Configuration, trainings: int) -> Figures:
        right, wrong = ("use_dropout", "no_dropout")[:: 1 if self.helps else -1]
        regret = self.best - self.truth(chosen)
        figures = {"right %": verdict == right, "false %": verdict == wrong}
        figures |= {"within the margin of the best %": regret <= MARGIN}
        return {name: 100 * value for name, value in figures.items()} | {
            "regret in points": 100 * regret,
            "trainings": trainings,
        }


def ours(problem: Problem, next_steps: bool, path: Path | None) -> Figures:
    study = SimulatedStudy(
        problem.train, problem.sites, problem.space, {"rates": problem.rates}, metric=ACCURACY
    )
    search = {"seed": problem.seed, **problem.case.search}
    table = kept(None if next_steps else path, lambda: study.run(**search))
    found = recommendation_for(table)
    figures = problem.judged(found.verdict, found.configuration, len(table.frame))
    if found.gain and found.leader and found.baseline:
        leader, baseline = (problem.truth(s.configuration) for s in (found.leader, found.baseline))
        figures["covered %"] = 100 * (found.gain.low <= leader - baseline <= found.gain.high)
    if next_steps and found.seeds_needed and found.next_step:
        figures["next step claims %"] = int(re.findall(r"(\d+)%", found.next_step)[0])
        later = recommendation_for(study.run(**search, confirm_seeds=found.seeds_needed))
        figures["next step settles %"] = 100 * (later.verdict != "inconclusive")
    return figures


def stock(problem: Problem) -> dict[str, Figures]:
    def score(configuration: Configuration, seed: int) -> float:
        return float(np.mean(list(problem.train(configuration, seed).scores.values())))

    def objective(trial: optuna.Trial) -> float:
        rate = trial.suggest_categorical("rate", problem.rates)
        dropout = {s: rate * trial.suggest_categorical(s, [False, True]) for s in problem.sites}
        params = {
            key: trial.suggest_float(key, **values)
            if isinstance(values, dict)
            else trial.suggest_categorical(key, values)
            for key, values in problem.space.items()
        }
        tried.append(configuration := Configuration(dropout, params))
        return score(configuration, trial.number)

    tried: list[Configuration] = []
    budget = problem.case.search.get("budget", DEFAULT_BUDGET)
    sampler = optuna.samplers.TPESampler(seed=problem.seed)
    study = optuna.create_study(sampler=sampler, direction="maximize")
    # As a careful user would, so that no dropout is tried at all.
    study.enqueue_trial(dict.fromkeys(problem.sites, False))
    study.optimize(objective, n_trials=budget)
    ranked = sorted(study.trials, key=lambda trial: -(trial.value or 0))
    best = tried[ranked[0].number]
    earlier = [tried[t.number] for t in ranked if t.number < budget - 2 * STOCK_SEEDS]
    pair = [next(c for c in earlier if bool(c.dropout) == on) for on in (True, False)]
    seeds = range(budget, budget + STOCK_SEEDS)
    test = stats.ttest_rel(*([score(c, seed) for seed in seeds] for c in pair))
    low, high = test.confidence_interval()
    verdict = "use_dropout" if low > 0 else "no_dropout" if high < MARGIN else None
    return {
        "best-trial": problem.judged("use_dropout" if best.dropout else "no_dropout", best, budget),
        "t-test": problem.judged(verdict, pair[int(not low + high > 0)], budget),
    }


def averages(studies: list[Figures]) -> str:
    names = dict.fromkeys(name for figures in studies for name in figures)
    values = {name: [figures[name] for figures in studies if name in figures] for name in names}
    return "; ".join(
        f"{name} {np.mean(some):.3g}" + f" (of {len(some)})" * (len(some) < len(studies))
        for name, some in values.items()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=400)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--stock", action="store_true", help="run the stock methods instead")
    parser.add_argument("--next-steps", action="store_true", help="follow each one, once")
    parser.add_argument("--keep", type=Path, help="a folder for the studies' tables")
    options = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    for name in options.cases:
        studies = []
        for seed in range(options.studies):
            problem = Problem(CASES[name], seed)
            path = options.keep and options.keep / f"{name}-{seed}.pickle"
            studies.append(
                stock(problem)
                if options.stock
                else {"dropscout": ours(problem, options.next_steps, path)}
            )
        for method in studies[0]:
            print(f"{name}, {method}: {averages([s[method] for s in studies])}", flush=True)


if __name__ == "__main__":
    main()
