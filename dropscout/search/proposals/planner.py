"""Decides what a study trains next: exploration, then confirmation."""

import math
from collections.abc import Callable, Hashable, Sequence

from dropscout.analysis.table import Stopping
from dropscout.search.proposals.adaptive import Adaptive
from dropscout.search.proposals.budget import LEAST_SEEDS, Budget
from dropscout.search.proposals.enumeration import Enumeration
from dropscout.search.proposals.finalists import Standings
from dropscout.search.proposals.history import History, Pair
from dropscout.search.proposals.packing import Packer
from dropscout.search.proposals.scope import Scope
from dropscout.search.record import Proposal, Training
from dropscout.spaces.configuration import Configuration
from dropscout.spaces.sections import MOST_TRAININGS, SearchSection
from dropscout.spaces.space import Space

CONFIRMATION_SEED_OFFSET = 1_000_000
OVERTIME = 0.1
"""The share of `search.time` by which confirmation may run over."""


class Planner:
    """Its answers are functions of `trainings`: everything on record, in order of number.

    `propose` is for one thread at a time; the other methods may be called beside it.
    """

    def __init__(
        self,
        space: Space,
        search: SearchSection,
        *,
        maximize: bool,
        grid: bool,
        workers: int,
        pack_key: Callable[[Configuration], Hashable | None],
        pack_size: Callable[[Configuration], int],
    ) -> None:
        self._search = search
        self._maximize = maximize
        self._grid = grid
        self._scope = Scope(space, search)
        self._budget = Budget(self._scope, search, grid)
        self._packer = Packer(pack_key, pack_size, workers)
        self.adaptive = not self._budget.enumerates
        self._explorer = (
            Adaptive(self._scope, self._packer, search)
            if self.adaptive
            else Enumeration(self._scope, self._packer)
        )

    def propose(self, trainings: Sequence[Training], seconds_left: float | None) -> Proposal | None:
        """None: nothing can start now. With no training running, the study is then finished."""
        history = self._history(trainings)
        left = self._left_to_explore(history)
        if seconds_left is not None:
            left = min(left, self._budget.time_for(history, seconds_left, self._packer.workers))
        if left and (pack := self._explorer.next_pack(history, int(min(left, MOST_TRAININGS)))):
            return Proposal(pack, "explore")
        if history.exploring:
            return None
        wanted = self._confirmation(history)
        if seconds_left is not None and seconds_left < -OVERTIME * (self._search.time or 0):
            wanted = [pair for pair in wanted if pair[1] < self._seed(LEAST_SEEDS)]
        pack = self._packer.next_pack(wanted, history, self._left_to_confirm(history))
        return Proposal(pack, "confirm") if pack else None

    def total(self, trainings: Sequence[Training]) -> int | None:
        """The trainings that the study will have in all. None: only time limits it."""
        history = self._history(trainings)
        if self.adaptive and math.isinf(self._budget.trainings):
            return None
        left = self._left_to_explore(history)
        if left or history.exploring:
            confirming = min(self._owed(history), self._left_to_confirm(history) - left)
            return history.count + int(left + max(0, confirming))
        return history.count + int(min(self._unconfirmed(history), self._left_to_confirm(history)))

    def finalists(self, trainings: Sequence[Training]) -> list[Configuration]:
        """Those of the current confirmation, baseline first; none until exploration has ended."""
        history = self._history(trainings)
        stopped_by_time = self._search.time is not None and history.confirmations
        if history.exploring or not (
            history.latest_confirmations or stopped_by_time or not self._left_to_explore(history)
        ):
            return []
        return self._finalists(history)

    def stopping(self, trainings: Sequence[Training]) -> Stopping:
        return "fixed"

    def ending(self, trainings: Sequence[Training]) -> str:
        """Why the study ended."""
        history = self._history(trainings)
        out_of_time = self._search.time is not None and self._left_to_confirm(history) > 0
        unconfirmed = self._unconfirmed(history)
        if out_of_time and (unconfirmed or self._left_to_explore(history)):
            return f"The time is spent, after {history.count:,} trainings."
        if unconfirmed:
            return (
                f"The budget is spent; raise search.budget by {unconfirmed} "
                "to complete the confirmation."
            )
        if self._scope.remaining(history) > 0 and not self._left_to_explore(history):
            return f"The budget is spent, after {history.count:,} trainings."
        count = len(history.results)
        return f"The space is exhausted: {count:,} configuration{'s' * (count != 1)} explored."

    def _history(self, trainings: Sequence[Training]) -> History:
        return History(trainings, self._maximize, self._scope.contains)

    def _left_to_explore(self, history: History) -> float:
        unspent = math.inf if self._grid else self._budget.trainings - history.count
        if self.adaptive and unspent < math.inf:
            unspent -= self._owed(history)
        return max(0, min(unspent, self._scope.remaining(history)))

    def _left_to_confirm(self, history: History) -> float:
        """Seeds that the study names are trained even if that goes past its budget."""
        if self._budget.seeds_are_fixed or self._search.budget is None:
            return math.inf
        return max(0, self._search.budget - history.count)

    def _owed(self, history: History) -> int:
        """The trainings that confirming today's best would still take."""
        confirmation = self._budget.confirmation(history)
        if not history.confirmations:
            return confirmation.cost
        best = self._standings(history).best(confirmation)
        seeds = range(self._seed(0), self._seed(confirmation.seeds))
        done = sum(t.seed in seeds and t.configuration in best for t in history.confirmations)
        return max(confirmation.finalists, len(best)) * confirmation.seeds - done

    def _standings(self, history: History) -> Standings:
        return Standings(self._scope, history, self._explorer.estimates(history))

    def _finalists(self, history: History) -> list[Configuration]:
        confirmation = self._budget.confirmation(history)
        if not confirmation.seeds:
            return []
        return self._standings(history).finalists(confirmation, self._budget.trainings)

    def _confirmation(self, history: History) -> list[Pair]:
        """The finalists on each seed. Budget that exploration cannot use buys further seeds."""
        finalists = self._finalists(history)
        seeds = self._budget.confirmation(history).seeds
        wanted = [(c, self._seed(index)) for index in range(seeds) for c in finalists]
        if not finalists or self._left_to_explore(history) or not self._scope.remaining(history):
            return wanted
        spare = self._budget.trainings - history.count - sum(p not in history.packs for p in wanted)
        while spare > 0:
            rounds, position = divmod(len(wanted), len(finalists))
            wanted.append((finalists[position], self._seed(rounds)))
            spare -= wanted[-1] not in history.packs
        return wanted

    def _unconfirmed(self, history: History) -> int:
        return sum(pair not in history.packs for pair in self._confirmation(history))

    def _seed(self, index: int) -> int:
        return self._search.seed + CONFIRMATION_SEED_OFFSET + index
