"""Exploration by a sampler: fair shares, full packs, and no training twice."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from dropscout.search.proposals.bayesian import BayesianSampler
from dropscout.search.proposals.encoding import Encoding
from dropscout.search.proposals.history import History
from dropscout.search.proposals.packing import Packer
from dropscout.search.proposals.sampler import Request, Sampler
from dropscout.search.proposals.scope import NO_DROPOUT, Scope, has_params
from dropscout.spaces.configuration import Configuration, Params
from dropscout.spaces.dimensions import ends
from dropscout.spaces.sections import SearchSection
from dropscout.training.protocol import Pack

BASELINE_SHARE = 0.2
DROPOUT_SHARE = 0.3
ORIGINAL_SHARE = 0.05
BASELINE_FIRST_SHARE = 0.4
CONTENDER_SHARE = 0.15
"""The last part of exploration, in which close contenders may get more seeds."""
LEAST_FOR_CONTENDERS = 30
LEAST_ROUNDS = 12
"""A sampler that learns sees results at least this often."""
LEAST_PACKS = 8
"""Members of a pack share a shape, so few packs would try few shapes."""


@dataclass(frozen=True)
class Target:
    """The part of the space that the next configuration should come from."""

    params: Params
    choice: Configuration | None = None
    needs_dropout: bool = False


class Sampling:
    def __init__(self, scope: Scope, packer: Packer, search: SearchSection) -> None:
        self._scope = scope
        self._packer = packer
        self._seed = search.seed
        self._encoding = Encoding(scope.space)
        self._sampler: Sampler
        if search.sampler == "auto":
            self._sampler = BayesianSampler(self._encoding)
        else:
            from dropscout.search.proposals.mirror import MirroredSampler

            self._sampler = MirroredSampler(self._encoding, search.sampler, search.seed)

    def estimates(self, history: History) -> Mapping[Configuration, float]:
        return self._sampler.estimates(history)

    def next_pack(self, history: History, left: int) -> Pack | None:
        seeds = self._scope.seeds
        if len(seeds) > 1:
            wanted = [(configuration, seed) for configuration in history.results for seed in seeds]
            if owed := self._packer.next_pack(wanted, history, left):
                return owed
        quota = len(history.explorations) + left
        workers = self._packer.workers
        widest = quota // (LEAST_ROUNDS * workers if self._sampler.learns else LEAST_PACKS)
        widest = max(1, min(widest, math.ceil(left / workers)) // len(seeds))
        if quota >= LEAST_FOR_CONTENDERS and left <= CONTENDER_SHARE * quota:
            if again := self._contenders(history, widest):
                return again
        members = self._new_members(history, widest, math.ceil(quota / len(seeds)))
        return Pack(tuple(members), seeds[0]) if members else None

    def _contenders(self, history: History, widest: int) -> Pack | None:
        among = [
            configuration
            for configuration, trainings in history.results.items()
            if has_params(configuration, self._scope.full_size)
            and all(training.state == "complete" for training in trainings)
            # Another baseline winner would send the placements to other settings.
            and (configuration.dropout or not self._scope.baseline_first)
        ]
        wanted = [
            (contender, max(training.seed for training in history.results[contender]) + 1)
            for contender in self._sampler.contenders(history, among)
        ]
        return self._packer.next_pack(wanted, history, widest)

    def _new_members(self, history: History, widest: int, quota: int) -> list[Configuration]:
        rng = np.random.default_rng([self._seed, len(history.explorations)])
        members: list[Configuration] = []
        tally = Tally(self._scope, list(history.results))
        shape: Params = {}
        while not members or len(members) < min(widest, self._packer.limit(members[0])):
            found = (
                self._find(
                    Target({**shape, **t.params}, t.choice, t.needs_dropout), history, members, rng
                )
                for t in self._targets(history, tally, quota)
                if all(t.params.get(key, value) == value for key, value in shape.items())
            )
            if (member := next(filter(None, found), None)) is None:
                break
            if not members and widest > 1:
                shape = self._shape(member)
            members.append(member)
            tally.add(member)
        return members

    def _targets(self, history: History, tally: "Tally", quota: int) -> Iterator[Target]:
        """The most neglected first. Later ones serve when the earlier are exhausted."""
        scope = self._scope
        if scope.baseline_first:
            per_cell = math.ceil(quota / len(scope.cells))
            share = min(
                scope.settings, max(BASELINE_FIRST_SHARE * per_cell, per_cell - scope.dropouts)
            )
            untuned = [cell for cell in scope.cells if tally.baselines[scope.cell(cell)] < share]
            for cell in sorted(untuned, key=lambda cell: tally.baselines[scope.cell(cell)]):
                yield Target(cell, NO_DROPOUT)
            if history.tuning_baseline or any(not c.dropout for c in tally.added):
                return
            for params in sorted(scope.winners(history), key=tally.effort):
                if scope.space.dropout.original and not tally.originals[scope.cell(params)]:
                    yield Target(params, Configuration(scope.space.dropout.original, {}))
                yield Target(params, needs_dropout=True)
            return
        for cell in sorted(scope.cells, key=tally.effort):
            key = scope.cell(cell)
            count, baselines = tally.all[key], tally.baselines[key]
            baseline_is_open = scope.space.dropout.baseline and baselines < scope.settings
            if baseline_is_open and baselines <= BASELINE_SHARE * count:
                yield Target(cell, NO_DROPOUT)
            original = scope.space.dropout.original if scope.space.dropout.baseline else None
            if original and tally.originals[key] < min(ORIGINAL_SHARE * count, scope.settings):
                yield Target(cell, Configuration(original, {}))
            if scope.dropouts and count - baselines <= DROPOUT_SHARE * count:
                yield Target(cell, needs_dropout=True)
            yield Target(cell)

    def _find(
        self,
        target: Target,
        history: History,
        members: Sequence[Configuration],
        rng: np.random.Generator,
    ) -> Configuration | None:
        pins = self._encoding.pins(target.params, target.choice)
        request = Request(history, members, pins, target.needs_dropout, rng)
        candidates = self._candidates(request, target)
        return next(
            (
                candidate
                for candidate in candidates
                if candidate not in history.results
                and candidate not in members
                and (candidate.dropout or not target.needs_dropout)
                and self._scope.contains(candidate)
                and (not members or self._packer.key(candidate) == self._packer.key(members[0]))
            ),
            None,
        )

    def _candidates(self, request: Request, target: Target) -> Iterator[Configuration]:
        """The sampler's choices, then points near its last, then any that are left."""
        encoding = self._encoding
        point = encoding.random(request.rng, 1)[0]
        for point in self._sampler.candidates(request):
            yield self._exactly(encoding.decode(point), target)
        free = [position for position in encoding.varying if position not in request.pins]
        near = encoding.neighbours(request.rng, np.tile(point, (16, 1)), free)
        points = np.vstack([near, encoding.random(request.rng, 16)])
        points[:, list(request.pins)] = list(request.pins.values())
        for digits, point in itertools.product((3, 12), points):
            yield self._exactly(encoding.decode(point, digits), target)
        listed = self._scope.configurations(target.params, target.choice)
        yield from itertools.islice(listed, len(request.history.results) + len(request.pending) + 2)

    def _exactly(self, configuration: Configuration, target: Target) -> Configuration:
        """Decoding rounds, which must not move a value that the target holds fixed."""
        if has_params(configuration, target.params):
            return configuration
        params = {**configuration.params, **target.params}
        return self._scope.space.configuration(configuration, params)

    def _shape(self, leader: Configuration) -> Params:
        """The settings that others must share with `leader` to join its pack."""
        space, key = self._scope.space, self._packer.key(leader)
        return {
            name: leader.params[name]
            for name, values in space.params.items()
            if any(
                self._packer.key(space.configuration(leader, {**leader.params, name: value})) != key
                for value in ends(values)[:8]
            )
        }


class Tally:
    """How many configurations each cell has had."""

    def __init__(self, scope: Scope, configurations: Sequence[Configuration]) -> None:
        self._scope = scope
        self.all: Counter[object] = Counter()
        self.baselines: Counter[object] = Counter()
        self.originals: Counter[object] = Counter()
        self.added: list[Configuration] = []
        self._count(configurations)

    def add(self, configuration: Configuration) -> None:
        self.added.append(configuration)
        self._count([configuration])

    def effort(self, params: Params) -> float:
        """The recommendation is made at full size, so that gets twice the attention."""
        is_full = self._scope.full_size.items() <= params.items()
        return self.all[self._scope.cell(params)] / (1 + is_full)

    def _count(self, configurations: Sequence[Configuration]) -> None:
        cell, original = self._scope.cell, self._scope.space.dropout.original
        self.all.update(cell(c.params) for c in configurations)
        self.baselines.update(cell(c.params) for c in configurations if not c.dropout)
        self.originals.update(cell(c.params) for c in configurations if c.dropout == original)
