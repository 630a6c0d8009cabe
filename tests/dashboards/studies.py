"""Studies for the pages to show: stored as a run stores them, but without training or Ray."""

import itertools
import math

import numpy as np
import pandas as pd

from dropscout import Study
from dropscout.search.prepare.experiment import prepare
from dropscout.search.record.compatibility import open_study
from dropscout.search.record.location import Location
from dropscout.search.record.parameters import Parameters
from dropscout.search.record.schema import StoredOutcome
from dropscout.search.record.store import Store
from dropscout.spaces.configuration import Configuration
from dropscout.training.protocol import Evaluation, Failure, Outcome, Pack

HOSTILE = "</script><b>&_%"
GRID_FIGURES = {
    *("gain", "model", "sites", "data_size", "placements", "interactions", "rates"),
    *("model_size", "settings", "curves", "progress"),
}


def objective(trial):
    raise NotImplementedError("results are recorded, not trained")


class Recorder:
    """Stands where the driver does, with scores that the caller chooses."""

    def __init__(self, folder, sites, space=None, storage=None, metric="accuracy", **tables):
        tables |= {"dropout": {"sites": sites}} if sites else {}
        study = Study(model={"objective": objective, "metric": metric}, space=space or {}, **tables)
        experiment = prepare(study)
        folder.mkdir(parents=True, exist_ok=True)
        self.store = Store(Location.of(folder, storage), writing=True)
        open_study(self.store, experiment, adaptive=False, command=None)
        self._parameters = Parameters(experiment.space, self.store.header.scales)
        self.store.update_header(scales=self._parameters.scales)

    def start(self, dropout, params=None, seed=0):
        pack = Pack((Configuration(dropout, params or {}),), seed)
        return self.store.add_pack(pack, "explore", self._parameters)[0].number

    def start_pack(self, *dropouts):
        pack = Pack(tuple(Configuration(dropout, {}) for dropout in dropouts), 0)
        return [each.number for each in self.store.add_pack(pack, "explore", self._parameters)]

    def fail(self, dropout, error, params=None):
        outcome = Outcome("failed", 1.0, failure=Failure("exception", error))
        self._end(self.start(dropout, params), outcome)

    def train(self, dropout, params=None, *, score, seed=0, state="complete", epochs=2):
        number = self.start(dropout, params, seed)
        curve = tuple(
            Evaluation(epoch, score * epoch / epochs, epoch, epoch / epochs)
            for epoch in range(1, epochs + 1)
        )
        for evaluation in curve:
            self.store.report(number, evaluation)
        self._end(number, Outcome(state, 1.0, curve, epochs, {"validation": score}))

    def _end(self, number, outcome):
        stored = StoredOutcome.of(outcome, (number,), {}, resumed=False)
        self.store.finish(number, outcome.state, stored)

    def finish(self):
        self.store.update_header(finished=True)


def stored_grid(folder, site):
    """`site` at 0.3 makes the best scores, and `late` at 0.3 with hidden_size 8 the worst."""
    space = {"hidden_size": [8, 16], "train_size": [100, 400]}
    recorder = Recorder(folder, [site, "late"], space)
    noise = np.random.default_rng(0)
    grid = itertools.product([0, 0.1, 0.3], [0, 0.3], *space.values(), range(2))
    for early, late, hidden, size, seed in grid:
        ruined = bool(late) and hidden == 8 and early < 0.3
        score = 0.7 + 0.1 * (early == 0.3) - late / 20 - 0.3 * ruined + noise.normal(0, 0.002)
        params = {"hidden_size": hidden, "train_size": size}
        recorder.train({site: early, "late": late}, params, score=score, seed=seed)
    recorder.finish()
    return folder


def many_sites(count=30, trainings=300):
    """Each site alone, then random placements. Every third site helps and the rest hurt."""
    generator = np.random.default_rng(0)
    on = generator.random((trainings, count)) < 0.12
    on[: count + 1] = np.eye(count + 1, count)
    rates = on * generator.choice([0.1, 0.2, 0.3, 0.4, 0.5], (trainings, 1))
    names = [
        f"dropout.encoder.layer.{n // 3}.{('attention', 'ffn', 'norm')[n % 3]}"
        for n in range(count)
    ]
    worth = [0.03 * math.cos(2 * math.pi * n / 3) * (1 + n / count) for n in range(count)]
    accuracy = 0.7 + rates @ worth + generator.normal(0, 0.002, trainings)
    return pd.DataFrame(rates, columns=names).assign(accuracy=accuracy, trial=range(trainings))


def long_paths():
    """Module paths that differ in the middle, large scores, and more columns than fit a page."""
    generator = np.random.default_rng(0)
    paths = [f"distilbert.transformer.layer.{n}.attention.out_lin.dropout" for n in range(4)]
    placements = [*np.eye(5, 4), [1, 1, 0, 0], [0, 1, 1, 1]]
    rates = np.array([np.multiply(on, rate) for on in placements for rate in (0.1, 0.3) * 2])
    frame = pd.DataFrame(rates, columns=[f"dropout.{path}" for path in paths])
    for name in ("learning_rate", "weight_decay", "warmup_ratio", "label_smoothing", "adam_beta"):
        frame[name] = generator.choice([0.0001234, 0.004321], len(frame))
    rmse = 31_200 - rates @ [9000, -3000, 0, 1000] + generator.normal(0, 50, len(frame))
    return paths, frame.assign(rmse=rmse, trial=range(len(frame)))


def stored_ablation(folder):
    """No sites. `norm` helps, `layers` has lists, and only one optimizer has a momentum."""
    space = {
        "norm": [None, "layer"],
        "layers": [[64], [64, 64]],
        "optimizer": ["adam", "sgd"],
        "momentum": {"low": 0.0, "high": 0.9, "when": {"optimizer": "sgd"}},
    }
    recorder = Recorder(folder, [], space, ablation={"norm": None, "layers": [64]})
    noise = np.random.default_rng(0)
    for norm, layers, optimizer in [*itertools.product(*list(space.values())[:3])] * 4:
        params = {"norm": norm, "layers": layers, "optimizer": optimizer}
        params |= {"momentum": noise.uniform(0, 0.9)} if optimizer == "sgd" else {}
        score = 0.7 + 0.05 * bool(norm) - 0.02 * (optimizer == "sgd") + noise.normal(0, 0.001)
        recorder.train({}, params, score=score, seed=recorder.store.next_number() // 8, epochs=1)
    recorder.finish()
    return folder
