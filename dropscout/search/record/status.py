"""How far a study is, and who leads."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from dropscout.search.record.schema import Stage
from dropscout.search.record.store import Store
from dropscout.search.record.training import State, Training
from dropscout.spaces.configuration import Configuration
from dropscout.spaces.labels import site_labels

LEADERS = 5


@dataclass(frozen=True)
class Ranked:
    configuration: Configuration
    validation: float
    """The mean over its complete trainings or, until it has one, their best scores so far."""
    trainings: int
    running: bool


@dataclass(frozen=True)
class Overdue:
    """Work that has run far longer than its peers."""

    name: str
    seconds: float
    usual_seconds: float


@dataclass(frozen=True)
class Status:
    name: str
    state: Literal["running", "interrupted", "finished"]
    stage: Stage
    counts: Mapping[State, int]
    total: int | None
    """Trainings in all. None where only time limits them."""
    done: float
    """Trainings finished, and the finished share of those running."""
    seconds: float
    seconds_left: float | None
    metric: str
    varied: tuple[str, ...]
    """The settings in which the leaders may differ."""
    labels: Mapping[str, str]
    """By site, its short name."""
    leaders: tuple[Ranked, ...]
    ending: str | None
    overdue: tuple[Overdue, ...] = ()
    """With `notices`, known only to the run itself."""
    notices: tuple[str, ...] = ()


def current_status(
    store: Store,
    trainings: Collection[Training] | None = None,
    found_labels: Iterable[Mapping[str, str]] = (),
) -> Status:
    """A caller that has the trainings, and the labels that they made, saves reading them."""
    if trainings is None:
        stored, outcomes = store.read()
        trainings, found_labels = stored.values(), (o.labels for o in outcomes.values())
    header, beat = store.header, store.heartbeat
    labels = site_labels(header.effective.get("dropout", {}).get("labels", {}), found_labels)
    counts = Counter(training.state for training in trainings)
    running = store.is_running()
    stage: Stage = next((training.stage for training in reversed(list(trainings))), "explore")
    # A lucky seed of the exploration would outrank the finalists' scores on other seeds.
    compared = [t for t in trainings if stage == "explore" or t.stage == "confirm"]
    return Status(
        name=store.location.folder.resolve().name,
        state="running" if running else "finished" if header.finished else "interrupted",
        stage=stage,
        counts=counts,
        total=len(trainings) if header.finished else beat.total,
        done=len(trainings) - counts["running"] + beat.partial,
        seconds=beat.seconds,
        seconds_left=beat.seconds_left,
        metric=header.metric.name,
        varied=tuple(header.varied),
        labels={site: site for site in header.sites} | labels,
        leaders=_leaders(compared, header.metric.maximize),
        ending=header.ending if header.finished else None,
    )


def _leaders(trainings: Collection[Training], maximize: bool) -> tuple[Ranked, ...]:
    scores: defaultdict[Configuration, list[float]] = defaultdict(list)
    running: defaultdict[Configuration, list[float]] = defaultdict(list)
    for training in trainings:
        so_far = training.curve if training.state == "running" else ()
        finite = [point.validation for point in so_far if math.isfinite(point.validation)]
        if training.state == "complete" and training.validation is not None:
            scores[training.configuration].append(training.validation)
        elif finite:
            running[training.configuration].append(max(finite) if maximize else min(finite))
    leaders = (
        Ranked(configuration, statistics.fmean(values), len(values), configuration not in scores)
        for configuration, values in (running | scores).items()
    )
    return tuple(sorted(leaders, key=lambda leader: leader.validation, reverse=maximize)[:LEADERS])
