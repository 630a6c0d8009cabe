"""Exploration that trains every configuration."""

from collections.abc import Iterable
from functools import cached_property

from dropscout.search.proposals.history import History, Pair
from dropscout.search.proposals.packing import Packer
from dropscout.search.proposals.scope import Scope
from dropscout.spaces.configuration import NO_DROPOUT, Configuration
from dropscout.training.protocol import Pack


class Enumeration:
    def __init__(self, scope: Scope, packer: Packer) -> None:
        self._scope = scope
        self._packer = packer

    def next_pack(self, history: History, left: int) -> Pack | None:
        pack = self._packer.next_pack(self._first_phase, history, left)
        if pack or not self._scope.baseline_first or history.tuning_baseline:
            return pack
        placements = (
            configuration
            for params in self._scope.winners(history)
            for configuration in self._scope.configurations(params)
            if configuration.dropout
        )
        return self._packer.next_pack(self._on_every_seed(placements), history, left)

    @cached_property
    def _first_phase(self) -> list[Pair]:
        scope = self._scope
        choice = NO_DROPOUT if scope.baseline_first else None
        return self._on_every_seed(
            c for stratum in scope.strata for c in scope.configurations(stratum, choice)
        )

    def _on_every_seed(self, configurations: Iterable[Configuration]) -> list[Pair]:
        distinct = dict.fromkeys(configurations)
        return [(configuration, seed) for seed in self._scope.seeds for configuration in distinct]
