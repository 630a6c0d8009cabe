"""The object that a user's own loop is given."""

import copy
import json
import math
import tempfile
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, SupportsFloat, TypeVar

from numpy.typing import ArrayLike

from dropscout.errors import InputError
from dropscout.spaces.configuration import Configuration, Others
from dropscout.spaces.own_dropout import OwnDropout
from dropscout.training.journal import Journal, Point
from dropscout.training.protocol import Evaluation, Metric
from dropscout.training.result import Result, Scoring, as_array, number

if TYPE_CHECKING:
    from torch import nn

ModelT = TypeVar("ModelT", bound="nn.Module")
_UNNAMED = Scoring(Metric("score", maximize=True))


class PrunedError(BaseException):
    """Not an Exception, so that an objective's own error handling lets it through."""


@dataclass
class Notes:
    """What a training has done with its `Trial` so far."""

    curve: list[Evaluation] = field(default_factory=list)
    given: list[float] = field(default_factory=list)
    """The curve's scores as the loop knows them."""
    last: Result | None = None
    best: Result | None = None
    kept: Result | None = None
    """That of the checkpoint which a framework loads at the end."""
    test: float | None = None
    mistakes: dict[str, str] = field(default_factory=dict)
    seed_was_read: bool = False
    dropout_was_read: bool = False
    applied: bool = False
    sites_run: set[str] = field(default_factory=set)
    own_dropout: OwnDropout | None = None

    def clear_curve(self) -> None:
        self.curve, self.given, self.last, self.best = [], [], None, None


class Trial:
    """One training, as an objective sees it. dropscout makes it and passes it in.

    Example:
        def train(trial):
            model = trial.apply(make_model(trial.params["hidden_size"]))
            for epoch in range(20):
                accuracy = ...
                trial.report(epoch, validation=accuracy)
            return accuracy
    """

    def __init__(
        self,
        configuration: Configuration,
        sites: Sequence[str],
        seed: int,
        device: str = "cpu",
        epochs: int | None = None,
        should_prune: Callable[[Evaluation], bool] = lambda evaluation: False,
        others: Others = "keep",
        scoring: Scoring = _UNNAMED,
        number: int = 0,
        folder: Path | None = None,
        threads: int = 1,
    ) -> None:
        self.params: dict[str, Any] = copy.deepcopy(dict(configuration.params))
        """A value for each key of `[space]`."""
        self.device = device
        self.epochs = epochs
        """`training.epochs`, if the study sets it."""
        self.kinds = {site: configuration.kind(site) for site in sites}
        self.number = number
        """Its row in `trials.csv`."""
        self.threads = threads
        """The CPU threads that it may use."""
        self._dropout = {site: configuration.dropout.get(site, 0.0) for site in sites}
        self._seed = seed
        self._others = others
        self._should_prune = should_prune
        self._scoring = scoring
        self._folder = folder
        self._journal: Journal | None = None
        """Only a loop that has asked for its folder can resume."""
        self._identity = uuid.uuid4().int
        self._notes = Notes()

    @property
    def seed(self) -> int:
        """`random`, numpy and torch are already seeded with it."""
        self._notes.seed_was_read = True
        return self._seed

    @property
    def dropout(self) -> dict[str, float]:
        """Site -> probability of dropping, 0 where the site is off."""
        self._notes.dropout_was_read = True
        return dict(self._dropout)

    @property
    def folder(self) -> Path:
        """Its own folder. A training that was interrupted finds there what it had saved."""
        if self._folder is None:
            # It is removed together with this object.
            self._temporary = tempfile.TemporaryDirectory(prefix="dropscout-trial-")
            self._folder = Path(self._temporary.name) / str(self.number)
        self._folder.mkdir(parents=True, exist_ok=True)
        self._journal = self._journal or Journal(self._folder)
        return self._folder

    def apply(self, model: ModelT) -> ModelT:
        """Put this trial's rates at the study's sites, in place. Returns the model.

        The model keeps any other dropout that it has, unless `dropout.others` is "off".
        """
        from dropscout.models.sites.placement import apply, own_dropout, remove_placement
        from dropscout.models.sites.slots import unwrap
        from dropscout.models.sites.watch import check_fresh, watch

        remove_placement(unwrap(model))
        self._notes.own_dropout = own_dropout(model, self._dropout, self.kinds, self._others)
        apply(model, self._dropout, self.kinds, others=self._others)
        check_fresh(model, self._identity)
        watch(model, self._dropout, self._notes.sites_run)
        self._notes.applied = True
        return model

    def report(
        self, step: int, validation: SupportsFloat | ArrayLike, train: SupportsFloat | None = None
    ) -> None:
        """Add a point to the learning curves. Does not return if the training is pruned.

        Args:
            step: The epoch or step, rising from call to call.
            validation: The study's metric on validation data, or a score for each example.
            train: The same metric on training data, which shows overfitting in the report.
        """
        self._resume_curve(before=step)
        self._report(step, validation, train, {})
        if self._journal:
            self._journal.add(Point(int(step), as_array(validation), self._notes.curve[-1].train))

    def suggest_float(
        self, name: str, low: float, high: float, *, step: float | None = None, log: bool = False
    ) -> NoReturn:
        """Optuna's way to give a range. The error says how to write it here."""
        _belongs_in_study(name, _range(float(low), float(high), step, log))

    def suggest_int(
        self, name: str, low: int, high: int, step: int = 1, log: bool = False
    ) -> NoReturn:
        _belongs_in_study(name, _range(low, high, None if step == 1 else step, log))

    def suggest_uniform(self, name: str, low: float, high: float) -> NoReturn:
        self.suggest_float(name, low, high)

    def suggest_loguniform(self, name: str, low: float, high: float) -> NoReturn:
        self.suggest_float(name, low, high, log=True)

    def suggest_discrete_uniform(self, name: str, low: float, high: float, q: float) -> NoReturn:
        self.suggest_float(name, low, high, step=q)

    def suggest_categorical(self, name: str, choices: Sequence[Any]) -> NoReturn:
        _belongs_in_study(name, json.dumps(list(choices), default=str))

    def should_prune(self) -> NoReturn:
        raise InputError(
            "trial.should_prune: remove it. trial.report(step, validation), with the step first, "
            "itself ends a training that is pruned"
        )

    def _resume_curve(self, before: float = math.inf) -> None:
        """Begins the curve with the points of an interrupted attempt, so that its best counts."""
        if self._journal and not self._notes.curve:
            earlier = [point for point in self._journal.take() if point.step < before]
            for point in earlier:
                self._journal.add(point)
            for point in earlier:
                self._report(*point, {})

    def _report(self, step: int, validation: Any, train: Any, metrics: Mapping[str, Any]) -> Result:
        notes, result = self._notes, self._scoring.reported(step, validation, metrics)
        if train is not None:
            train = number(train, f"the training score at step {step}")
        notes.curve.append(Evaluation(int(step), result.validation, train=train))
        notes.given.append(result.given)
        choose = max if self._scoring.metric.maximize else min
        notes.last = result
        notes.best = choose(notes.best or result, result, key=lambda found: found.validation)
        if self._should_prune(notes.curve[-1]):
            raise PrunedError
        return result


def _range(low: float, high: float, step: float | None, log: bool) -> str:
    more = (f", step = {step}" if step else "") + ", log = true" * log
    return f"{{ low = {low}, high = {high}{more} }}"


def _belongs_in_study(name: str, values: str) -> NoReturn:
    key = name if name.isascii() and name.isidentifier() else json.dumps(name)
    advice = f"put `{key} = {values}` under [space], and read trial.params[{json.dumps(name)}]"
    if "drop" in name.lower():
        advice = (
            f"put `sites = [{json.dumps(name)}]` and `rates = {values}` under [dropout], "
            f"and read trial.dropout[{json.dumps(name)}]"
        )
    raise InputError(f"the study gives the values to try, not trial.suggest_*: {advice}")
