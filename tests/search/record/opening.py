"""Opening a study as `run` does, and storing results in it without training or Ray."""

from dataclasses import dataclass

from dropscout.search.prepare import Experiment, prepare
from dropscout.search.record import (
    Location,
    Parameters,
    Store,
    StoredOutcome,
    continued,
    earlier_study,
    open_study,
)
from dropscout.spaces.loading import load_study
from dropscout.training.protocol import Outcome, Pack


@dataclass
class Opened:
    store: Store
    experiment: Experiment
    notices: str

    @property
    def trainings(self):
        return len(self.store.read()[0])

    def train(self, as_run=None):
        """Stores a result for each configuration."""
        space = self.experiment.space
        for configuration in space.grid():
            pack = Pack((configuration,), 0)
            number = self.store.add_pack(pack, "explore", Parameters(space, {}))[0].number
            outcome = Outcome("complete", 1.0, scores={"validation": 0.5}, as_run=as_run or {})
            setup = {"device": "cpu", "threads": 1}
            self.store.finish(
                number, "complete", StoredOutcome.of(outcome, (number,), setup, False)
            )
        return self


def opened(source, folder, overrides=None, *, accept_changes=False, storage=None):
    folder.mkdir(parents=True, exist_ok=True)
    location, study = Location.of(folder, storage), load_study(source, overrides)
    study, in_force = continued(earlier_study(location), study, source, overrides or {})
    experiment, store = prepare(study), Store(location, writing=True)
    options = {"command": None, "accept_changes": accept_changes, "overrides": in_force}
    notices = open_study(store, experiment, adaptive=False, **options)
    return Opened(store, experiment, "\n".join(notices))
