"""What a study would do and how long it would take, without searching."""

import heapq
import random
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from dropscout.analysis.statistics import smallest_gain
from dropscout.data.summary import DataSummary
from dropscout.search.prepare import Experiment
from dropscout.search.record import Training
from dropscout.search.resources.sizing import Sizing, local_machine, size_for
from dropscout.spaces.catalogue import Site
from dropscout.training.protocol import Pack

# Starting Ray and its workers, and writing the reports.
FIXED_SECONDS = 8.0
# Beyond these, the rest of a study is taken to be like its beginning.
MOST_TIMED_SHAPES = 6
MOST_REHEARSED_PACKS = 60


@dataclass(frozen=True)
class Plan:
    data: DataSummary | None
    sites: Sequence[Site]
    """Those that the study uses."""
    parameters: Mapping[str, int]
    """By component, for the first configuration."""
    configurations: int | None
    """None if the space has a range."""
    trainings: int | None
    """None if only time limits them."""
    workers: int
    device: str
    seconds: float | None
    """On this machine. None for an objective, whose cost is unknown."""
    smallest_gain: float | None
    """The least gain in accuracy that the confirmation will probably show. None if unknowable."""
    notices: Sequence[str]

    def as_json(self) -> dict[str, Any]:
        data = asdict(self.data) if self.data else {"splits": {}, "labels": ()}
        return asdict(self) | {"data": {**data["splits"], "labels": data["labels"]}}


def plan_study(experiment: Experiment) -> Plan:
    sizing = size_for(experiment, [local_machine(experiment)])
    trainings = sizing.planner.total([])
    seconds = _rehearse(experiment, sizing, trainings) if trainings else None
    limits = [limit for limit in (seconds, experiment.study.search.time) if limit]
    used = experiment.space.dropout.used_sites()
    return Plan(
        data=experiment.data,
        sites=[site for site in experiment.sites if site.name in used],
        parameters=experiment.model["parameters"],
        configurations=experiment.space.size(),
        trainings=trainings,
        workers=sizing.allocation.workers,
        device=sizing.allocation.device,
        seconds=min(limits, default=None),
        smallest_gain=_smallest_gain(experiment, sizing),
        notices=[
            *(experiment.data.notices if experiment.data else ()),
            *experiment.model["notices"],
            *sizing.notices,
        ],
    )


def _smallest_gain(experiment: Experiment, sizing: Sizing) -> float | None:
    seeds = sizing.planner.most_confirmation_seeds()
    if not (experiment.data and seeds and experiment.trainer.metric.name == "accuracy"):
        return None
    return smallest_gain(experiment.data.splits["validation"].examples // 2, seeds)


def _rehearse(experiment: Experiment, sizing: Sizing, total: int) -> float | None:
    """Plays the study through with arbitrary scores, and packs timed on a few real steps."""
    if experiment.study.model.has_own_loop:
        return None
    scores, timer = random.Random(0), _Timer(experiment, sizing)
    trainings: list[Training] = []
    running: list[tuple[float, int, Pack]] = []
    now, packs = 0.0, 0
    while packs < MOST_REHEARSED_PACKS:
        free = len(running) < sizing.allocation.workers
        if free and (proposal := sizing.planner.propose(trainings, None)):
            pack, first = proposal.pack, len(trainings)
            trainings += [
                Training(first + i, member, pack.seeds[i], proposal.stage, 1, first, "running")
                for i, member in enumerate(pack.members)
            ]
            heapq.heappush(running, (now + timer.seconds(pack), first, pack))
            packs += 1
        elif running:
            now, first, pack = heapq.heappop(running)
            for number in range(first, first + len(pack.members)):
                score = scores.random()
                trainings[number] = replace(trainings[number], state="complete", validation=score)
        else:
            return FIXED_SECONDS + now
    share_started = len(trainings) / total
    return FIXED_SECONDS + max(timer.total / share_started / sizing.allocation.workers, now)


class _Timer:
    def __init__(self, experiment: Experiment, sizing: Sizing) -> None:
        self._trainer, self._allocation = experiment.trainer, sizing.allocation
        self._per_member: dict[Hashable, float] = {}
        self.total = 0.0

    def seconds(self, pack: Pack) -> float:
        from dropscout.training.process import torch_threads

        shape = (self._trainer.pack_key(pack.members[0]) or pack.members[0], len(pack.members))
        if shape not in self._per_member and len(self._per_member) < MOST_TIMED_SHAPES:
            with torch_threads(self._allocation.threads):
                timed = self._trainer.time_pack(pack, self._allocation.device) or 0.0
            self._per_member[shape] = timed / len(pack.members)
        typical = sum(self._per_member.values()) / len(self._per_member)
        seconds = self._per_member.get(shape, typical) * len(pack.members)
        self.total += seconds
        return seconds
