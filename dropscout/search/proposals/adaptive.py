"""Exploration by a sampler: full packs, and no training twice."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from dropscout.search.proposals.ask_tell import AskAndTell, Request
from dropscout.search.proposals.coordinates import Encoding
from dropscout.search.proposals.history import History
from dropscout.search.proposals.packing import Packer
from dropscout.search.proposals.scope import Scope
from dropscout.search.proposals.shares import Shares, Target
from dropscout.search.proposals.surrogate import Surrogate
from dropscout.spaces.configuration import Configuration, Params
from dropscout.spaces.dimensions import ends
from dropscout.spaces.sections import SearchSection
from dropscout.training.protocol import Pack

SPARE_POINTS = 16


class Adaptive:
    def __init__(
        self,
        scope: Scope,
        packer: Packer,
        search: SearchSection,
        encoding: Encoding,
        surrogate: Surrogate,
    ) -> None:
        self._scope = scope
        self._packer = packer
        self._seed = search.seed
        self._encoding = encoding
        self._sampler = AskAndTell(encoding, search.sampler, search.seed, surrogate)

    def next_pack(self, history: History, left: int) -> Pack | None:
        scope, seeds = self._scope, self._scope.seeds
        if any(len(trainings) < len(seeds) for trainings in history.results.values()):
            wanted = [(configuration, seed) for configuration in history.results for seed in seeds]
            return self._packer.next_pack(wanted, history, left)
        quota = math.ceil((len(history.explorations) + left) / len(seeds))
        widest = self._packer.width(quota, left // len(seeds), learning=self._sampler.learns)
        members = self._new_members(history, widest, Shares(scope, history, quota))
        return Pack(tuple(members), scope.seed_for(members, history)) if members else None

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
        space, pins = self._scope.space, self._encoding.pins(target.params, target.choice)
        request = Request(history, mates, pins, target.needs_dropout)
        for candidate in self._candidates(request, target, rng):
            if not target.params.items() <= (declared := space.declared(candidate)).items():
                # Decoding rounds, which must not move a value that the target holds fixed.
                candidate = space.configuration(candidate.placement, {**declared, **target.params})
            if (
                candidate not in history.results
                and candidate not in mates
                and (candidate.dropout or not target.needs_dropout)
                and self._scope.contains(candidate)
                and (not mates or self._packer.key(candidate) == self._packer.key(mates[0]))
            ):
                return candidate
        return None

    def _candidates(
        self, request: Request, target: Target, rng: np.random.Generator
    ) -> Iterator[Configuration]:
        """The sampler's choices, then points near its first, then any that are left."""
        encoding, offered = self._encoding, []
        for point in self._sampler.candidates(request):
            offered.append(point)
            yield encoding.decode(point)
        points = encoding.random(rng, SPARE_POINTS)
        if offered:
            free = [position for position in encoding.varying if position not in request.pins]
            near = encoding.neighbours(rng, np.tile(offered[0], (SPARE_POINTS, 1)), free)
            points = np.vstack([near, points])
        points[:, list(request.pins)] = list(request.pins.values())
        yield from map(encoding.decode, points)
        yield from (encoding.decode(point, digits=12) for point in points)
        if target.choice or self._scope.dropouts < math.inf:
            taken = len(request.history.results) + len(request.mates)
            listed = self._scope.configurations(target.params, target.choice)
            yield from itertools.islice(listed, 2 * taken + 2)

    def _shape(self, first: Configuration) -> Params:
        """The settings that others must share with `first` to join its pack."""
        space, key = self._scope.space, self._packer.key(first)
        declared = space.declared(first)
        return {
            name: declared[name]
            for name, values in space.params.items()
            if any(
                self._packer.key(space.configuration(first.placement, {**declared, name: value}))
                != key
                for value in ends(values)[:8]
            )
        }
