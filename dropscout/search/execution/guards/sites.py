"""Whether dropout at a site changes the training."""

from collections import defaultdict
from collections.abc import Iterator

from dropscout.search.execution.guards.coverage import cover, switches_of_sites
from dropscout.search.execution.guards.seen import COMPARED, PERFECT_SCORES, TIES, Seen
from dropscout.spaces.configuration import Configuration
from dropscout.spaces.space import Space
from dropscout.spaces.study import Study

_FOR_OBJECTIVE = (
    "Train the model that trial.apply(model) returns, or pass the rates in trial.dropout to "
    "dropout whose result the model uses, with 0 as off."
)
_FOR_COMMAND = "Let the program pass the rates that it is given to dropout that runs in training."


class Sites:
    def __init__(self, study: Study, space: Space) -> None:
        self._space, self._switches = space, switches_of_sites(space)
        self._advice = _FOR_COMMAND if study.model.command else _FOR_OBJECTIVE
        self._by_seed: dict[int, list[Seen]] = defaultdict(list)
        self._idle_under: dict[str, list[Configuration]] = defaultdict(list)
        self._tied: set[str] = set()
        self._ties = 0
        self._scores_differ = False

    def add(self, new: Seen) -> str | None:
        earlier = self._by_seed[new.seed]
        idle = [*self._idle_sites(earlier, new)]
        if not new.evidence.first_gradient and self._all_tie(earlier, new):
            idle = list(self._space.dropout.listed)
        if len(earlier) < COMPARED:
            earlier.append(new)
        if not idle:
            return None
        return (
            f"The placement changes nothing: on one seed, training is the same with and without "
            f"dropout at {', '.join(dict.fromkeys(idle))}. {self._advice}"
        )

    def _idle_sites(self, earlier: list[Seen], new: Seen) -> Iterator[str]:
        for old in earlier:
            if _drop_alike(old, new):
                fewer, more = sorted((old, new), key=lambda seen: len(seen.configuration.dropout))
                shared, sites = fewer.configuration.dropout, more.configuration.dropout
                # Otherwise the two may have dropped one tensor under two names.
                if shared.keys() < sites.keys():
                    for site in (site for site in sites if site not in shared):
                        self._idle_under[site].append(more.configuration)
                        if cover(self._space, self._idle_under[site], self._switches):
                            yield site

    def _all_tie(self, earlier: list[Seen], new: Seen) -> bool:
        """For a loop that shows nothing but its scores."""
        if self._scores_differ or new.score in PERFECT_SCORES:
            return False
        old = next((old for old in earlier if old.settings == new.settings), None)
        if old is None or old.configuration == new.configuration:
            return False
        self._scores_differ = not new.has_result_of(old)
        self._ties += 1
        self._tied |= {*old.configuration.dropout, *new.configuration.dropout}
        # One tie may come from settings under which the site has no effect.
        needed = max(new.ties_needed, TIES if self._space.varied_keys() else 1)
        all_tried = new.training.stage == "confirm" or self._tied >= {*self._space.dropout.sites}
        return self._ties >= needed and all_tried and not self._scores_differ


def _drop_alike(first: Seen, second: Seen) -> bool:
    """A first gradient alone would not tell, since dropout may set in later."""
    old, new = first.evidence, second.evidence
    if old.last_draw == new.last_draw:
        return first.starts_like(second)
    # Masks were drawn for the first step, and their result was thrown away.
    drew_more = old.first_draw and new.first_draw and old.first_draw != new.first_draw
    return bool(drew_more) and old.first_gradient == new.first_gradient
