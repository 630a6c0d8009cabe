"""Which configurations are confirmed. Only exploration's results choose them."""

import math
from collections import Counter
from collections.abc import Mapping

from dropscout.search.proposals.budget import MOST_FINALISTS, Confirmation
from dropscout.search.proposals.history import History
from dropscout.search.proposals.scope import Scope, has_params
from dropscout.spaces.configuration import Configuration


class Standings:
    """The configurations explored at full size, best first."""

    def __init__(
        self, scope: Scope, history: History, estimates: Mapping[Configuration, float]
    ) -> None:
        self._history = history
        self._original = scope.space.dropout.original

        def standing(configuration: Configuration) -> tuple[bool, bool, float, str]:
            return (
                math.isinf(history.mean_losses[configuration]),
                not any(t.state == "complete" for t in history.results[configuration]),
                estimates.get(configuration, math.inf),
                configuration.key,
            )

        scored = (c for c, losses in history.losses.items() if min(losses) < math.inf)
        self._ranked = sorted((c for c in scored if has_params(c, scope.full_size)), key=standing)

    def best(self, confirmation: Confirmation) -> list[Configuration]:
        """The baseline, the best with dropout, the model's original, then other placements."""
        rivals = [c for c in self._ranked if c.dropout]
        originals = [c for c in rivals if c.dropout == self._original and not c.kinds]
        chosen = dict.fromkeys(rivals[:1] + originals[:1])
        placements = {frozenset(c.dropout) for c in rivals[:1]}
        for rival in rivals:
            if frozenset(rival.dropout) not in placements and rival not in chosen:
                placements.add(frozenset(rival.dropout))
                chosen[rival] = None
        baselines = [c for c in self._ranked if not c.dropout]
        best = baselines[:1] + list(chosen | dict.fromkeys(rivals))[: MOST_FINALISTS - 1]
        # More seeds leave room for fewer finalists, but those under way stay.
        under_way = {t.configuration for t in self._history.latest_confirmations}
        return [c for i, c in enumerate(best) if i < confirmation.finalists or c in under_way]

    def finalists(self, confirmation: Confirmation, budget: float) -> list[Configuration]:
        """`best`, except that an earlier finalist stays if its successor is unaffordable."""
        history = self._history
        best = self.best(confirmation)
        if len(history.confirmations) == len(history.latest_confirmations):
            return best
        confirmed = Counter(training.configuration for training in history.confirmations)
        owed = sum(max(0, confirmation.seeds - confirmed[c]) for c in best if c in confirmed)
        purse = budget - history.count - owed
        earlier = [c for c in self._ranked if c in confirmed and c not in best]
        finalists: list[Configuration] = []
        for wanted in best:
            if wanted in confirmed:
                finalists.append(wanted)
            elif purse >= confirmation.seeds:
                purse -= confirmation.seeds
                finalists.append(wanted)
            else:
                alike = (c for c in earlier if bool(c.dropout) == bool(wanted.dropout))
                finalists += [c for c in alike if c not in finalists][:1]
        return finalists
