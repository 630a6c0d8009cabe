"""Runs a planner against a function, with simulated workers in place of Ray."""

import heapq
import math
import pickle
import random
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import Any

from dropscout.analysis.table import TrialTable
from dropscout.search.proposals.planner import Planner
from dropscout.search.record import Header, StoredOutcome
from dropscout.search.record.tabulate import tabulate
from dropscout.search.record.training import Training
from dropscout.spaces.catalogue import Catalogue, Site
from dropscout.spaces.configuration import Configuration
from dropscout.spaces.space import resolve_space
from dropscout.spaces.study import Study
from dropscout.spaces.values import written_value
from dropscout.training.protocol import Metric, Outcome

Objective = Callable[[Configuration, int], float | Outcome]
LOSS, ACCURACY = Metric("loss", maximize=False), Metric("accuracy", maximize=True)


def make_planner(
    sites: Sequence[Site | str],
    space: dict[str, Any],
    dropout: dict[str, Any],
    search: dict[str, Any],
    *,
    ablation: dict[str, Any] | None = None,
    metric: Metric = LOSS,
    workers: int = 2,
    pack_size: int = 1,
    pack_key: Callable[[Configuration], Hashable | None] = lambda _: 0,
) -> Planner:
    """`space`, `dropout`, `search` and `ablation` are the tables of a study file."""
    tables = {"space": space, "ablation": ablation or {}, "dropout": dropout, "search": search}
    study = Study(model={"objective": "simulated.py:objective"}, **tables)
    offered = [Site(site) if isinstance(site, str) else site for site in sites]
    section, resolved = study.search, resolve_space(study, Catalogue({}), offered)
    return Planner(
        resolved,
        section,
        metric=metric,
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
    look: int = 1,
    outcomes: dict[int, StoredOutcome] | None = None,
) -> list[Training]:
    """The record once the study ends or `stop_after` packs have finished. NaN is a failure.

    A training takes about a second. Those of `record` that are running start again.
    `outcomes` receives each result as it would be stored.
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
                Training(first + i, member, pack.seeds[i], proposal.stage, look, first, "running")
                for i, member in enumerate(pack.members)
            ]
            heapq.heappush(running, (now + len(pack.members) * timing.uniform(0.7, 1.3), first))
        if not running:
            break
        now, first = heapq.heappop(running)
        for training in trainings[first:]:
            if training.pack == first:
                result = _as_outcome(objective(training.configuration, training.seed))
                stored = StoredOutcome.of(result, (training.number,), {}, resumed=False)
                trainings[training.number] = training.after(stored, result.state)
                if outcomes is not None:
                    outcomes[training.number] = stored
        stop_after -= 1
    return trainings


def _as_outcome(result: float | Outcome) -> Outcome:
    if isinstance(result, Outcome):
        return result
    if math.isnan(result):
        return Outcome("failed", 1.0)
    return Outcome("complete", 1.0, scores={"validation": result})


def kept(path: Path | None, make: Callable[[], TrialTable]) -> TrialTable:
    """Planning takes most of the time, so `path` holds the table for the next analysis."""
    if path and path.exists():
        table: TrialTable = pickle.loads(path.read_bytes())
        return table
    table = make()
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".part").write_bytes(pickle.dumps(table))
        path.with_suffix(".part").replace(path)
    return table


class SimulatedStudy:
    """A study through the real planner, to the table that its report would be made from."""

    def __init__(
        self,
        objective: Objective,
        sites: Sequence[Site | str],
        space: dict[str, Any],
        dropout: dict[str, Any],
        **options: Any,
    ) -> None:
        """`options` are those of `make_planner`."""
        self._objective, self._tables, self._options = objective, (sites, space, dropout), options
        self.trainings: list[Training] = []
        self._outcomes: dict[int, StoredOutcome] = {}
        self._look = 0

    def run(self, **search: Any) -> TrialTable:
        """A second call extends the study."""
        self._look += 1
        planner = make_planner(*self._tables, search, **self._options)
        trainings = self.trainings = simulate(
            planner,
            self._objective,
            self.trainings,
            timing_seed=search.get("seed", 0),
            look=self._look,
            outcomes=self._outcomes,
        )
        space = planner.scope.space
        header = Header(
            identity={},
            study={"search": search},
            effective={"ablation": written_value(self._options.get("ablation") or {})},
            command="dropscout run study.toml",
            metric=planner.scope.metric,
            sites=list(space.dropout.used_sites()),
            keys=list(space.params),
            varied=space.varied_keys(),
            defaults={},
            original=space.dropout.original,
            adaptive=planner.adaptive,
            data=None,
            model={},
            git_commit=None,
            finished=True,
            stopping=planner.stopping(trainings),
        )
        finished = [(training, self._outcomes[training.number]) for training in trainings]
        return tabulate("simulated", header, finished, planner.finalists(trainings))
