"""A decision in words, with its evidence and what would settle it."""

import math
from dataclasses import replace

import numpy as np

from dropscout.analysis.results import Contender, Recommendation, Verdict
from dropscout.analysis.statistics import (
    Decision,
    Lead,
    Means,
    difference_variance,
    dunnett,
    lead,
    over_baseline,
    tail_at_look,
)
from dropscout.analysis.wording import counted, dropout_name, sentences, trainings_of
from dropscout.spaces.configuration import Placement

_SHOWN = 5
_MOST_SEEDS = 200
_SEEDS_TO_START = 5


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
    return _with_next_step(recommendation, means, found)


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
    net = " Net of the luck of ranking first, its" if len(means.mean) > 2 else " Its"
    measured = (
        f"The leading configuration with dropout, {dropout_name(ours.configuration)}, scored "
        f"{units.score(ours.value)} against {units.score(theirs.value)} for the best without "
        f"({runs}).{net} gain is {units.gain(found.gain)}."
    )
    lost = _caveats(means, [found.winner, found.rival])
    margin = units.amount(means.margin())
    if verdict == "use_dropout":
        return f"Use dropout: {name}", sentences(measured, lost)
    if verdict == "no_dropout":
        scope = "these finalists" if means.fresh else "the configurations tried"
        ruled_out = f"For {scope}, a gain of {margin} or more is ruled out."
        return "Use no dropout", sentences(measured, lost, ruled_out)
    unsure = f"That neither shows a gain nor rules out one of {margin}. The best guess is {name}."
    return "Inconclusive: dropout may or may not help", sentences(measured, lost, unsure)


def _caveats(means: Means, compared: list[int]) -> str:
    failed = int(means.failed[compared].sum())
    rows = means.rows[np.isin(means.configuration, compared)]
    diverged = int(means.trainings.scores(means.column)[1][rows].sum())
    return sentences(
        f"{counted(failed, 'more training')} of these two failed." * bool(failed),
        f"The scores of {counted(diverged, 'diverged training')} are capped." * bool(diverged),
        "Seed noise is unknown." * (means.seed_source == "unknown"),
    )


def _basis(means: Means) -> str:
    trainings = means.trainings
    if means.fresh:
        unseen = ", scored on examples that the search never saw" * (means.column == "reserved")
        source = f"The verdict rests on finalists retrained on fresh seeds{unseen}."
    elif trainings.confirming.any() or trainings.table.setting("search", "confirm_seeds"):
        source = "The confirmation is not complete, so this verdict is provisional."
    else:
        source = "The verdict rests on the scores that also picked the winner."
    choices = counted(int((~means.no_dropout).sum()), "configuration")
    again = f" and for this being look {trainings.look} at the study" * (trainings.look > 1)
    corrected = f"The interval allows for picking the best of {choices} with dropout{again}."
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


def _with_next_step(recommendation: Recommendation, means: Means, found: Lead) -> Recommendation:
    """Says how many seeds would narrow the interval to a verdict, if the estimate holds."""
    table, fresh = means.trainings.table, recommendation.confirmed
    if not fresh and table.setting("search", "confirm_seeds"):
        step = "Finish the study: its confirmation is still to come."
        return replace(recommendation, next_step=step, command=table.command)
    pair = np.array([found.winner]), np.array([found.rival])
    seeds, examples = (part.item() for part in difference_variance(means, *pair))
    have = int(min(means.count[found.winner], means.count[found.rival]))
    counts = np.arange(have + 1, max(_MOST_SEEDS, 2 * have) + 1)
    tail = tail_at_look(means.trainings.look + (table.command is not None))
    degrees = (counts - 1.0) * min(len(means.mean) - 1, 3)
    error = np.sqrt(seeds * have / counts + examples)
    # More seeds remove the seeds' share of the selection bias. The evaluation set's share stays.
    bias = means.mean[found.winner] - means.mean[found.rival] - found.gain.estimate
    estimate = found.gain.estimate + (bias * examples / (seeds + examples) if examples else 0)
    margin = means.margin()
    sides = ((~means.no_dropout, estimate), (means.no_dropout, margin - estimate))
    settled = np.zeros(len(counts), dtype=bool)
    for side, distance in sides:
        settled |= dunnett(tail, degrees, int(side.sum()), 0.5) * error < distance
    if means.noise_known and not settled.any() and examples > seeds * have / counts[-1]:
        step = sentences(
            "If the estimate holds, more seeds cannot settle this, and only more evaluation data "
            "can: the evaluation set is too small for so slight a difference.",
            "A dropscout run needs less of it, as it compares example by example."
            * means.examples_unpaired,
        )
        return replace(recommendation, next_step=step)
    if means.seed_source == "unknown":
        needed = _SEEDS_TO_START
        step = f"Train each configuration on about {needed} seeds, so that noise can be measured."
    elif not settled.any():
        step = f"If the estimate holds, even {counts[-1]} seeds would not settle so close a call."
        return replace(recommendation, next_step=step)
    else:
        needed = int(counts[settled][0])
        step = (
            f"If the estimate holds, about {counted(needed - have, 'more seed')} for each "
            f"{'finalist' if fresh else 'configuration'} ({needed} in all) would settle this."
        )
    command = table.command
    if table.setting("search", "time"):
        step += " Raise search.time to allow for them."
    if command is not None:
        command += f" --set search.{'confirm_seeds' if fresh else 'seeds'}={needed}"
        if budget := table.setting("search", "budget"):
            more = int(np.maximum(needed - means.count, 0).sum())
            command += f" --set search.budget={max(budget, len(table.frame)) + more}"
    return replace(recommendation, next_step=step, seeds_needed=needed, command=command)
