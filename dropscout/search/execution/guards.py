"""Mistakes in a user's code that show only once it trains, most of them by comparing trainings."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

from dropscout.search.prepare import Experiment
from dropscout.search.record import StoredOutcome, Training
from dropscout.spaces.configuration import Configuration
from dropscout.spaces.dimensions import Range
from dropscout.spaces.guards import FIXED_SEED, IDLE_SITE, refuse
from dropscout.training.evidence import EVIDENCE, Evidence

ROUNDING = 1e-4
"""Relative. A GPU's rounding moves a first gradient by less, and a mask or a seed by more."""
JITTER = 0.02
"""Of the spread of scores between placements: repeats closer than this differ by rounding."""
TIES = 3
COARSE_TIES = 8
"""An accuracy on few examples often ties by chance, so more ties are needed."""
FEW_EXAMPLES = 200
TELLING_CURVE = 5
"""Curves with this many different values do not tie by chance."""
PERFECT_SCORES = (0, 1, 100)
RANGE_VALUES = 3
"""How many values of a range stand for all of it."""
CLOCK_SEEDS = 10**9
"""Seeds from here on may be the time, which two workers can read in the same second."""
COMPARED = 50
"""Trainings of one seed to compare a new one with. A mistake shows among the first."""

PASS_THE_SEED = (
    "so repeats would agree by construction and the interval would be false. Pass trial.seed "
    "wherever the script sets a seed, as in TrainingArguments(seed=trial.seed) or "
    "seed_everything(trial.seed). A fixed seed for the data split may come before that."
)


@dataclass(frozen=True)
class _Seen:
    configuration: Configuration
    seed: int
    score: float
    curve: tuple[float, ...]
    evidence: Evidence
    confirms: bool

    @property
    def settings(self) -> Configuration:
        return Configuration({}, self.configuration.params)


class Guards:
    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment
        self._seeds = _Seeds()
        self._sites = _Sites(experiment)

    def check(self, training: Training, outcome: StoredOutcome) -> None:
        """Takes each finished training in turn. Raises InputError once they cannot be trusted."""
        # Our own loop seeds itself, and its sites were shown to be live before it started.
        if self._experiment.data or training.validation is None:
            return
        evidence = Evidence(**outcome.as_run.get(EVIDENCE, {}))
        mistakes, search = dict(evidence.mistakes), self._experiment.study.search
        if training.state == "complete":
            curve = tuple(point.validation for point in training.curve)
            confirms = training.stage == "confirm"
            seen = _Seen(
                training.configuration,
                training.seed,
                training.validation,
                curve,
                evidence,
                confirms,
            )
            if search.repeats and (reason := self._seeds.add(seen)):
                mistakes[FIXED_SEED] = f"{reason}, {PASS_THE_SEED}"
            if idle := self._sites.add(seen):
                mistakes.setdefault(IDLE_SITE, idle)
        refuse(mistakes, search.allow)


class _Seeds:
    """Whether trainings on different seeds are independent."""

    def __init__(self) -> None:
        self._own_seeds: Counter[int] = Counter()
        self._by_torch_seeds: dict[tuple[int, ...], int] = {}
        self._first: dict[Configuration, _Seen] = {}
        self._scores: dict[Configuration, list[float]] = defaultdict(list)
        """By settings, the first score of each placement."""
        self._ties = 0
        self._differ = False

    def add(self, new: _Seen) -> str | None:
        """Why they are not, once that is certain."""
        seeds, own = tuple(new.evidence.torch_seeds), new.evidence.own_seed
        if seeds and self._by_torch_seeds.setdefault(seeds, new.seed) != new.seed:
            return f"The objective sets torch's seed to {seeds[0]} in every trial"
        if own is not None and own < CLOCK_SEEDS:
            self._own_seeds[own] += 1
            if self._own_seeds[own] > 1:
                return f"The objective sets torch's seed to {own} in every trial"
        old = self._first.setdefault(new.configuration, new)
        if old is new:
            self._scores[new.settings].append(new.score)
        if old.seed == new.seed or self._differ:
            return None
        if _ignores_its_seed(old.evidence, new.evidence):
            return "The objective sets a seed of its own, the same in every trial"
        if not self._is_repeated(old, new):
            return None
        return f"Seeds {old.seed} and {new.seed} gave the same result ({new.score:.6g})"

    def _is_repeated(self, old: _Seen, new: _Seen) -> bool:
        if new.evidence.first_gradient:
            # Without dropout, a loop that starts from fixed weights may have nothing to draw.
            same_start = _same_start(old.evidence, new.evidence)
            return bool(new.configuration.dropout) and same_start and _same_result(old, new)
        if new.score in PERFECT_SCORES:
            return False
        scores = self._scores[new.settings]
        unseeded = not (new.evidence.seed_was_read or new.evidence.generators)
        jitter = JITTER * (max(scores) - min(scores)) * unseeded
        if _same_result(old, new) or 0 < abs(old.score - new.score) <= jitter:
            self._ties += 1
            return self._ties >= _ties_needed(new)
        self._differ = True
        return False


class _Sites:
    """Whether dropout at a site changes the training."""

    def __init__(self, experiment: Experiment) -> None:
        self._space = experiment.space
        self._by_seed: dict[int, list[_Seen]] = defaultdict(list)
        self._idle_under: dict[str, list[Configuration]] = defaultdict(list)
        self._tied: set[str] = set()
        self._ties = 0
        self._scores_differ = False

    def add(self, new: _Seen) -> str | None:
        """What is wrong, once that is certain."""
        earlier = self._by_seed[new.seed]
        idle = [*self._idle_sites(earlier, new)]
        if not new.evidence.first_gradient and self._all_tie(earlier, new):
            idle = list(self._space.dropout.listed)
        if len(earlier) < COMPARED:
            earlier.append(new)
        if not idle:
            return None
        return (
            f"The placement changes nothing: on one seed, training is the same with and without "
            f"dropout at {', '.join(dict.fromkeys(idle))}. Train the model that "
            "trial.apply(model) returns, or pass the rates in trial.dropout to dropout "
            "whose result the model uses."
        )

    def _idle_sites(self, earlier: list[_Seen], new: _Seen) -> Iterator[str]:
        for old in earlier:
            if _drop_alike(old.evidence, new.evidence):
                fewer, more = sorted((old, new), key=lambda seen: len(seen.configuration.dropout))
                shared, sites = fewer.configuration.dropout, more.configuration.dropout
                # Otherwise the two may have dropped one tensor under two names.
                if shared.keys() < sites.keys():
                    for site in (site for site in sites if site not in shared):
                        self._idle_under[site].append(more.configuration)
                        if self._covers_the_space(self._idle_under[site]):
                            yield site

    def _covers_the_space(self, configurations: list[Configuration]) -> bool:
        """A site may act under some settings only, as that between an LSTM's layers does."""
        for key in self._space.varied_keys():
            values = self._space.params[key]
            needed = RANGE_VALUES if isinstance(values, Range) else len(values)
            if len({repr(c.params.get(key)) for c in configurations}) < needed:
                return False
        return True

    def _all_tie(self, earlier: list[_Seen], new: _Seen) -> bool:
        """For a loop that shows nothing but its scores."""
        if self._scores_differ or new.score in PERFECT_SCORES:
            return False
        old = next((old for old in earlier if old.settings == new.settings), None)
        if old is None or old.configuration == new.configuration:
            return False
        self._scores_differ = not _same_result(old, new)
        self._ties += 1
        self._tied |= {*old.configuration.dropout, *new.configuration.dropout}
        # One tie may come from settings under which the site has no effect.
        needed = max(_ties_needed(new), TIES if self._space.varied_keys() else 1)
        all_tried = new.confirms or self._tied >= {*self._space.dropout.sites}
        return self._ties >= needed and all_tried and not self._scores_differ


def _ignores_its_seed(old: Evidence, new: Evidence) -> bool:
    """The global generators are all that it has of its seed, and they end in the same state."""
    unread = new.seed_was_read is False and not new.torch_seeds
    return unread and bool(new.generators) and old.generators == new.generators


def _drop_alike(old: Evidence, new: Evidence) -> bool:
    """A first gradient alone would not tell, since dropout may set in later."""
    if old.last_draw == new.last_draw:
        return _same_start(old, new)
    # Masks were drawn for the first step, and their result was thrown away.
    drew_more = old.first_draw and new.first_draw and old.first_draw != new.first_draw
    return bool(drew_more) and old.first_gradient == new.first_gradient


def _same_start(old: Evidence, new: Evidence) -> bool:
    first, second = old.first_gradient, new.first_gradient
    # A gradient that should be zero, as a bias's before a normalisation, is all rounding.
    floor = ROUNDING**1.5 * max(first, default=0)
    return 0 < len(first) == len(second) and all(
        math.isclose(a, b, rel_tol=ROUNDING, abs_tol=floor)
        for a, b in zip(first, second, strict=True)
    )


def _same_result(old: _Seen, new: _Seen) -> bool:
    return (old.score, old.curve) == (new.score, new.curve)


def _ties_needed(seen: _Seen) -> int:
    if len(set(seen.curve)) >= TELLING_CURVE:
        return 1
    fraction = Fraction(seen.score).limit_denominator(FEW_EXAMPLES)
    return COARSE_TIES if math.isclose(fraction, seen.score, rel_tol=1e-6) else TIES
