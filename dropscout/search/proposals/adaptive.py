"""Exploration by a sampler: full packs, and no training twice."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from dropscout.search.proposals.ask_tell import AskAndTell, Request
from dropscout.search.proposals.bayesian import log_expected_improvement
from dropscout.search.proposals.coordinates import Array, Encoding
from dropscout.search.proposals.history import History
from dropscout.search.proposals.packing import Packer
from dropscout.search.proposals.scope import Scope, has_params
from dropscout.search.proposals.shares import Shares, Target
from dropscout.search.proposals.surrogate import Surrogate
from dropscout.spaces.configuration import Configuration, Params
from dropscout.spaces.dimensions import ends
from dropscout.spaces.sections import SearchSection
from dropscout.training.protocol import Pack

REPEAT_SHARE = 0.15
"""The last part of exploration, in which configurations too close to rank may get more seeds."""
LEAST_FOR_REPEATS = 30
LEAST_ROUNDS = 12
"""A sampler that learns sees results at least this often."""
WIDEST_WHILE_LEARNING = 16
LEAST_PACKS = 8
"""Members of a pack share a shape, so few packs would try few shapes."""
SPARE_POINTS = 16
CLOSE = 0.2
"""A configuration is close to the best if it is at least this likely to be better."""


class Adaptive:
    def __init__(self, scope: Scope, packer: Packer, search: SearchSection) -> None:
        self._scope = scope
        self._packer = packer
        self._seed = search.seed
        self._encoding = Encoding(scope.space)
        self._sampler = AskAndTell(self._encoding, search.sampler, search.seed)
        self._surrogate = Surrogate() if search.sampler == "auto" else None

    def estimates(self, history: History) -> Mapping[Configuration, float]:
        """A result is weighed against those of similar configurations, which discounts luck."""
        if (predicted := self._predict(history, list(history.losses))) is None:
            return history.mean_losses
        # Rounding keeps ties in the same order on every machine.
        return dict(zip(history.losses, predicted[0].round(9), strict=True))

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
        is_closing = quota >= LEAST_FOR_REPEATS and left <= REPEAT_SHARE * quota
        # Under `baseline_first` each stratum has its share, which repeats would upset.
        if (
            is_closing
            and not self._scope.baseline_first
            and (again := self._repeats(history, widest))
        ):
            return again
        members = self._new_members(history, widest, Shares(self._scope, history, configurations))
        return Pack(tuple(members), seeds[0]) if members else None

    def _repeats(self, history: History, widest: int) -> Pack | None:
        among = [
            configuration
            for configuration, trainings in history.results.items()
            if has_params(configuration, self._scope.full_size)
            and all(training.state == "complete" for training in trainings)
        ]
        wanted = [
            (close, max(training.seed for training in history.results[close]) + 1)
            for close in self._too_close(history, among)
        ]
        return self._packer.next_pack(wanted, history, widest)

    def _too_close(self, history: History, among: Sequence[Configuration]) -> list[Configuration]:
        repeated = [losses for losses in history.losses.values() if len(losses) > 1]
        ignores_seed = repeated and all(min(losses) == max(losses) for losses in repeated)
        if ignores_seed or (predicted := self._predict(history, among)) is None:
            return []
        mean, deviation = predicted
        has_dropout = np.array([bool(configuration.dropout) for configuration in among])
        chosen = np.zeros(len(among), bool)
        for side in (has_dropout, ~has_dropout):
            best = np.where(side, mean, np.inf).argmin()
            chance = special.ndtr((mean[best] - mean) / np.hypot(deviation, deviation[best]))
            close = side & (chance >= CLOSE)
            chosen |= close & (close.sum() > 1)
        improvement = log_expected_improvement(mean.min(), mean, deviation)
        return [among[index] for index in np.argsort(-improvement) if chosen[index]]

    def _predict(
        self, history: History, configurations: Sequence[Configuration]
    ) -> tuple[Array, Array] | None:
        if self._surrogate is None or not configurations:
            return None
        rows = zip(self._features(list(history.losses)), history.losses.values(), strict=True)
        posterior = self._surrogate.posterior([(row, x) for row, losses in rows for x in losses])
        return posterior.predict(self._features(configurations)) if posterior else None

    def _features(self, configurations: Sequence[Configuration]) -> Array:
        return self._encoding.features(np.array([self._encoding.encode(c) for c in configurations]))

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
        request = Request(history, mates, pins, target.needs_dropout)
        for candidate in self._candidates(request, target, rng):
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
            name: first.params[name]
            for name, values in space.params.items()
            if any(
                self._packer.key(space.configuration(first.placement, {**declared, name: value}))
                != key
                for value in ends(values)[:8]
            )
        }
