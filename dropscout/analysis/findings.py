"""The four questions: which site, which combination, which rates, and what size of model."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dropscout.analysis.averages import Averages
from dropscout.analysis.cells import Cells
from dropscout.analysis.data_sizes import trend
from dropscout.analysis.decision import verdict_of
from dropscout.analysis.leads import best_of, gain, lead
from dropscout.analysis.responses import measurably_worse, shared_rate_response
from dropscout.analysis.results import (
    Ablation,
    DataSize,
    Finding,
    Interval,
    Recommendation,
    Response,
    Score,
    Status,
)
from dropscout.analysis.seeds import Mask
from dropscout.analysis.wording import (
    counted,
    dropout_name,
    listed,
    plain,
    rate_span,
    sentences,
    trainings_of,
)

_MODEL_SIZE = re.compile(r"hidden|units|width|d_model|channels|filters|(^|_)dim$", re.IGNORECASE)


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


def single_site(
    cells: Cells, recommendation: Recommendation, ablation: Ablation, sizes: Sequence[DataSize]
) -> Finding:
    design, units = cells.design, cells.trainings.units
    single = design.size == 1
    if not single.any():
        return Finding("single_site", "not_tested", "No site was trained alone.")
    best = _best(cells, single, recommendation, "single site", several=False)
    (site,) = best.score.configuration.dropout
    own = design.placed([site])
    ahead = lead(cells, own, single & ~own, len(np.unique(design.placements[single])))
    runner_up = rivalry = None
    if ahead:
        (runner_up,) = design.placement(ahead.rival)
        relation = "is ahead of" if ahead.gain.low > 0 else "is not measurably ahead of"
        rivalry = f"It {relation} the next site, {runner_up}: {units.gain(ahead.gain)}."
    effect = next(effect for effect in ablation.sites if effect.site == site)
    reversal = None
    if effect.average and effect.tuned and effect.average.high < 0 < effect.tuned.estimate:
        reversal = (
            f"Over all configurations {site} hurts on average, {units.gain(effect.average)}, yet "
            "it leads when tuned: take it only with the settings that go with it."
        )
    evidence = best.evidence() | {
        "average": effect.average,
        "tuned": effect.tuned,
        "site": site,
        "runner_up": runner_up,
        "lead": ahead.gain if ahead else None,
    }
    return Finding(
        "single_site", best.status, sentences(best.text, rivalry, reversal, trend(sizes)), evidence
    )


def multi_site(cells: Cells, recommendation: Recommendation) -> Finding:
    design, units = cells.design, cells.trainings.units
    several = design.size > 1
    if not several.any():
        return Finding("multi_site", "not_tested", "No combination of sites was trained.")
    best = _best(cells, several, recommendation, "combination", several=True)
    over_single = gain(cells, several, design.size == 1)
    versus = None
    if over_single:
        relation = _relation(over_single, "beat", "trail", "do not differ measurably from")
        versus = f"At their best, combinations {relation} single sites: {units.gain(over_single)}."
    everywhere = design.size == len(design.used_sites)
    averages = Averages(cells, design.site_columns(design.sites))
    average = averages.difference(everywhere, cells.baseline, 2)
    tuned = gain(cells, everywhere, cells.baseline, 2)
    all_on = None
    if tuned:
        trained = counted(int(cells.count[everywhere].sum()), "training")
        effect = _relation(tuned, "helps", "hurts", "makes no measurable difference")
        all_on = f"Dropout at every site ({trained}) {effect}"
        if average and everywhere.sum() > 1:
            usual = _relation(average, "helps", "hurts", "makes no measurable difference")
            all_on += f" at its best, {units.gain(tuned)}. On average it {usual}"
        all_on += f": {units.gain(average if average and everywhere.sum() > 1 else tuned)}."
    evidence = best.evidence() | {
        "over_single_site": over_single,
        "everywhere_average": average,
        "everywhere_tuned": tuned,
    }
    return Finding("multi_site", best.status, sentences(best.text, versus, all_on), evidence)


def rate_range(cells: Cells, ablation: Ablation) -> Finding:
    units, size = cells.trainings.units, cells.design.size
    curves = [response for response in ablation.placements if len(response.levels) > 1]
    several = [response for response in curves if len(response.placement) > 1]
    curves, among = (several, size > 1) if several else (curves, size == 1)
    response = shared_rate_response(cells, among) if curves else None
    if response is None:
        return Finding("rate_range", "not_tested", "No placement was trained at several rates.")
    trained = counted(sum(level.trainings for level in response.levels), "training")
    scope = "With several sites" if several else "With one site (no combination had several rates)"
    effects = {level.value: level.average or level.tuned for level in response.levels}
    worse = {r: e for r, e in effects.items() if e and measurably_worse(e, cells.margin())}
    best = f"{scope}, rate {plain(response.reference)} does best on average ({trained})."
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
        safe = f"No loss is measurable at {rate_span(response.safe)}."
    elif response.safe is None and cells.noise_known:
        safe = f"Even {plain(response.reference)} is measurably worse than no dropout."
    peaks = Counter(curve.reference for curve in curves)
    peak, votes = peaks.most_common(1)[0]
    tally = f"The best rate is {plain(peak)} for {votes} of the {len(curves)} placements."
    evidence = {
        "best_rate": response.reference,
        "safe": response.safe,
        "worse_rates": list(worse),
        "against_best_rate": {plain(rate): effect for rate, effect in effects.items() if effect},
        "placements_by_best_rate": {plain(rate): count for rate, count in peaks.items()},
        "scores": {curve.name: _scores(curve) for curve in curves},
    }
    flat = all(effect.low > -cells.margin() for effect in effects.values() if effect)
    text = sentences(best, contrast, safe, tally if len(curves) > 1 else None)
    return Finding("rate_range", "supported" if worse or flat else "inconclusive", text, evidence)


def model_size(cells: Cells, ablation: Ablation) -> Finding:
    design, units = cells.design, cells.trainings.units
    sizes = [
        (response, numbers)
        for response in ablation.settings
        if _MODEL_SIZE.search(response.name)
        and (numbers := design.numbers(response.name)) is not None
    ]
    if not sizes:
        return Finding("model_size", "not_tested", "Only one size of model was trained.")
    response, numbers = next((at for at in sizes if at[0].name == "hidden_size"), sizes[0])
    name, values = response.name, [float(level.value) for level in response.levels]
    largest = numbers > (values[-2] + values[-1]) / 2 if response.binned else numbers == values[-1]
    best = next(level for level in response.levels if level.value == response.reference)
    shrinking = gain(cells, ~largest, largest)
    assert shrinking is not None
    large = f"{name} {'around ' * response.binned}{plain(values[-1])}"
    status: Status = "supported"
    if shrinking.low > 0:
        enough = "dropout is not enough" if (largest & ~cells.baseline).any() else "size matters"
        answer = f"A smaller model is better, so {enough}"
    elif shrinking.high < cells.margin():
        answer = "There is no need to shrink the model"
    else:
        status, answer = "inconclusive", "Whether the model should shrink is open"
    gains = {
        plain(value): gain(cells, at & ~cells.baseline, at & cells.baseline, len(values))
        for value in values
        for at in [np.asarray(numbers == value)]
    }
    by_size = [f"{units.gain(found)} at {size}" for size, found in gains.items() if found]
    text = sentences(
        f"The best score, {units.score(best.best.value)}, is at {name} "
        f"{plain(best.best.configuration.params[name])} with "
        f"{dropout_name(best.best.configuration)}.",
        f"{answer}: the best smaller model against the best at {large} is "
        f"{units.gain(shrinking)}, from "
        f"{trainings_of(int(cells.count[~largest].sum()), int(cells.count[largest].sum()))}.",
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


def _best(
    cells: Cells, among: Mask, recommendation: Recommendation, kind: str, several: bool
) -> _Best:
    """A finalist's fresh seeds outrank what the exploration says of its kind."""
    units = cells.trainings.units
    finalists = [
        contender
        for contender in recommendation.contenders
        if recommendation.confirmed
        and contender.gain
        and (len(contender.score.configuration.dropout) > 1) == several
    ]
    over: Interval | None
    if finalists:
        score, over = finalists[0].score, finalists[0].gain
        source = f"{counted(score.trainings, 'confirmation seed')}"
    else:
        found = lead(cells, among, cells.baseline)
        score = cells.score(found.winner if found else best_of(cells, among)[0])
        over = found.gain if found else None
        source = f"the best of {counted(int(among.sum()), 'configuration')}"
        source += f" in {counted(int(cells.count[among].sum()), 'training')}"
    text = (
        f"The leading {kind} is {dropout_name(score.configuration)}, with "
        f"{units.score(score.value)} ({source})."
    )
    if over is None:
        return _Best(
            score, None, "inconclusive", f"{text} No baseline is complete to compare with."
        )
    verdict = verdict_of(over, cells.margin())
    outcome = {
        "use_dropout": "It beats no dropout",
        "no_dropout": "It gives no worthwhile gain over no dropout",
        "inconclusive": "Its gain over no dropout is not established",
    }[verdict]
    if over.high < 0:
        outcome = "It is worse than no dropout"
    status: Status = "inconclusive" if verdict == "inconclusive" else "supported"
    return _Best(score, over, status, f"{text} {outcome}: {units.gain(over)}.")


def _relation(effect: Interval, better: str, worse: str, neither: str) -> str:
    return better if effect.low > 0 else worse if effect.high < 0 else neither


def _scores(response: Response) -> dict[str, float]:
    return {plain(level.value): level.best.value for level in response.levels}
