"""A decision in words, with its evidence and what would settle it."""

import math
from dataclasses import replace

import numpy as np

from dropscout.analysis.results import Contender, Recommendation, Verdict
from dropscout.analysis.statistics import (
    Cells,
    Decision,
    Lead,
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
    cells, verdict, found, chosen = decision.cells, decision.verdict, decision.lead, decision.chosen
    sides = (found.winner, found.rival) if found else (chosen,)
    leader = next((cell for cell in sides if not cells.baseline[cell]), None)
    rival = next((cell for cell in sides if cells.baseline[cell]), None)
    headline, text = _explain(cells, verdict, found, chosen)
    recommendation = Recommendation(
        verdict=verdict,
        configuration=cells.design.configuration(chosen),
        expected=cells.trainings.sign * decision.expected,
        gain=found.gain if found else None,
        leader=None if leader is None else cells.score(leader),
        baseline=None if rival is None else cells.score(rival),
        contenders=_contenders(cells, found, chosen),
        confirmed=cells.fresh,
        column=cells.column,
        headline=headline,
        text=text,
        basis=_basis(cells),
        original=_against_original(cells, chosen),
    )
    if verdict != "inconclusive" or found is None:
        return recommendation
    return _with_next_step(recommendation, cells, found)


def _explain(cells: Cells, verdict: Verdict, found: Lead | None, chosen: int) -> tuple[str, str]:
    units, name = cells.trainings.units, dropout_name(cells.design.configuration(chosen))
    if found is None:
        missing = "with" if cells.baseline.all() else "without"
        return (
            "Inconclusive: nothing to compare",
            f"No training {missing} dropout is complete, so the gain from dropout is not tested. "
            f"The best so far is {name}.",
        )
    ours, theirs = cells.score(found.winner), cells.score(found.rival)
    runs = trainings_of(ours.trainings, theirs.trainings)
    if not units.accuracy:
        runs = f"{units.metric}, where {'higher' if units.maximize else 'lower'} is better; {runs}"
    net = " Net of the luck of ranking first, its" if len(cells.mean) > 2 else " Its"
    measured = (
        f"The leading configuration with dropout, {dropout_name(ours.configuration)}, scored "
        f"{units.score(ours.value)} against {units.score(theirs.value)} for the best without "
        f"({runs}).{net} gain is {units.gain(found.gain)}."
    )
    lost = _caveats(cells, [found.winner, found.rival])
    margin = units.amount(cells.margin())
    if verdict == "use_dropout":
        return f"Use dropout: {name}", sentences(measured, lost)
    if verdict == "no_dropout":
        scope = "these finalists" if cells.fresh else "the configurations tried"
        ruled_out = f"For {scope}, a gain of {margin} or more is ruled out."
        return "Use no dropout", sentences(measured, lost, ruled_out)
    unsure = f"That neither shows a gain nor rules out one of {margin}. The best guess is {name}."
    return "Inconclusive: dropout may or may not help", sentences(measured, lost, unsure)


def _caveats(cells: Cells, compared: list[int]) -> str:
    failed = int(cells.failed[compared].sum())
    rows = cells.rows[np.isin(cells.cell, compared)]
    diverged = int(cells.trainings.scores(cells.column)[1][rows].sum())
    return sentences(
        f"{counted(failed, 'more training')} of these two failed." * bool(failed),
        f"The scores of {counted(diverged, 'diverged training')} are capped." * bool(diverged),
        "Seed noise is unknown." * (cells.seed_source == "unknown"),
    )


def _basis(cells: Cells) -> str:
    trainings = cells.trainings
    if cells.fresh:
        unseen = ", scored on examples that the search never saw" * (cells.column == "reserved")
        source = f"The verdict rests on finalists retrained on fresh seeds{unseen}."
    elif trainings.confirming.any() or trainings.table.setting("search", "confirm_seeds"):
        source = "The confirmation is not complete, so this verdict is provisional."
    else:
        source = "The verdict rests on the scores that also picked the winner."
    choices = counted(int((~cells.baseline).sum()), "configuration")
    again = f" and for this being look {trainings.look} at the study" * (trainings.look > 1)
    corrected = f"The interval allows for picking the best of {choices} with dropout{again}."
    compared = cells.noise_known and cells.baseline.any() and not cells.baseline.all()
    return sentences(source, cells.basis(), corrected if compared else None)


def _contenders(cells: Cells, found: Lead | None, chosen: int) -> tuple[Contender, ...]:
    dropout = np.flatnonzero(~cells.baseline)
    leaders = dropout[np.argsort(-cells.mean[dropout], kind="stable")[:_SHOWN]].tolist()
    shown = {chosen, *leaders, *((found.winner, found.rival) if found else ())}
    test = cells.trainings.optional("test", np.nan)
    contenders = []
    for cell in sorted(shown, key=lambda cell: -cells.mean[cell]):
        own = found
        if found and cell != found.winner:
            own = over_baseline(cells, np.arange(len(cells.mean)) == cell)
        over = own.gain if own and not cells.baseline[cell] else None
        tested = float(test[cells.rows_of(cell)].mean())
        contenders.append(
            Contender(cells.score(cell), over, None if math.isnan(tested) else tested)
        )
    return tuple(contenders)


def _against_original(cells: Cells, chosen: int) -> str | None:
    original = cells.trainings.table.original
    if original is None:
        return None
    name = f"The model's own placement ({dropout_name(Placement(original))})"
    rates = [original.get(site, 0.0) for site in cells.design.sites]
    same = np.asarray(np.isclose(cells.design.rates, rates).all(axis=1))
    same[same] = [not cells.design.configuration(int(cell)).kinds for cell in np.flatnonzero(same)]
    if same[chosen]:
        return f"{name} is the recommended one: keep it."
    found = lead(cells, np.arange(len(same)) == chosen, same, choices=int((~same).sum()))
    if found is None:
        return f"{name} is not among the configurations compared, so it is not judged."
    over = found.gain
    measured = f"the recommended one gains {cells.trainings.units.gain(over)} over it"
    if over.low > 0:
        return f"{name} should change: {measured}."
    return f"{name} can stay, as no change is shown to be better: {measured}."


def _with_next_step(recommendation: Recommendation, cells: Cells, found: Lead) -> Recommendation:
    """Says how many seeds would narrow the interval to a verdict, if the estimate holds."""
    table, fresh = cells.trainings.table, recommendation.confirmed
    if not fresh and table.setting("search", "confirm_seeds"):
        step = "Finish the study: its confirmation is still to come."
        return replace(recommendation, next_step=step, command=table.command)
    pair = np.array([found.winner]), np.array([found.rival])
    seeds, examples = (part.item() for part in difference_variance(cells, *pair))
    have = int(min(cells.count[found.winner], cells.count[found.rival]))
    counts = np.arange(have + 1, max(_MOST_SEEDS, 2 * have) + 1)
    tail = tail_at_look(cells.trainings.look + (table.command is not None))
    degrees = (counts - 1.0) * min(len(cells.mean) - 1, 3)
    error = np.sqrt(seeds * have / counts + examples)
    # More seeds take away the seeds' share of the luck. The evaluation set's share stays.
    luck = cells.mean[found.winner] - cells.mean[found.rival] - found.gain.estimate
    estimate = found.gain.estimate + (luck * examples / (seeds + examples) if examples else 0)
    margin = cells.margin()
    sides = ((~cells.baseline, estimate), (cells.baseline, margin - estimate))
    settled = np.zeros(len(counts), dtype=bool)
    for side, distance in sides:
        settled |= dunnett(tail, degrees, int(side.sum()), 0.5) * error < distance
    if cells.noise_known and not settled.any() and examples > seeds * have / counts[-1]:
        step = sentences(
            "If the estimate holds, more seeds cannot settle this, and only more evaluation data "
            "can: the evaluation set is too small for so slight a difference.",
            "A dropscout run needs less of it, as it compares example by example."
            * cells.examples_unpaired,
        )
        return replace(recommendation, next_step=step)
    if cells.seed_source == "unknown":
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
            more = int(np.maximum(needed - cells.count, 0).sum())
            command += f" --set search.budget={max(budget, len(table.frame)) + more}"
    return replace(recommendation, next_step=step, seeds_needed=needed, command=command)
