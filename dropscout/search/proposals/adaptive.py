"""Exploration by a sampler: full packs, and no training twice."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from dropscout.search.proposals.ask_tell import MirroredSampler
from dropscout.search.proposals.bayesian import BayesianSampler
from dropscout.search.proposals.coordinates import Encoding
from dropscout.search.proposals.history import History
from dropscout.search.proposals.packing import Packer
from dropscout.search.proposals.sampler import Request
from dropscout.search.proposals.scope import Scope, has_params
from dropscout.search.proposals.shares import Shares, Target
from dropscout.spaces.configuration import Configuration, Params
from dropscout.spaces.dimensions import ends
from dropscout.spaces.sections import SearchSection
from dropscout.training.protocol import Pack

CONTENDER_SHARE = 0.15
"""The last part of exploration, in which close contenders may get more seeds."""
LEAST_FOR_CONTENDERS = 30
LEAST_ROUNDS = 12
"""A sampler that learns sees results at least this often."""
WIDEST_WHILE_LEARNING = 16
LEAST_PACKS = 8
"""Members of a pack share a shape, so few packs would try few shapes."""
SPARE_POINTS = 16


class Sampling:
    def __init__(self, scope: Scope, packer: Packer, search: SearchSection) -> None:
        self._scope = scope
        self._packer = packer
        self._seed = search.seed
        self._encoding = Encoding(scope.space)
        self._sampler = (
            BayesianSampler(self._encoding)
            if search.sampler == "auto"
            else MirroredSampler(self._encoding, search.sampler, search.seed)
        )

    def estimates(self, history: History) -> Mapping[Configuration, float]:
        return self._sampler.estimates(history)

    def next_pack(self, history: History, left: int) -> Pack | None:
        seeds, workers = self._scope.seeds, self._packer.workers
        if any(len(trainings) < len(seeds) for trainings in history.results.values()):
            wanted = [(configuration, seed) for configuration in history.results for seed in seeds]
            return self._packer.next_pack(wanted, history, left)
        quota = len(history.explorations) + left
        configurations = math.ceil(quota / len(seeds))
        if self._sampler.learns:
            widest = min(configurations // (LEAST_ROUNDS * workers), WIDEST_WHILE_LEARNING)
        else:
            widest = configurations // LEAST_PACKS
        widest = max(1, min(widest, math.ceil(left / workers) // len(seeds)))
        is_closing = quota >= LEAST_FOR_CONTENDERS and left <= CONTENDER_SHARE * quota
        if is_closing and (again := self._contenders(history, widest)):
            return again
        members = self._new_members(history, widest, Shares(self._scope, history, configurations))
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

    def _new_members(self, history: History, widest: int, shares: Shares) -> list[Configuration]:
        rng = np.random.default_rng([self._seed, len(history.explorations)])
        members: list[Configuration] = []
        shape: Params = {}
        while len(members) < widest:
            found = (
                self._find(
                    replace(target, params={**shape, **target.params}), history, members, rng
                )
                for target in shares.targets()
                if all(target.params.get(key, value) == value for key, value in shape.items())
            )
            if (member := next(filter(None, found), None)) is None:
                break
            if not members:
                widest = min(widest, self._packer.limit(member))
                shape = self._shape(member) if widest > 1 else {}
            members.append(member)
            shares.count([member])
        return members

    def _find(
        self,
        target: Target,
        history: History,
        mates: Sequence[Configuration],
        rng: np.random.Generator,
    ) -> Configuration | None:
        pins = self._encoding.pins(target.params, target.choice)
        request = Request(history, mates, pins, target.needs_dropout, rng)
        for candidate in self._candidates(request, target):
            if not has_params(candidate, target.params):
                # Decoding rounds, which must not move a value that the target holds fixed.
                params = {**candidate.params, **target.params}
                candidate = self._scope.space.configuration(candidate.placement, params)
            if (
                candidate not in history.results
                and candidate not in mates
                and (candidate.dropout or not target.needs_dropout)
                and self._scope.contains(candidate)
                and (not mates or self._packer.key(candidate) == self._packer.key(mates[0]))
            ):
                return candidate
        return None

    def _candidates(self, request: Request, target: Target) -> Iterator[Configuration]:
        """The sampler's choices, then points near its first, then any that are left."""
        encoding, offered = self._encoding, []
        for point in self._sampler.candidates(request):
            offered.append(point)
            yield encoding.decode(point)
        points = encoding.random(request.rng, SPARE_POINTS)
        if offered:
            free = [position for position in encoding.varying if position not in request.pins]
            near = encoding.neighbours(request.rng, np.tile(offered[0], (SPARE_POINTS, 1)), free)
            points = np.vstack([near, points])
        points[:, list(request.pins)] = list(request.pins.values())
        yield from map(encoding.decode, points)
        yield from (encoding.decode(point, digits=12) for point in points)
        if target.choice or self._scope.dropouts < math.inf:
            taken = len(request.history.results) + len(request.mates)
            listed = self._scope.configurations(target.params, target.choice)
            yield from itertools.islice(listed, 2 * taken + 2)

    def _shape(self, leader: Configuration) -> Params:
        """The settings that others must share with `leader` to join its pack."""
        space, key = self._scope.space, self._packer.key(leader)
        declared = space.declared(leader)
        return {
            name: leader.params[name]
            for name, values in space.params.items()
            if any(
                self._packer.key(space.configuration(leader.placement, {**declared, name: value}))
                != key
                for value in ends(values)[:8]
            )
        }
