"""Runs a planner against a function, with simulated workers in place of Ray."""

import dataclasses
import heapq
import math
import random
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from dropscout.search.proposals.planner import Planner
from dropscout.search.record.training import Training
from dropscout.spaces.catalogue import Site
from dropscout.spaces.configuration import Configuration
from dropscout.spaces.dimensions import parse_dimension
from dropscout.spaces.placements import resolve_dropout
from dropscout.spaces.sections import DropoutSection, SearchSection
from dropscout.spaces.space import Space

Objective = Callable[[Configuration, int], float]


def make_planner(
    sites: Sequence[Site | str],
    space: dict[str, Any],
    dropout: dict[str, Any],
    search: dict[str, Any],
    *,
    maximize: bool = False,
    workers: int = 2,
    pack_size: int = 1,
    pack_key: Callable[[Configuration], Hashable | None] = lambda _: 0,
) -> Planner:
    """`space`, `dropout` and `search` are the tables of a study file."""
    section = SearchSection(**search)
    offered = [Site(site) if isinstance(site, str) else site for site in sites]
    resolved = Space(
        resolve_dropout(DropoutSection(**dropout), offered, section.baseline),
        {key: parse_dimension(key, written) for key, written in space.items()},
        {},
    )
    return Planner(
        resolved,
        section,
        maximize=maximize,
        grid=section.sampler == "grid",
        workers=workers,
        pack_key=pack_key,
        pack_size=lambda _: pack_size,
    )


def simulate(
    planner: Planner,
    objective: Objective,
    record: Sequence[Training] = (),
    *,
    workers: int = 2,
    seconds: float | None = None,
    stop_after: float = math.inf,
    timing_seed: int = 0,
) -> list[Training]:
    """The record once the study ends or `stop_after` packs have finished. NaN is a failure.

    A training takes about a second. Those of `record` that are running start again.
    """
    trainings, timing, now = list(record), random.Random(timing_seed), 0.0
    running = [(1.0, pack) for pack in sorted({t.pack for t in trainings if t.state == "running"})]
    while stop_after > 0:
        while len(running) < workers:
            proposal = planner.propose(trainings, None if seconds is None else seconds - now)
            if proposal is None:
                break
            first, pack = len(trainings), proposal.pack
            trainings += [
                Training(first + i, member, pack.seed, proposal.stage, 1, first, "running")
                for i, member in enumerate(pack.members)
            ]
            heapq.heappush(running, (now + len(pack.members) * timing.uniform(0.7, 1.3), first))
        if not running:
            break
        now, first = heapq.heappop(running)
        for training in trainings[first:]:
            if training.pack == first:
                score = objective(training.configuration, training.seed)
                trainings[training.number] = dataclasses.replace(
                    training,
                    state="failed" if math.isnan(score) else "complete",
                    validation=None if math.isnan(score) else score,
                    seconds=1.0,
                )
        stop_after -= 1
    return trainings
