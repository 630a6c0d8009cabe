"""Decides what a study trains next: it explores, races the best, and confirms."""

import math
from collections.abc import Callable, Hashable, Sequence

from dropscout.analysis.table import Stopping
from dropscout.search.proposals.adaptive import Adaptive
from dropscout.search.proposals.budget import Budget
from dropscout.search.proposals.coordinates import Encoding
from dropscout.search.proposals.enumeration import Enumeration
from dropscout.search.proposals.history import History
from dropscout.search.proposals.packing import Packer
from dropscout.search.proposals.position import Position
from dropscout.search.proposals.ranking import Ranking
from dropscout.search.proposals.scope import Scope
from dropscout.search.proposals.surrogate import Surrogate
from dropscout.search.record import Proposal, Training
from dropscout.spaces.configuration import Configuration
from dropscout.spaces.sections import MOST_TRAININGS, SearchSection
from dropscout.spaces.space import Space
from dropscout.training.protocol import Metric, Pack

RACE_SHARE = 0.3
"""Of the exploration, at its end, where the race does not take over from the sampler sooner."""


class Planner:
    """Its answers are functions of `trainings`: everything on record, in order of number.

    `propose` is for one thread at a time; the other methods may be called beside it.
    """

    def __init__(
        self,
        space: Space,
        search: SearchSection,
        *,
        metric: Metric,
        grid: bool,
        workers: int,
        pack_key: Callable[[Configuration], Hashable | None],
        pack_size: Callable[[Configuration], int],
        mixes_seeds: bool = False,
    ) -> None:
        self._search = search
        self.scope = Scope(space, search, metric, grid)
        self._budget = Budget(self.scope, search, grid)
        self._packer = Packer(pack_key, pack_size, workers, mixes_seeds)
        self._encoding = Encoding(space)
        self.adaptive = not self._budget.enumerates
        """Whether results choose the configurations that are tried."""
        self._surrogate = Surrogate() if self.adaptive or self.scope.races else None
        self._explorer = (
            Adaptive(self.scope, self._packer, search, self._encoding, self._surrogate)
            if self._surrogate and self.adaptive
            else Enumeration(self.scope, self._packer)
        )
        self._latest: tuple[list[Training], Position] | None = None

    def propose(self, trainings: Sequence[Training], seconds_left: float | None) -> Proposal | None:
        """None: nothing can start now. With no training running, the study is then finished."""
        position = self._position(trainings)
        history, left = position.history, position.left_to_explore
        if seconds_left is not None:
            left = min(left, self._budget.time_for(history, seconds_left, self._packer.workers))
        if left and (pack := self._explore(position, int(min(left, MOST_TRAININGS)))):
            return Proposal(pack, "explore")
        if history.exploring or (seconds_left is not None and seconds_left <= 0):
            return None
        pack = self._packer.next_pack(position.confirmation, history, position.left_to_confirm)
        return Proposal(pack, "confirm") if pack else None

    def total(self, trainings: Sequence[Training]) -> int | None:
        """The most trainings that the study will have in all. None: only time limits it."""
        position = self._position(trainings)
        history, left = position.history, position.left_to_explore
        if math.isinf(self._budget.trainings) and (self.adaptive or self.scope.races):
            return None
        if left or history.exploring:
            confirming = min(position.owed, position.left_to_confirm - left)
            most = history.count + int(left + max(0, confirming))
        else:
            most = history.count + int(min(position.unconfirmed, position.left_to_confirm))
        goes_on = self._budget.in_rounds and (most > history.count or history.running)
        return max(most, int(self._budget.trainings)) if goes_on else most

    def finalists(self, trainings: Sequence[Training]) -> list[Configuration]:
        """Those of the current confirmation, twin first; none until exploration has ended."""
        position = self._position(trainings)
        history = position.history
        stopped_by_time = self._search.time is not None and history.confirmations
        begun = history.latest_confirmations or stopped_by_time
        if history.exploring or (position.left_to_explore and not begun):
            return []
        return position.finalists

    def stopping(self, trainings: Sequence[Training]) -> Stopping:
        """The standard that the confirmation is held to, if the study ends with `trainings`."""
        if not self._budget.in_rounds:
            return "fixed"
        position = self._position(trainings)
        return "final" if position.history.confirmations and not position.ends_early else "interim"

    def ending(self, trainings: Sequence[Training]) -> str:
        """Why the study ended."""
        position = self._position(trainings)
        history, unconfirmed = position.history, position.unconfirmed
        allowed = self._budget.trainings
        limit = f" of the {allowed:,.0f} allowed" if allowed < math.inf else ""
        if position.ends_early:
            reason = "The answer is clear" if position.has_both_sides else "Nothing can be compared"
            return f"{reason} after {history.count:,} trainings{limit}."
        out_of_time = self._search.time is not None and position.left_to_confirm > 0
        if out_of_time and (unconfirmed or position.left_to_explore):
            return f"The time is spent, after {history.count:,} trainings."
        if unconfirmed:
            return (
                f"The budget is spent; raise search.budget by {unconfirmed} "
                "to complete the confirmation."
            )
        if self.scope.remaining(history) > 0 and not position.left_to_explore:
            if allowed - history.count >= max(1, len(position.finalists)):
                return f"The search has settled after {history.count:,} trainings{limit}."
            return f"The budget is spent, after {history.count:,} trainings."
        count = len(history.results)
        return f"The space is exhausted: {count:,} configuration{'s' * (count != 1)} explored."

    def most_confirmation_seeds(self) -> int:
        """0 where only time limits them."""
        if self._budget.in_rounds and math.isinf(self._budget.trainings):
            return 0
        return self._budget.confirmation(self._position([]).history).seeds

    def _position(self, trainings: Sequence[Training]) -> Position:
        latest = self._latest
        if latest is None or latest[0] != trainings:
            history = History(trainings, self.scope.metric.maximize, self.scope.contains)
            ranking = Ranking(self.scope, history, self._encoding, self._surrogate)
            position = Position(self.scope, self._budget, ranking, self._packer.workers)
            latest = self._latest = list(trainings), position
        return latest[1]

    def _explore(self, position: Position, left: int) -> Pack | None:
        history, scope = position.history, self.scope
        explored = len(history.explorations)
        if scope.rotates_seeds and position.can_repeat and (repeat := self._first_repeat(history)):
            return Pack((repeat,), scope.seed_for([repeat], history))
        if position.retuning:
            return self._packer.next_pack(position.retuning, history, left)
        closing = self.adaptive and left <= RACE_SHARE * (explored + left)
        takes_over = self._budget.races_widely and explored >= self._budget.wide_race_from
        if scope.remaining(history) and not (scope.races and (closing or takes_over)):
            return self._explorer.next_pack(history, left)
        if not self.adaptive and any(c not in history.losses for c in history.results):
            return None
        if position.race is None:
            return self._explorer.next_pack(history, left)
        widest = self._packer.width(explored + left, left, learning=True)
        return self._packer.gather(
            position.race.picks(), widest, lambda members: scope.seed_for(members, history)
        )

    def _first_repeat(self, history: History) -> Configuration | None:
        """An early second seed shows a guard whether seeds change anything."""
        if not 1 < len(history.results) == len(history.explorations):
            return None
        return next((c for c in history.results if c.dropout), next(iter(history.results)))
