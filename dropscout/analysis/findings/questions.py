"""The four questions: which site, which combination, which rates, and what size of model."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dropscout.analysis.findings.data_sizes import trend
from dropscout.analysis.interval import Interval
from dropscout.analysis.results import Ablation, DataSize, Finding, Response, Score, Status
from dropscout.analysis.statistics import (
    Averages,
    Design,
    Mask,
    Means,
    best_of,
    gain,
    lead,
    measurably_worse,
    over_baseline,
    shared_rate_response,
    verdict_of,
)
from dropscout.analysis.wording import (
    Units,
    counted,
    dropout_name,
    listed,
    plain,
    rate_span,
    sentences,
    trainings_of,
)

_MODEL_SIZE = re.compile(
    r"(?!.*drop).*(hidden|units|width|d_model|channels|filters|growth|depth|layers|(\b|_)dim$)",
    re.IGNORECASE,
)

_Group = Callable[[Design], Mask]


@dataclass(frozen=True)
class Stages:
    explored: Means
    confirmed: Means | None

    def holding(self, *groups: _Group) -> tuple[Means, str]:
        """The confirmation if it has each group, as fresh seeds outrank; and how to say which."""
        if self.confirmed is None:
            return self.explored, ""
        if all(group(self.confirmed.design).any() for group in groups):
            return self.confirmed, " among the finalists"
        return self.explored, " in the exploration"


@dataclass(frozen=True)
class _Best:
    """The best of one kind of placement, against no dropout."""

    score: Score
    gain: Interval | None
    status: Status
    text: str

    def evidence(self) -> dict[str, Any]:
        return {
            "dropout": self.score.configuration.dropout,
            "value": self.score.value,
            "trainings": self.score.trainings,
            "gain": self.gain,
        }


def single_site(stages: Stages, ablation: Ablation, sizes: Sequence[DataSize]) -> Finding:
    units = stages.explored.trainings.units
    if not _single(stages.explored.design).any():
        return Finding("single_site", "not_tested", "No site was trained alone.")
    best = _best(stages, _single, "single site")
    (site,) = best.score.configuration.dropout
    means, where = stages.holding(
        lambda design: design.placed([site]), lambda design: _single(design) & ~design.on(site)
    )
    design, single = means.design, _single(means.design)
    own = design.placed([site])
    ahead = lead(means, own, single & ~own, len(np.unique(design.site_sets[single])))
    runner_up = rivalry = None
    status = best.status
    if ahead:
        (runner_up,) = design.sites_of(ahead.rival)
        relation = "is ahead of" if ahead.gain.low > 0 else "is not measurably ahead of"
        rivalry = f"It {relation} the next site{where}, {runner_up}: {units.gain(ahead.gain)}."
        if best.gain is None and ahead.gain.low > 0:
            status = "supported"
    evidence = best.evidence() | {
        "site": site,
        "runner_up": runner_up,
        "lead": ahead.gain if ahead else None,
    }
    reversal = None
    if effect := next((effect for effect in ablation.sites if effect.site == site), None):
        evidence |= {"average": effect.average, "tuned": effect.tuned}
        if effect.average and effect.tuned and effect.average.high < 0 < effect.tuned.estimate:
            reversal = (
                f"Over all configurations {site} hurts on average, {units.gain(effect.average)}, "
                "yet it leads when tuned: take it only with the settings that go with it."
            )
    text = sentences(best.text, rivalry, reversal, trend(sizes))
    return Finding("single_site", status, text, evidence)


def multi_site(stages: Stages) -> Finding:
    explored, units = stages.explored, stages.explored.trainings.units
    if not _several(explored.design).any():
        return Finding("multi_site", "not_tested", "No combination of sites was trained.")
    best = _best(stages, _several, "combination")
    means, where = stages.holding(_several, _single)
    over_single = gain(means, _several(means.design), _single(means.design))
    parts = [best.text]
    if over_single:
        relation = _relation(over_single, "beats", "trails", "does not differ measurably from")
        parts.append(f"It {relation} the best single site{where}: {units.gain(over_single)}.")

    def everywhere(design: Design) -> Mask:
        return design.placed(explored.design.used_sites)

    means, where = stages.holding(everywhere, _none)
    found = over_baseline(means, everywhere(means.design))
    tuned, all_on = found.gain if found else None, everywhere(explored.design)
    if tuned and len(best.score.configuration.dropout) < len(explored.design.used_sites):
        parts.append(f"At its best{where}, dropout at every site {_effect(tuned, units)}.")
    averages = Averages(explored, explored.design.site_columns(explored.design.sites))
    average = averages.difference(all_on, explored.no_dropout, 2)
    if average and all_on.sum() > 1:
        trained = counted(int(explored.count[all_on].sum()), "training")
        parts.append(f"On average over {trained}, dropout at every site {_effect(average, units)}.")
    evidence = best.evidence() | {
        "over_single_site": over_single,
        "everywhere_average": average,
        "everywhere_tuned": tuned,
    }
    return Finding("multi_site", best.status, sentences(*parts), evidence)


def rate_range(means: Means, ablation: Ablation) -> Finding:
    units = means.trainings.units
    curves = [response for response in ablation.placements if len(response.levels) > 1]
    several = [response for response in curves if len(response.placement) > 1]
    curves = several or curves
    among = np.logical_or.reduce([means.design.placed(curve.placement) for curve in curves])
    response = shared_rate_response(means, among) if curves else None
    if response is None:
        return Finding("rate_range", "not_tested", "No placement was trained at several rates.")
    trained = counted(sum(level.trainings for level in response.levels), "training")
    scope = "With several sites" if several else "With one site (no combination had several rates)"
    effects = {level.value: level.average or level.tuned for level in response.levels}
    worse = {r: e for r, e in effects.items() if e and measurably_worse(e, means.margin())}
    rate_name = f"{'a rate near' if response.binned else 'rate'} {plain(response.reference)}"
    best = f"{scope}, {rate_name} does best on average ({trained})."
    if worse:
        costs = listed(f"{plain(rate)} gives {units.gain(cost)}" for rate, cost in worse.items())
        contrast = f"Against it, {costs}."
    else:
        rate, cost = min(((r, e) for r, e in effects.items() if e), key=lambda at: at[1].estimate)
        contrast = (
            f"No rate tried is measurably worse; the weakest, {plain(rate)}, gives "
            f"{units.gain(cost)}."
        )
    safe = None
    if response.safe and worse:
        safe = f"The safe range, in which no loss shows, is {rate_span(response.safe)}."
    elif response.safe is None and means.noise_known:
        safe = f"Even {plain(response.reference)} is measurably worse than no dropout."
    peaks = Counter(curve.reference for curve in curves)
    peak, votes = peaks.most_common(1)[0]
    tally = f"The best rate is {plain(peak)} for {votes} of the {len(curves)} placements."
    evidence = {
        "several_sites": bool(several),
        "best_rate": response.reference,
        "safe": response.safe,
        "worse_rates": list(worse),
        "against_best_rate": {plain(rate): effect for rate, effect in effects.items() if effect},
        "placements_by_best_rate": {plain(rate): count for rate, count in peaks.items()},
        "scores": {curve.name: _scores(curve) for curve in curves},
    }
    flat = all(effect.low > -means.margin() for effect in effects.values() if effect)
    text = sentences(best, contrast, safe, tally if len(curves) > 1 else None)
    return Finding("rate_range", "supported" if worse or flat else "inconclusive", text, evidence)


def model_size(means: Means, ablation: Ablation) -> Finding:
    design, units = means.design, means.trainings.units
    sizes = [
        (response, numbers)
        for response in ablation.settings
        if _MODEL_SIZE.match(response.name)
        and (numbers := design.numbers(response.name)) is not None
    ]
    if not sizes:
        text = "No setting for the model's size, such as hidden_size, was varied."
        return Finding("model_size", "not_tested", text)
    response, numbers = next((at for at in sizes if at[0].name == "hidden_size"), sizes[0])
    name, values = response.name, [float(level.value) for level in response.levels]
    largest = numbers > (values[-2] + values[-1]) / 2 if response.binned else numbers == values[-1]
    best = next(level for level in response.levels if level.value == response.reference)
    shrinking = gain(means, ~largest, largest)
    assert shrinking is not None
    large = f"{name} {'around ' * response.binned}{plain(values[-1])}"
    status: Status = "supported"
    if shrinking.low > 0:
        enough = "dropout is not enough" if (largest & ~means.no_dropout).any() else "size matters"
        answer = f"A smaller model is better, so {enough}"
    elif shrinking.high < means.margin():
        answer = "There is no need to shrink the model"
    else:
        status, answer = "inconclusive", "Whether the model should shrink is open"
    gains = {
        plain(value): gain(means, at & ~means.no_dropout, at & means.no_dropout, len(values))
        for value in values * (not response.binned)
        for at in [np.asarray(numbers == value)]
    }
    by_size = [f"{units.gain(found)} at {size}" for size, found in gains.items() if found]
    text = sentences(
        f"The best score explored, {units.score(best.best.value)}, is at {name} "
        f"{plain(best.best.configuration.params[name])} with "
        f"{dropout_name(best.best.configuration)}.",
        f"{answer}: the best smaller model against the best at {large} is "
        f"{units.gain(shrinking)}, from "
        f"{trainings_of(int(means.count[~largest].sum()), int(means.count[largest].sum()))}.",
        f"The gain from dropout is {listed(by_size)}." if 1 < len(by_size) <= 4 else None,
    )
    evidence = {
        "setting": name,
        "best_size": response.reference,
        "largest_size": values[-1],
        "scores": _scores(response),
        "shrinking": shrinking,
        "dropout_gain": gains,
    }
    return Finding("model_size", status, text, evidence)


def _none(design: Design) -> Mask:
    return np.asarray(design.size == 0)


def _single(design: Design) -> Mask:
    return np.asarray(design.size == 1)


def _several(design: Design) -> Mask:
    return np.asarray(design.size > 1)


def _best(stages: Stages, group: _Group, kind: str) -> _Best:
    means, where = stages.holding(group)
    units, among = means.trainings.units, group(means.design)
    found = over_baseline(means, among)
    score = means.score(found.winner if found else best_of(means, among)[0])
    over = found.gain if found else None
    source = counted(score.trainings, "training")
    if among.sum() > 1:
        source += f"; the best of {counted(int(among.sum()), 'configuration')}"
    text = (
        f"The leading {kind}{where} is {dropout_name(score.configuration)}, with "
        f"{units.score(score.value)} ({source})."
    )
    if over is None:
        return _Best(
            score, None, "inconclusive", f"{text} No baseline is complete to compare with."
        )
    verdict = verdict_of(over, means.margin())
    outcome = {
        "use_dropout": "It beats no dropout",
        "no_dropout": "It gives no worthwhile gain over no dropout",
        "inconclusive": "Its gain over no dropout is not established",
    }[verdict]
    if over.high < 0:
        outcome = "It is worse than no dropout"
    status: Status = "inconclusive" if verdict == "inconclusive" else "supported"
    net = ", net of luck" * (len(means.mean) > 2)
    return _Best(score, over, status, f"{text} {outcome}: {units.gain(over)}{net}.")


def _effect(effect: Interval, units: Units) -> str:
    relation = _relation(effect, "helps", "hurts", "has no established effect")
    return f"{relation}: {units.gain(effect)}"


def _relation(effect: Interval, better: str, worse: str, neither: str) -> str:
    return better if effect.low > 0 else worse if effect.high < 0 else neither


def _scores(response: Response) -> dict[str, float]:
    return {plain(level.value): level.best.value for level in response.levels}
