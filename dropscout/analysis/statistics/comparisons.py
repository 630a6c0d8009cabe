"""Every comparison that a report makes beside its verdict, each with one estimate and one interval.

They come from the response model, except that a comparison which the verdict has made keeps the
verdict's numbers, and that none shows a gain over no dropout unless the verdict does.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from dropscout.analysis.interval import Interval
from dropscout.analysis.results import FactorVerdict, Recommendation, Score
from dropscout.analysis.statistics.candidates import Candidates, Compared
from dropscout.analysis.statistics.design import Design
from dropscout.analysis.statistics.model import ResponseModel
from dropscout.analysis.statistics.seed_noise import Mask
from dropscout.spaces.configuration import Configuration

_FINDINGS = 4
_MOST_MOVED_PLACEMENTS, _MOST_MOVED_VALUES = 200, 10


class Comparisons:
    """A group of configurations is a mask over `design`."""

    def __init__(
        self,
        model: ResponseModel,
        margin: float,
        verdict: Recommendation | None = None,
        verdicts: Sequence[FactorVerdict] = (),
    ) -> None:
        self.model, self.margin, self.trainings = model, margin, model.trained.trainings
        self._verdict = verdict
        self.leader = self._row(verdict.leader if verdict else None)
        self.dropout_advised = verdict is not None and verdict.verdict == "use_dropout"
        self.confirmed_gain = (
            verdict.gain if verdict and verdict.confirmed and self.dropout_advised else None
        )
        self.chosen = self._find(verdict.configuration if verdict else None)
        self._baseline = self._row(verdict.baseline if verdict else None)
        self.candidates = Candidates(model, self._trained_and_predicted())
        self.design = self.candidates.design
        """The trained configurations, then untrained ones near the best."""
        self.no_dropout: Mask = np.asarray(self.design.size == 0)
        self._placements = self.design.keys(self.design.site_columns(self.design.sites))
        subjects = self.design.used_sites or list(filter(self.design.varies, self.design.params))
        self.family = max(_FINDINGS, len(subjects))
        """How many intervals are read together."""
        ablated = {factor.name: factor for factor in self.trainings.table.ablated}
        self._of_factors = [
            (
                found,
                self.design.having(ablated[found.factor]),
                self._row(found.with_it),
                self._row(found.without),
            )
            for found in verdicts
            if found.factor in ablated
        ]
        self._made: dict[bytes, Compared] = {}

    def gain(self, these: Mask, those: Mask) -> Interval | None:
        found = self.compare(these, those)
        return found.gain if found else None

    def compare(self, these: Mask, those: Mask) -> Compared | None:
        """The best of `these` against the best of `those`. None if a side is empty."""
        if not these.any() or not those.any():
            return None
        # One order for both ways round, with dropout first.
        if (self.no_dropout[these].mean(), these.argmax()) > (
            self.no_dropout[those].mean(),
            those.argmax(),
        ):
            found = self.compare(those, these)
            return found and found.turned()
        key = np.packbits([these, those]).tobytes()
        if key not in self._made:
            self._made[key] = self._like_verdicts(self._compare(these, those), these, those)
        return self._made[key]

    def average(self, these: Design, those: Design) -> Interval | None:
        """Each row of `these` against the same row of `those`, on average."""
        if len(these) == 1:
            this, that = (self.design.key == side.key for side in (these, those))
            if this.any() and that.any():
                return self.gain(this, that)
        if those.size.any() and not these.size.any():
            found = self.average(those, these)
            return found and -found
        found = self.model.contrast([these, those], [1, -1], self.family)
        return found and self._held(found, bool(these.size.any()) and not those.size.any())

    def best(self, among: Mask) -> int:
        """The recommended configuration or the leader if it is there, else the best by estimate."""
        for row in (self.chosen, self.leader):
            if row is not None and among[row]:
                return row
        return self._preferring_listed(self.candidates.best(among), among)

    def trained(self, among: Mask) -> Design:
        return self.model.design.take(among[: len(self.model.design)])

    def count(self, among: Mask) -> int:
        """Of trainings."""
        return int(self.model.trained.count[among[: len(self.model.design)]].sum())

    def observed(self, among: Mask) -> Score:
        """The highest mean among those trained."""
        trained = self.model.trained
        return trained.shown(trained.top(among[: len(trained.design)]))

    def shown(self, row: int) -> Score:
        """A configuration's score as the verdict shows it, or else its placement's best."""
        verdict = self._verdict
        for contender in verdict.contenders if verdict else ():
            if self._find(contender.score.configuration) == row:
                return contender.score
        if row < len(self.model.design):
            return self.model.trained.shown(row)
        return self.observed(self._placements == self._placements[row])

    def _compare(self, these: Mask, those: Mask) -> Compared:
        lead = self.candidates.lead(these, those, self.family)
        assert lead is not None
        baseline, leader = self._baseline, self.leader
        if baseline is not None and those[baseline] and self.no_dropout[those].all():
            # The verdict has weighed its leader against all others with dropout.
            own = leader if leader in self._published and these[leader] else lead.winner
            own = own if own == leader else self._preferring_listed(own, these)
            if own in self._published:
                return Compared(self._held(self._published[own], True), own, baseline)
        over_none = self.no_dropout[those].any() if baseline is None else those[baseline]
        return replace(
            lead, gain=self._held(lead.gain, bool(over_none and not self.no_dropout[lead.winner]))
        )

    def _like_verdicts(self, found: Compared, these: Mask, those: Mask) -> Compared:
        """For a factor's values against its control, what `_compare` does for dropout."""
        for verdict, on, candidate, control in self._of_factors:
            for ours, theirs in ((these, those), (those, these)):
                if control is None or not theirs[control] or on[theirs].any() or not on[ours].all():
                    continue
                turned = found if ours is these else found.turned()
                if candidate is not None and ours[candidate] and verdict.gain:
                    turned = Compared(verdict.gain, candidate, control)
                elif verdict.verdict != "helps":
                    turned = replace(turned, gain=replace(turned.gain, low=min(turned.gain.low, 0)))
                return turned if ours is these else turned.turned()
        return found

    def _preferring_listed(self, best: int, among: Mask) -> int:
        """A configuration from the verdict's table, if its placement is within the margin."""
        estimates, placements = self.candidates.estimates, self._placements
        close = [
            row
            for row in self._published
            if among[row]
            and estimates[among & (placements == placements[row])].max()
            > estimates[best] - self.margin
        ]
        return max(close, key=lambda row: self._published[row].estimate, default=best)

    def _held(self, gain: Interval, over_no_dropout: bool) -> Interval:
        """Only ever widens an interval."""
        verdict = self._verdict
        if verdict is None:
            return gain
        if verdict.gain is not None and not verdict.gain.bounded:
            return Interval(gain.estimate, -np.inf, np.inf)
        if over_no_dropout and not self.dropout_advised:
            return replace(gain, low=min(gain.low, 0.0))
        return gain

    @cached_property
    def _published(self) -> dict[int, Interval]:
        """The gains over the baseline that the verdict shows."""
        verdict = self._verdict
        if verdict is None or verdict.gain is None:
            return {}
        gains = {self._find(c.score.configuration): c.gain for c in verdict.contenders}
        gains[self.leader] = verdict.gain
        return {row: gain for row, gain in gains.items() if row is not None and gain}

    def _row(self, score: Score | None) -> int | None:
        return self._find(score.configuration) if score else None

    def _find(self, configuration: Configuration | None) -> int | None:
        design = self.model.design.holding([configuration]) if configuration else None
        row = -1 if design is None else int(self.model.trained.find(design)[0])
        return row if row >= 0 else None

    def _trained_and_predicted(self) -> Design:
        """An adaptive search tunes some placements and values more than others. So that they meet
        on equal terms, each is also predicted with all else as in the best configurations.
        """
        model, trained = self.model, self.model.design
        ranked = np.argsort(-model.estimates(trained), kind="stable")
        rows = [self.leader, self._baseline, self.chosen]
        anchors = trained.take(np.unique([row for row in rows if row is not None] or ranked[:1]))
        moved = []
        columns = {(*trained.site_columns(trained.sites),): _MOST_MOVED_PLACEMENTS}
        columns |= {(name,): _MOST_MOVED_VALUES for name in trained.params}
        for names, most in columns.items():
            first = np.unique(trained.keys(names)[ranked], return_index=True)[1]
            examples = trained.take(ranked[np.sort(first)[:most]])
            others = [name for name in trained.codes if name not in names]
            moved += [examples.like(anchors, row, others) for row in range(len(anchors))]
        new = Design.joined(moved)
        new = new.take(np.unique(new.key, return_index=True)[1])
        return Design.joined(
            [trained, new.take((model.trained.find(new) < 0) & model.predictable(new))]
        )
