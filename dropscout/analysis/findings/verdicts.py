"""The verdict on each factor, in words."""

import numpy as np

from dropscout.analysis.results import FactorVerdict, Score
from dropscout.analysis.statistics import Decision, Judgement, Lead, Means
from dropscout.analysis.wording import (
    counted,
    is_absence,
    lacking,
    listed,
    plain,
    sentences,
    trainings_of,
)
from dropscout.spaces.configuration import Configuration
from dropscout.spaces.factors import Factor


def factor_verdicts(decision: Decision) -> tuple[FactorVerdict, ...]:
    return tuple(_verdict(decision.means, each) for each in decision.judgements)


def headline(decision: Decision) -> str:
    means, compared = decision.means, [each for each in decision.judgements if each.lead]
    if len(compared) == 1:
        (only,) = compared
        name, dropout = only.factor.name, only.factor.is_dropout
        best = _value(means, only.factor, means.design.configuration(decision.chosen))
        return {
            "helps": f"Use dropout: {best}" if dropout else f"Use {best}",
            "no_gain": "Use no dropout" if dropout else f"No gain from {name}",
            "inconclusive": f"Inconclusive: {name} may or may not help",
        }[only.worth]
    helps, useless, open_ = (
        [each.factor.name for each in compared if each.worth == worth]
        for worth in ("helps", "no_gain", "inconclusive")
    )
    # Where the control is a choice of its own, such as another optimizer, the name says nothing.
    values = {
        each.factor.name: _value(means, each.factor, means.design.configuration(decision.chosen))
        for each in compared
        if each.factor.name in helps and not is_absence(each.factor.control)
    }
    named = (values.get(name, name) for name in helps)
    clauses = [f"{'use' if values else 'keep'} {listed(named)}"] if helps else []
    clauses += [f"no gain from {listed(useless)}"] if useless else []
    clauses += [f"inconclusive on {listed(open_)}"] if open_ else []
    text = "; ".join(clauses)
    return text[0].upper() + text[1:]


def explained(decision: Decision, judgement: Judgement) -> str:
    """At more length than a factor's own line."""
    means, factor, found = decision.means, judgement.factor, judgement.lead
    if found is None:
        return _untested(judgement)
    units, margin = means.trainings.units, means.trainings.units.amount(means.margin())
    ours, theirs = means.score(found.winner), means.score(found.rival)
    runs = trainings_of(ours.trainings, theirs.trainings)
    if not units.accuracy:
        runs = f"{'higher' if units.maximize else 'lower'} is better; {runs}"
    best = _value(means, factor, ours.configuration)
    measured = (
        f"With {f'dropout ({best})' if factor.is_dropout else best}, {units.metric} averaged "
        f"{units.score(ours.value)}, against {units.score(theirs.value)} "
        f"{lacking(factor)} ({runs})."
    )
    conclusion = None
    if judgement.worth == "no_gain":
        scope = "the best that the search found" if means.fresh else "the configurations tried"
        conclusion = f"For {scope}, a worthwhile gain ({margin} or more) is ruled out."
    elif judgement.worth == "inconclusive":
        conclusion = f"That neither shows a gain nor rules out a worthwhile one ({margin})."
        if (
            not means.design.having(factor)[decision.chosen]
            and found.gain.estimate < means.margin()
        ):
            conclusion += " The gain is probably smaller, so doing without is the simpler choice."
    return sentences(
        measured,
        _gain(means, found, ours, theirs),
        _differing(factor, ours, theirs),
        _caveats(means, [found.winner, found.rival]),
        conclusion,
    )


def kept_without_gain(decision: Decision) -> str | None:
    design = decision.means.design
    kept = [
        each.factor.name
        for each in decision.judgements
        if each.worth == "no_gain" and design.having(each.factor)[decision.chosen]
    ]
    if not kept:
        return None
    return (
        f"The recommended configuration still has {listed(kept)}, since factors were only "
        "removed one at a time."
    )


def _verdict(means: Means, judgement: Judgement) -> FactorVerdict:
    factor, found, units = judgement.factor, judgement.lead, means.trainings.units
    if found is None:
        text = _untested(judgement)
        return FactorVerdict(
            factor.name, factor.control, None, None, "inconclusive", text, None, None
        )
    ours, theirs = means.score(found.winner), means.score(found.rival)
    best = ours.configuration
    outcome = {"helps": "helps", "no_gain": "gives no gain", "inconclusive": "may or may not help"}
    name = "dropout at " * factor.is_dropout + _value(means, factor, best)
    return FactorVerdict(
        factor=factor.name,
        control=factor.control,
        best=best.dropout if factor.is_dropout else best.params.get(factor.name),
        gain=found.gain,
        verdict=judgement.worth,
        text=f"Using {name} {outcome[judgement.worth]}: {units.gain(found.gain)}.",
        with_it=ours,
        without=theirs,
    )


def _untested(judgement: Judgement) -> str:
    factor = judgement.factor
    missing = lacking(factor) if judgement.candidates.any() else f"with {factor.name}"
    return f"No training {missing} is complete, so the gain from {factor.name} is not tested."


def _value(means: Means, factor: Factor, configuration: Configuration) -> str:
    if factor.is_dropout:
        return means.trainings.units.dropout(configuration)
    value = configuration.params.get(factor.name)
    return factor.name if value is True else f"{factor.name} {plain(value)}"


def _gain(means: Means, found: Lead, ours: Score, theirs: Score) -> str:
    units = means.trainings.units
    raw = units.signed(means.trainings.sign * (ours.value - theirs.value))
    if raw == units.signed(found.gain.estimate) or not (found.matched or found.shrunk):
        return f"The gain is {units.gain(found.gain)}."
    why = "The two sides were not tuned alike" if found.matched else "The best is partly luck"
    return f"The raw difference is {raw}. {why}, so the gain to expect is {units.gain(found.gain)}."


def _differing(factor: Factor, candidate: Score, control: Score) -> str | None:
    ours, theirs = candidate.configuration, control.configuration
    differing = [
        f"{key} ({plain(ours.params.get(key, 'unset'))} against "
        f"{plain(theirs.params.get(key, 'unset'))})"
        for key in {**ours.params, **theirs.params}
        if ours.params.get(key) != theirs.params.get(key) and key != factor.name
    ]
    differing += ["dropout"] * (ours.placement != theirs.placement and not factor.is_dropout)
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
