"""A decision in words, with its evidence and what would settle it."""

import math

import numpy as np

from dropscout.analysis.findings.next_step import with_next_step
from dropscout.analysis.results import Contender, Recommendation, Score, Verdict
from dropscout.analysis.statistics import (
    Decision,
    Lead,
    Means,
    lead,
    over_baseline,
)
from dropscout.analysis.table import Stopping
from dropscout.analysis.wording import counted, dropout_name, listed, plain, sentences, trainings_of
from dropscout.spaces.configuration import Placement

_SHOWN = 5
_STOPPING: dict[Stopping, str | None] = {
    "fixed": None,
    "interim": "They train in rounds that stop early once the answer is clear, and the interval "
    "is widened to allow for that.",
    "final": "They trained in rounds until the budget ended; the interval allows for the chances "
    "to stop earlier.",
}


def recommend(decision: Decision) -> Recommendation:
    means, verdict, found, chosen = decision.means, decision.verdict, decision.lead, decision.chosen
    sides = (found.winner, found.rival) if found else (chosen,)
    leader = next((index for index in sides if not means.no_dropout[index]), None)
    rival = next((index for index in sides if means.no_dropout[index]), None)
    headline, text = _explain(means, verdict, found, chosen)
    recommendation = Recommendation(
        verdict=verdict,
        configuration=means.design.configuration(chosen),
        expected=means.trainings.sign * decision.expected,
        gain=found.gain if found else None,
        leader=None if leader is None else means.score(leader),
        baseline=None if rival is None else means.score(rival),
        contenders=_contenders(means, found, chosen),
        confirmed=means.fresh,
        column=means.column,
        headline=headline,
        text=text,
        basis=_basis(means),
        original=_against_original(means, chosen),
    )
    if verdict != "inconclusive" or found is None:
        return recommendation
    return with_next_step(recommendation, means, found)


def _explain(means: Means, verdict: Verdict, found: Lead | None, chosen: int) -> tuple[str, str]:
    units, name = means.trainings.units, dropout_name(means.design.configuration(chosen))
    if found is None:
        missing = "with" if means.no_dropout.all() else "without"
        return (
            "Inconclusive: nothing to compare",
            f"No training {missing} dropout is complete, so the gain from dropout is not tested. "
            f"The best so far is {name}.",
        )
    ours, theirs = means.score(found.winner), means.score(found.rival)
    runs = trainings_of(ours.trainings, theirs.trainings)
    if not units.accuracy:
        runs = f"{units.metric}, where {'higher' if units.maximize else 'lower'} is better; {runs}"
    net = " Net of the luck of ranking first, its" if found.shrunk else " Its"
    measured = (
        f"The leading configuration with dropout, {dropout_name(ours.configuration)}, scored "
        f"{units.score(ours.value)} against {units.score(theirs.value)} for the best without "
        f"({runs}).{net} gain is {units.gain(found.gain)}."
    )
    lost = sentences(_differing(ours, theirs), _caveats(means, [found.winner, found.rival]))
    margin = units.amount(means.margin())
    if verdict == "use_dropout":
        return f"Use dropout: {name}", sentences(measured, lost)
    if verdict == "no_dropout":
        scope = "these finalists" if means.fresh else "the configurations tried"
        ruled_out = f"For {scope}, a gain of {margin} or more is ruled out."
        return "Use no dropout", sentences(measured, lost, ruled_out)
    unsure = f"That neither shows a gain nor rules out one of {margin}."
    if found.gain.bounded:
        most, worst = (units.amount(bound) for bound in (found.gain.high, found.gain.low))
        unsure += f" It rules out a gain above {most} and a loss above {worst}."
    if means.no_dropout[chosen]:
        unsure += f" The gain is probably below {margin}, so no dropout is the simpler choice."
    else:
        unsure += f" The best guess is {name}."
    return "Inconclusive: dropout may or may not help", sentences(measured, lost, unsure)


def _differing(leader: Score, baseline: Score) -> str | None:
    ours, theirs = leader.configuration.params, baseline.configuration.params
    differing = [
        f"{key} ({plain(ours.get(key, 'unset'))} against {plain(theirs.get(key, 'unset'))})"
        for key in {**ours, **theirs}
        if ours.get(key) != theirs.get(key)
    ]
    return f"The two also differ in {listed(differing)}." if differing else None


def _caveats(means: Means, compared: list[int]) -> str:
    failed = int(means.failed[compared].sum())
    rows = means.rows[np.isin(means.configuration, compared)]
    diverged = int(means.trainings.scores(means.column)[1][rows].sum())
    return sentences(
        f"{counted(failed, 'more training')} of these two failed." * bool(failed),
        f"The scores of {counted(diverged, 'diverged training')} are capped." * bool(diverged),
        "Seed noise is unknown." * (means.seed_source == "unknown"),
        means.basis() if means.seed_source in ("identical", "alike") else None,
    )


def _basis(means: Means) -> str:
    trainings = means.trainings
    if means.fresh:
        unseen = ", scored on examples that the search never saw" * (means.column == "reserved")
        source = sentences(
            f"The verdict rests on finalists retrained on fresh seeds{unseen}.",
            _STOPPING[trainings.table.stopping],
        )
    elif trainings.confirming.any() or trainings.table.setting("search", "confirm_seeds"):
        source = "The confirmation is not complete, so this verdict is provisional."
    else:
        source = "The verdict rests on the scores that also picked the winner."
    choices = int((~means.no_dropout).sum())
    allowances = [f"picking the best of {choices:,} configurations with dropout"] * (choices > 1)
    allowances += [f"this being look {trainings.look} at the study"] * (trainings.look > 1)
    corrected = f"The interval allows for {' and for '.join(allowances)}." * bool(allowances)
    compared = means.noise_known and means.no_dropout.any() and not means.no_dropout.all()
    return sentences(source, means.basis(), corrected if compared else None)


def _contenders(means: Means, found: Lead | None, chosen: int) -> tuple[Contender, ...]:
    dropout = np.flatnonzero(~means.no_dropout)
    best = dropout[np.argsort(-means.mean[dropout], kind="stable")[:_SHOWN]].tolist()
    shown = {chosen, *best, *((found.winner, found.rival) if found else ())}
    test = means.trainings.optional("test", np.nan)
    contenders = []
    for index in sorted(shown, key=lambda index: -means.mean[index]):
        own = found
        if found and index != found.winner:
            own = over_baseline(means, np.arange(len(means.mean)) == index)
        over = own.gain if own and not means.no_dropout[index] else None
        tested = float(test[means.rows_of(index)].mean())
        contenders.append(
            Contender(means.score(index), over, None if math.isnan(tested) else tested)
        )
    return tuple(contenders)


def _against_original(means: Means, chosen: int) -> str | None:
    original = means.trainings.table.original
    if original is None:
        return None
    name = f"The model's own placement ({dropout_name(Placement(original))})"
    rates = [original.get(site, 0.0) for site in means.design.sites]
    same = np.asarray(np.isclose(means.design.rates, rates).all(axis=1))
    same[same] = [
        not means.design.configuration(int(index)).kinds for index in np.flatnonzero(same)
    ]
    if same[chosen]:
        return f"{name} is the recommended one: keep it."
    found = lead(means, np.arange(len(same)) == chosen, same, choices=int((~same).sum()))
    if found is None:
        return f"{name} is not among the configurations compared, so it is not judged."
    over = found.gain
    measured = f"the recommended one gains {means.trainings.units.gain(over)} over it"
    if over.low > 0:
        return f"{name} should change: {measured}."
    return f"{name} can stay, as no change is shown to be better: {measured}."
