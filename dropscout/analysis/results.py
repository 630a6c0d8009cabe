"""What an analysis finds.

Scores are in the metric's own units, and a gain or an effect is positive when it is an
improvement, whichever way the metric points. Text is plain: each format escapes it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from dropscout.analysis.interval import Interval
from dropscout.analysis.table import TrialTable
from dropscout.analysis.wording import Units, plain
from dropscout.spaces.configuration import Configuration, Scalar, Sites
from dropscout.spaces.values import is_number

Verdict = Literal["use_dropout", "no_dropout", "inconclusive"]
Worth = Literal["helps", "no_gain", "inconclusive"]
Status = Literal["supported", "inconclusive", "not_tested"]
Reply = Literal["yes", "no", "open"]
Standing = Literal["safe", "harmful", "unknown"]


@dataclass(frozen=True)
class Score:
    """A configuration with the mean of its complete trainings."""

    configuration: Configuration
    value: float
    trainings: int
    trials: tuple[int, ...] = ()
    """Their `trial` numbers, if the table has any."""
    deviation: float | None = None
    """The standard deviation of their scores. None for a single training."""


@dataclass(frozen=True)
class Contender:
    """A row of the comparison behind the verdict."""

    score: Score
    gain: Interval | None
    """Over the best configuration without dropout. None for that one, or if there is none."""
    test: float | None
    """The mean test score, which no decision reads."""


@dataclass(frozen=True)
class Recommendation:
    verdict: Verdict | None
    """On dropout. None in a study without sites."""
    configuration: Configuration
    expected: float
    """The score to expect from it, with the luck of having been picked taken out."""
    expected_interval: Interval
    gain: Interval | None
    """The leader's over the baseline. None unless both were trained."""
    leader: Score | None
    """The best configuration with dropout."""
    baseline: Score | None
    """The best configuration without."""
    contenders: tuple[Contender, ...]
    """The finalists, or without a confirmation the best few configurations."""
    confirmed: bool
    """Whether it rests on fresh confirmation seeds."""
    column: str
    """The score column that it rests on."""
    headline: str
    text: str
    basis: str
    """What the interval counts and what is unknown."""
    original: str | None = None
    """Whether to change the placement that the model came with."""
    next_step: str | None = None
    """What would settle an inconclusive verdict."""
    seeds_needed: int | None = None
    """Per configuration, those already trained included."""
    command: str | None = None
    """Trains those seeds."""


@dataclass(frozen=True)
class FactorVerdict:
    """Whether a factor is worth having, with all else tuned both for it and for its absence."""

    factor: str
    control: Any
    best: Any
    """Its best value other than the control. For dropout, the rate of each site."""
    gain: Interval | None
    verdict: Worth
    text: str
    with_it: Score | None
    without: Score | None
    """The two that `gain` compares."""


@dataclass(frozen=True)
class Finding:
    question: str
    status: Status
    text: str
    evidence: Mapping[str, Any] = field(default_factory=dict)
    paper: str | None = None
    """How it compares with Gajbhiye et al. (2018), for a study of their sites."""
    agrees_with_paper: bool | None = None
    answer: Reply = "open"
    """Whether there is an effect: one site helps, a combination helps, the rate matters, or a
    smaller model is better. `no` means that one as large as the margin is ruled out."""
    summary: str = ""
    """The answer in one sentence."""


@dataclass(frozen=True)
class SiteEffect:
    """What dropout at a site is worth. None where the study lacks that comparison."""

    site: str
    together: Sites
    """The site and any that were only ever on with it. The effects are those of them all."""
    average: Interval | None
    """The configurations that had it, against the same ones without it."""
    tuned: Interval | None
    """The best configuration with it against the best without it."""
    alone: Interval | None
    """The best with it alone against the best with no dropout."""
    in_best: Interval | None
    """The leader's placement, at its rates, against the best of its other sites alone."""
    shapley: Interval | None
    alone_rate: float | None = None
    """The rate at which `alone` was measured."""


@dataclass(frozen=True)
class Interaction:
    """How much more two sites give together than the sum of each alone."""

    sites: tuple[str, str]
    effect: Interval


@dataclass(frozen=True)
class Level:
    """One value of a setting, or one rate."""

    value: Scalar
    best: Score
    """As observed."""
    trainings: int
    band: Interval
    """The score to expect of it at its best, by the response model."""
    average: Interval | None
    """Against the response's reference level, all else equal. None for the reference."""
    tuned: Interval | None
    """Its best configuration against the best of the reference level."""
    standing: Standing | None = None
    """Against the reference, and for a rate also against no dropout. `safe` is shown to lose less
    than the margin, and `harmful` is shown to lose and is estimated to lose more."""


@dataclass(frozen=True)
class Response:
    """How the score moves with one setting, or with the rate of a site or a placement."""

    name: str
    levels: tuple[Level, ...]
    reference: Scalar
    """The level that holds the recommended configuration, or else the one estimated best."""
    binned: bool
    """Whether each level stands for a range of values around it."""
    placement: Sites = ()
    """For a rate: the sites whose rate it is."""
    safe: tuple[float, float] | None = None
    """For a rate: the unbroken run of safe levels around the reference, if that is safe."""

    def label(self, value: Scalar) -> str:
        """Of a level."""
        return "about " * (self.binned and is_number(value) and value != 0) + plain(value)

    def scores(self) -> dict[str, float]:
        """The best score of each level, by its printed value."""
        return {plain(level.value): level.best.value for level in self.levels}


@dataclass(frozen=True)
class Ablation:
    sites: tuple[SiteEffect, ...]
    interactions: tuple[Interaction, ...]
    placements: tuple[Response, ...]
    """The placement-by-rate table, the leader's placement first and then the best."""
    site_rates: tuple[Response, ...]
    """Each site's rate, 0 included, wherever the site is used."""
    settings: tuple[Response, ...]
    baseline: Level | None
    """No dropout."""
    basis: str
    """What these intervals count and what is unknown."""


@dataclass(frozen=True)
class DataSize:
    """The best single site of one study at one amount of training data."""

    study: str
    train_size: int | None
    best: Score
    gain: Interval | None
    """Over no dropout."""
    lead: Interval | None
    """Over the other single sites."""
    units: Units


@dataclass(frozen=True)
class Diagnostic:
    kind: Literal[
        "lost", "diverged", "majority", "overfitting", "underfitting", "cut_short", "edge"
    ]
    text: str
    brief: str = ""
    """A clause for the summary, if it could change what to do."""


@dataclass(frozen=True)
class Analysis:
    tables: tuple[TrialTable, ...]
    units: Units
    margin: float
    counts: Mapping[str, int]
    """Trainings by state: `complete`, `pruned`, `failed`."""
    best_observed: Score
    recommendation: Recommendation
    findings: tuple[Finding, ...]
    ablation: Ablation
    data_sizes: tuple[DataSize, ...]
    """Empty unless there are several studies or training sizes."""
    diagnostics: tuple[Diagnostic, ...]
    methods: str
    verdicts: tuple[FactorVerdict, ...] = ()
    others: tuple[Analysis, ...] = ()
    """Of each further study, by itself."""

    @property
    def table(self) -> TrialTable:
        """The main study."""
        return self.tables[0]
