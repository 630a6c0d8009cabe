"""How often the verdicts of `[ablation]` are right, in simulated studies of known truth.

    python -m benchmarks.factors [--studies 100] [--factors 1 2 4 6]

Each study goes through the real planner at the default budget, and tunes a learning rate and a
width too. Its first factor either only moves the best learning rate, or is worth three deviations
of seed noise. Of the others, every second moves the best learning rate and the rest do nothing.
"""

import argparse
import math
import random
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.simulation import ACCURACY, SimulatedStudy
from dropscout.analysis.statistics import Rows, decide
from dropscout.analysis.table import TrialTable
from dropscout.spaces.configuration import Configuration

DEVIATION = 0.003
SHIFT = 0.45
"""In powers of ten. A twin that keeps the other side's learning rate loses over 3 deviations."""
NUISANCE = {"learning_rate": {"low": 1e-4, "high": 1e-1, "log": True}, "width": [32, 64, 128]}
FORMS: list[tuple[Any, Any]] = [
    ([0.0, 0.1, 0.2], 0.0),
    ([False, True], False),
    ({"low": 1e-4, "high": 1e-1, "log": True}, 0.0),
]
"""The values of a factor, and its control."""


@dataclass(frozen=True)
class Factors:
    count: int
    worth: float
    """Of the first factor, in deviations."""
    seed: int

    def train(self, configuration: Configuration, seed: int) -> float:
        params = configuration.params
        on = [bool(params[f"factor{index}"]) for index in range(self.count)]
        shifting = on[2 * bool(self.worth) :: 2]
        best = -2.5 + SHIFT * sum(each * (-1) ** index for index, each in enumerate(shifting))
        level = 0.8 - 0.05 * (math.log10(params["learning_rate"]) - best) ** 2
        level -= 0.004 * math.log2(params["width"] / 64) ** 2
        noise = random.Random(f"{self.seed} {configuration.key} {seed}").gauss(0, 1)
        return max(0.3, level) + DEVIATION * (self.worth * on[0] + noise)

    def study(self, **search: Any) -> TrialTable:
        forms = {f"factor{i}": FORMS[(i + self.seed) % len(FORMS)] for i in range(self.count)}
        space = NUISANCE | {name: values for name, (values, _) in forms.items()}
        ablation = {name: control for name, (_, control) in forms.items()}
        study = SimulatedStudy(self.train, [], space, {}, ablation=ablation, metric=ACCURACY)
        return study.run(seed=self.seed, **search)

    def judge(self) -> list[float]:
        table = self.study()
        worths = [each.worth for each in decide(Rows(table)).judgements]
        useless = worths[bool(self.worth) :]
        right = "helps" if self.worth else "no_gain"
        wrong = "helps" in useless or (bool(self.worth) and worths[0] == "no_gain")
        return [wrong, worths[0] == right, len(table.frame)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=100)
    parser.add_argument("--factors", type=int, nargs="+", default=[1, 2, 4, 6])
    options = parser.parse_args()
    print("factors  first factor   any false verdict  first is right  trainings")
    for count in options.factors:
        for worth, name in ((0, "shifts only"), (3, "3 deviations")):
            judged = [Factors(count, worth, seed).judge() for seed in range(options.studies)]
            wrong, right, trainings = np.mean(judged, axis=0)
            print(f"{count:7}  {name:13}{wrong:19.1%}{right:16.1%}{trainings:11.0f}", flush=True)


if __name__ == "__main__":
    main()
