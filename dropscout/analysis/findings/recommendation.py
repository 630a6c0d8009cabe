"""A decision in words, with its evidence and what would settle it."""

import math
from dataclasses import replace

import numpy as np

from dropscout.analysis.findings.next_step import with_next_step
from dropscout.analysis.findings.verdicts import explained, headline, kept_without_gain
from dropscout.analysis.results import Contender, Recommendation, Verdict, Worth
from dropscout.analysis.statistics import Decision, Means, lead
from dropscout.analysis.table import Stopping
from dropscout.analysis.wording import counted, plain, sentences, some
from dropscout.spaces.configuration import Placement

_ON_DROPOUT: dict[Worth, Verdict] = {
    "helps": "use_dropout",
    "no_gain": "no_dropout",
    "inconclusive": "inconclusive",
}
_SHOWN = 5
_STOPPING: dict[Stopping, str | None] = {
    "fixed": None,
    "interim": "They train in rounds that stop early once the answer is clear, and the interval "
    "is widened to allow for that.",
    "final": "They trained in rounds until the budget ended; the interval allows for the chances "
    "to stop earlier.",
}


def recommend(decision: Decision) -> Recommendation:
    means, chosen, dropout = decision.means, decision.chosen, decision.dropout
    found, units = dropout.lead if dropout else None, means.trainings.units
    sides = (found.winner, found.rival) if found else (chosen,) * bool(dropout)
    leader = next((index for index in sides if not means.no_dropout[index]), None)
    rival = next((index for index in sides if means.no_dropout[index]), None)
    expected = (decision.expected if units.maximize else -decision.expected).within(*units.limits)
    title, text = _explain(decision, units.estimate(expected))
    recommendation = Recommendation(
        verdict=_ON_DROPOUT[dropout.worth] if dropout else None,
        configuration=means.design.configuration(chosen),
        expected=expected.estimate,
        expected_interval=expected,
        gain=found.gain if found else None,
        leader=None if leader is None else means.score(leader),
        baseline=None if rival is None else means.score(rival),
        contenders=_contenders(decision),
        confirmed=means.fresh,
        column=means.column,
        headline=title,
        text=text,
        basis=_basis(decision),
        original=_against_original(means, chosen),
    )
    undecided = [each for each in decision.judgements if each.lead and each.worth == "inconclusive"]
    return with_next_step(recommendation, means, undecided) if undecided else recommendation


def _explain(decision: Decision, expected: str) -> tuple[str, str]:
    means, judgements = decision.means, decision.judgements
    units, chosen = means.trainings.units, means.design.configuration(decision.chosen)
    if compared := [each for each in judgements if each.lead]:
        main = compared[0] if len(compared) == 1 or compared[0].factor.is_dropout else None
        text = "Each factor is compared with doing without it, with all else tuned for both."
        text = explained(decision, main) if main else text
        return headline(decision), sentences(text, kept_without_gain(decision))
    trainings = counted(int(means.count[decision.chosen]), "training")
    if len(means.mean) == 1 and not means.trainings.configuration.any():
        text = f"The study has one configuration. Over {trainings}, {units.metric} is {expected}."
        return f"Expected {units.metric}: {units.score(means.score(0).value)}", text
    if judgements:
        best = f"The best so far is {units.dropout(chosen)}." * bool(decision.dropout)
        return "Inconclusive: nothing to compare", sentences(
            explained(decision, judgements[0]), best
        )
    source = "new seed" if means.fresh else "training"
    text = (
        f"From {counted(int(means.count[decision.chosen]), source)}, and allowing for the luck of "
        f"being picked, its {units.metric} is {expected}."
    )
    varied = list(filter(means.trainings.design.varies, chosen.params))
    settings = some([f"{name} {plain(chosen.params[name])}" for name in varied], _SHOWN)
    title = "Best configuration" + " found" * (not means.fresh)
    return f"{title}: {settings}", sentences(text, _ties(decision))


def _ties(decision: Decision) -> str | None:
    means, rows = decision.means, np.arange(len(decision.means.mean))
    others = [row for row in np.argsort(-means.mean)[:_SHOWN] if row != decision.chosen]
    leads = [
        lead(means, rows == decision.chosen, rows == row, choices=len(rows) - 1) for row in others
    ]
    if not others or not means.noise_known:
        return None
    tied = sum(found is not None and found.gain.low <= 0 for found in leads)
    runners_up = "runner-up" if len(others) == 1 else f"{len(others)} runners-up"
    if not tied:
        return f"It is clearly better than the {runners_up}."
    return f"It is not shown to beat {f'{tied} of ' * (tied < len(others))}the {runners_up}."


def _basis(decision: Decision) -> str:
    means, trainings = decision.means, decision.means.trainings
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
    compared = [each for each in decision.judgements if each.lead]
    choices = max((int(each.candidates.sum()) for each in compared), default=0)
    allowances = [f"picking the best of {choices:,} candidates"] * (choices > 1)
    allowances += [f"testing {means.family} factors"] * (means.family > 1)
    allowances += [f"this being look {trainings.look} at the study"] * (trainings.look > 1)
    corrected = f"The interval allows for {' and for '.join(allowances)}." * bool(allowances)
    return sentences(source, means.basis(), corrected if compared and means.noise_known else None)


def _contenders(decision: Decision) -> tuple[Contender, ...]:
    means, dropout = decision.means, decision.dropout
    rows = np.arange(len(means.mean))
    among = rows[dropout.candidates] if dropout and dropout.candidates.any() else rows
    shown = {
        decision.chosen,
        *among[np.argsort(-means.mean[among], kind="stable")[:_SHOWN]].tolist(),
    }
    for found in (each.lead for each in decision.judgements if each.lead):
        shown |= {found.winner, found.rival}
    test = means.trainings.optional("test", np.nan)
    contenders = []
    for index in sorted(shown, key=lambda index: -means.mean[index]):
        own = dropout.lead if dropout and dropout.candidates[index] else None
        if dropout and own and index != own.winner:
            # Held to the verdict's standard, so that no row claims more than it does.
            choices = int(dropout.candidates.sum())
            other = lead(means, rows == index, dropout.controls, means.family, choices)
            own = other and replace(other, gain=other.gain.below(own.gain))
        tested = float(test[means.rows_of(index)].mean())
        contenders.append(
            Contender(
                means.score(index),
                own.gain if own else None,
                None if math.isnan(tested) else tested,
            )
        )
    return tuple(contenders)


def _against_original(means: Means, chosen: int) -> str | None:
    original = means.trainings.table.original
    if original is None:
        return None
    kinds = means.trainings.table.original_kinds
    name = (
        f"The model's own placement ({means.trainings.units.dropout(Placement(original, kinds))})"
    )
    rates = [original.get(site, 0.0) for site in means.design.sites]
    same = np.asarray(np.isclose(means.design.rates, rates).all(axis=1))
    same[same] = [
        means.design.configuration(int(index)).kinds == kinds for index in np.flatnonzero(same)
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
