"""Regret of the recommended configuration, beside that of stock Optuna's best trial.

    python -m benchmarks.regret [--problems protein naval-no-sites 5-sites TABLE.csv] [--seeds 20]
        [--methods auto:100 auto:60 stock-tpe:200 stock-gp:100] [--through-ray]

A method is a sampler and a budget; ours includes the default confirmation. It runs on two
simulated workers, or with `--through-ray` in `dropscout.run`. Stock samplers run one trial at a
time, with ordered values as integers and with the logarithm of a loss.
"""

import argparse
import itertools
import math
import os
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import optuna

import dropscout
from benchmarks.problems import TABLES, Problem, load_problem
from benchmarks.simulation import ACCURACY, LOSS, SimulatedStudy
from dropscout.analysis.findings.assemble import recommendation_for
from dropscout.search.execution.cluster import connect
from dropscout.search.resources.allocation import Node
from dropscout.spaces.configuration import Configuration

METHODS = ("auto:100", "auto:60", "stock-tpe:100", "stock-tpe:200", "stock-gp:100")
STOCK = {"stock-tpe": optuna.samplers.TPESampler, "stock-gp": optuna.samplers.GPSampler}


def simulated(problem: Problem, search: dict[str, Any], pack_size: int) -> Configuration:
    study = SimulatedStudy(
        lambda c, seed: problem.train(c.dropout, c.params, seed),
        problem.sites,
        problem.space,
        problem.dropout,
        metric=ACCURACY if problem.maximize else LOSS,
        pack_size=pack_size,
    )
    return recommendation_for(study.run(**search)).configuration


def through_ray(problem: Problem, search: dict[str, Any]) -> Configuration:
    def objective(trial: dropscout.Trial) -> float:
        return problem.train(trial.dropout, trial.params, trial.seed)

    study = dropscout.Study(
        model={"objective": objective},
        space=problem.space,
        dropout={"sites": problem.sites, **problem.dropout},
        search={**search, "direction": "maximize" if problem.maximize else "minimize"},
    )
    with tempfile.TemporaryDirectory() as out:
        return dropscout.run(study, out=out, progress=False).recommendation.configuration


def stock(problem: Problem, sampler: str, budget: int, seed: int) -> Configuration:
    def suggest(trial: optuna.trial.BaseTrial, name: str, values: Any) -> Any:
        if isinstance(values, dict):
            return trial.suggest_float(name, **values)
        if isinstance(values[0], str | bool):
            return trial.suggest_categorical(name, values)
        return values[trial.suggest_int(name, 0, len(values) - 1)]

    def choose(trial: optuna.trial.BaseTrial) -> Configuration:
        listed = problem.dropout["rates"]
        if problem.dropout["per_site"]:
            rates = {site: suggest(trial, site, [0.0, *listed]) for site in problem.sites}
        else:
            rate = suggest(trial, "rate", listed)
            rates = {site: rate * suggest(trial, site, [False, True]) for site in problem.sites}
        return Configuration(rates, {k: suggest(trial, k, v) for k, v in problem.space.items()})

    def objective(trial: optuna.Trial) -> float:
        chosen = choose(trial)
        score = problem.train(chosen.dropout, chosen.params, seed + trial.number)
        return -score if problem.maximize else math.log(score)

    study = optuna.create_study(sampler=STOCK[sampler](seed=seed))
    study.optimize(objective, n_trials=budget)
    return choose(optuna.trial.FixedTrial(study.best_params))


def regret(name: str, method: str, seed: int, options: argparse.Namespace) -> float:
    problem = load_problem(name, options.data, seed)
    sampler, budget = method.split(":")
    search = {"sampler": sampler, "budget": int(budget), "seed": seed}
    if sampler in STOCK:
        pick = stock(problem, sampler, int(budget), seed)
    elif options.through_ray:
        pick = through_ray(problem, search)
    else:
        pick = simulated(problem, search, options.pack_size)
    return problem.regret(pick.dropout, pick.params)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("DROPSCOUT_TEST_DATA", "."))
    parser.add_argument("--problems", nargs="+", default=list(TABLES))
    parser.add_argument("--methods", nargs="+", default=METHODS)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--pack-size", type=int, default=16, help="of the simulated workers")
    parser.add_argument("--through-ray", action="store_true")
    options = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    print(f"{'problem':<20}{'method':<16}{'median':>8}{'quartiles':>18}{'mean':>8}")
    with ExitStack() as stack:
        if options.through_ray:
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            stack.enter_context(connect(None, lambda: Node(2, 0, 0), scratch, None))
        for name, method in itertools.product(options.problems, options.methods):
            regrets = [regret(name, method, seed, options) for seed in range(options.seeds)]
            low, median, high = np.quantile(regrets, [0.25, 0.5, 0.75])
            figures = f"{median:8.3f}{low:9.3f}{high:9.3f}{np.mean(regrets):8.3f}"
            print(f"{name:<20}{method:<16}{figures}", flush=True)


if __name__ == "__main__":
    main()
