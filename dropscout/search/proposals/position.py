"""Where a study stands with the trainings on record: what is left to explore, and to confirm."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property

from dropscout.search.proposals.budget import LEAST_SEEDS, Budget
from dropscout.search.proposals.finalists import choose_finalists
from dropscout.search.proposals.history import Pair
from dropscout.search.proposals.race import Race
from dropscout.search.proposals.ranking import Ranking
from dropscout.search.proposals.retuning import SEED_OFFSET, retuned_so_far, retuned_twins
from dropscout.search.proposals.rounds import FIRST_ROUND, has_verdict, round_end
from dropscout.search.proposals.scope import Scope
from dropscout.spaces.configuration import Configuration

CONFIRMATION_SEED_OFFSET = 1_000_000
MOST_SEEDS = 1000
REFINING = 4
"""Trainings that are left to follow up on what retuning finds."""
LEAST_RACE = 4
"""Trainings: fewer cannot tell the seed noise."""


class Position:
    def __init__(self, scope: Scope, budget: Budget, ranking: Ranking, workers: int) -> None:
        self._scope, self._budget, self._ranking, self._workers = scope, budget, ranking, workers
        self.history = ranking.history

    @cached_property
    def race(self) -> Race | None:
        ranking = self._ranking
        if not (self._scope.races and ranking.posterior and ranking.ranked):
            return None
        return Race(self._scope, ranking, ranking.posterior, self._budget.races_widely)

    @cached_property
    def left_to_explore(self) -> float:
        scope, budget, history = self._scope, self._budget, self.history
        untried = scope.remaining(history)
        if budget.enumerates and not scope.races:
            return max(0, min(untried, math.inf if budget.grid else self._unspent))
        spare = self._unspent - self.owed
        if not scope.races:
            return max(0, min(spare, untried))
        if scope.size() == len(scope.seeds):
            return untried
        if budget.enumerates and (untried or (self._raced <= 1 and spare < LEAST_RACE)):
            return max(0, min(untried, self._unspent))
        if history.latest_confirmations and not (untried or budget.is_chosen):
            # More confirmation seeds raise the default budget, and are all that it is raised for.
            return 0
        if self.retuning:
            return max(0, spare)
        may_end = budget.in_rounds or not (untried and budget.is_chosen)
        if may_end and self._is_settled:
            return 0
        return max(0, spare)

    @cached_property
    def retuning(self) -> list[Pair]:
        """The retuned twins that are due. They are chosen once, by the results before the first."""
        scope, history, most = self._scope, self.history, self._budget.retuning
        begun = retuned_so_far(scope, history)
        if not most or history.latest_confirmations or len(begun) >= most:
            return []
        if not (begun or self._unspent - self.owed <= most + REFINING or self._is_settled):
            return []
        ranking = self._ranking.before(begun[0].number) if begun else self._ranking
        twins = (c for c in retuned_twins(scope, ranking) if c not in history.results)
        return [(c, scope.seeds[0] + SEED_OFFSET) for c in twins][: most - len(begun)]

    @property
    def can_repeat(self) -> bool:
        """Whether an enumeration leaves room for one more training."""
        budget = self._budget
        untried = self._scope.remaining(self.history) if budget.enumerates else 0
        return self._unspent > untried + self.owed * budget.seeds_are_fixed

    @property
    def left_to_confirm(self) -> float:
        """Seeds that the study names are trained even if that goes past its budget."""
        budget = self._budget
        capped = budget.in_rounds or not (budget.seeds_are_fixed or not budget.is_given)
        return max(0, self._unspent) if capped else math.inf

    @cached_property
    def owed(self) -> int:
        """The trainings that are set aside for confirmation, less those that it has had."""
        budget, history = self._budget, self.history
        cost = budget.confirmation(history).cost
        if budget.in_rounds and self._unspent <= cost + self._done and self.race:
            seeds = max(self.race.seeds_to_decide, FIRST_ROUND)
            cost = int(min(cost, seeds * max(len(self._wanted), budget.fewest_finalists)))
        elif history.confirmations and not budget.in_rounds:
            cost = max(cost, len(self._wanted) * budget.confirmation(history).seeds)
        return max(0, cost - self._done)

    @cached_property
    def finalists(self) -> list[Configuration]:
        """Those under way stay, and so do earlier ones if their successors are unaffordable."""
        history, confirmation = self.history, self._budget.confirmation(self.history)
        if not confirmation.seeds:
            return []
        seeds = Counter(t.configuration for t in history.confirmations)
        least = FIRST_ROUND if self._budget.in_rounds else confirmation.seeds
        earlier = [
            c for c, count in seeds.items() if count >= LEAST_SEEDS and self._scope.contains(c)
        ]
        wanted = list(self._wanted)
        if any(c not in seeds for c in wanted) and self._can_compare(earlier):
            while wanted and sum(max(0, least - seeds[c]) for c in wanted) > self._unspent:
                wanted.pop()
            if len(wanted) < len(choose_finalists(self._scope, self._ranking, 0)):
                return earlier
        under_way = (t.configuration for t in history.latest_confirmations)
        return list(dict.fromkeys([*wanted, *filter(self._scope.contains, under_way)]))

    @cached_property
    def confirmation(self) -> list[Pair]:
        """The finalists on each seed that they are to have by now."""
        if not self.finalists:
            return []
        if not self._budget.in_rounds:
            return self._pairs(self._budget.confirmation(self.history).seeds)
        if self.ends_early:
            return []
        had, workers = self._seeds_had, self._workers
        end = round_end(had + (not self.history.running), len(self.finalists), workers)
        return self._pairs(next(filter(self._affords, range(min(end, MOST_SEEDS), -1, -1))))

    @property
    def unconfirmed(self) -> int:
        return self._missing(self.confirmation)

    @cached_property
    def ends_early(self) -> bool:
        history, had = self.history, self._seeds_had
        if not self._budget.in_rounds or history.running or had < FIRST_ROUND:
            return False
        between_seeds = self._missing(self._pairs(had + 1)) == len(self.finalists)
        # A finalist from an earlier look is ahead of the others, and so is never between seeds.
        ready = between_seeds or len(history.confirmations) > len(history.latest_confirmations)
        if not (ready and self._affords(had + 1)):
            return False
        return not self.has_both_sides or has_verdict(self._scope, history, self.finalists)

    @property
    def has_both_sides(self) -> bool:
        """Whether, for any factor, confirmations with it and without it have completed."""
        complete = {t.configuration for t in self.history.confirmations if t.state == "complete"}
        return any(self._on_both_sides(complete.intersection(self.finalists)))

    @cached_property
    def _wanted(self) -> list[Configuration]:
        if self._budget.in_rounds:
            return choose_finalists(self._scope, self._ranking, None)
        room = self._budget.confirmation(self.history).finalists
        seeds = Counter(t.configuration for t in self.history.latest_confirmations)
        if max(seeds.values(), default=0) > 1:
            # More seeds for a confirmation under way go to all its finalists, and to no others.
            room = len(seeds)
        return choose_finalists(self._scope, self._ranking, room)

    @property
    def _raced(self) -> int:
        history = self.history
        if self._budget.races_widely:
            return len(history.explorations) - self._budget.wide_race_from
        return len(history.explorations) - len(history.results) * len(self._scope.seeds)

    @cached_property
    def _is_settled(self) -> bool:
        return self._raced >= LEAST_RACE and (self.race is None or self.race.is_over)

    @property
    def _unspent(self) -> float:
        return self._budget.trainings - self.history.count

    @cached_property
    def _done(self) -> int:
        return sum(t.configuration in self._wanted for t in self.history.confirmations)

    @cached_property
    def _seeds_had(self) -> int:
        """By every finalist."""
        seeds = Counter(t.configuration for t in self.history.confirmations)
        return min((seeds[c] for c in self.finalists), default=0) if seeds else 0

    def _can_compare(self, configurations: Sequence[Configuration]) -> bool:
        return bool(configurations) and all(self._on_both_sides(configurations))

    def _on_both_sides(self, configurations: Collection[Configuration]) -> list[bool]:
        """For each factor, whether some have it and some lack it."""
        return [len(set(map(factor.is_on, configurations))) == 2 for factor in self._scope.factors]

    def _pairs(self, seeds: int) -> list[Pair]:
        first = self._scope.seeds[0] + CONFIRMATION_SEED_OFFSET
        return [(c, seed) for seed in range(first, first + seeds) for c in self.finalists]

    def _missing(self, pairs: Sequence[Pair]) -> int:
        return sum(pair not in self.history.packs for pair in pairs)

    def _affords(self, seeds: int) -> bool:
        return self._missing(self._pairs(seeds)) <= max(0, self._unspent)
