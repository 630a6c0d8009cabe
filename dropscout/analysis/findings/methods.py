"""A paragraph that says how the study was run and judged, for a paper."""

import numpy as np

from dropscout.analysis.findings.data_sizes import training_examples
from dropscout.analysis.statistics import Means
from dropscout.analysis.wording import counted, listed, plain, sentences, some
from dropscout.spaces.direction import is_held_out

_MOST_NAMES = 5


def methods(explored: Means, decided: Means) -> str:
    """`decided` is what the verdict rests on."""
    table = explored.trainings.table
    return sentences(
        _scope(explored),
        _search(explored),
        _confirmation(decided),
        _intervals(decided),
        "Other effects come from a Bayesian regression on all trainings."
        * (len(explored.mean) > 2),
        "No choice used the test set."
        * bool(
            table.column != "test"
            and np.isfinite(explored.trainings.optional("test", np.nan)).any()
        ),
    )


def _scope(means: Means) -> str:
    design, table, units = means.design, means.trainings.table, means.trainings.units
    factors = [factor.name for factor in table.ablated]
    tuned = [name for name in design.params if design.varies(name) and name not in factors]
    clauses = []
    if sites := [units.site(site) for site in design.used_sites]:
        rates = np.unique(design.rates[design.active]).tolist()
        span = f"rate {plain(rates[0])}"
        if len(rates) > 1:
            span = f"rates {plain(rates[0])} to {plain(rates[-1])}"
        names = f"{listed(sites)}; " * (len(sites) <= _MOST_NAMES)
        clauses.append(f"tested dropout at {counted(len(sites), 'site')} ({names}{span})")
    if factors:
        clauses.append(f"ablated {some(factors, _MOST_NAMES)}")
    if tuned:
        clauses.append(f"tuned {some(tuned, _MOST_NAMES, 'other settings')}")
    verb = "Using dropscout, we" if table.study is not None else "We"
    text = ", ".join([*clauses[:-1], "and " * (len(clauses) > 1) + "".join(clauses[-1:])])
    return f"{verb} {text}." * bool(clauses)


def _search(means: Means) -> str:
    trainings, table = means.trainings, means.trainings.table
    source = "An adaptive search" if table.adaptive else "We"
    text = f"{source} trained {counted(len(means.mean), 'configuration')}"
    if np.ptp(means.count):
        text += f" in {len(means.rows):,} runs"
    else:
        text += " once" if means.count[0] == 1 else f" {means.count[0]:,} times"
        text += " each" * (len(means.mean) > 1)
    examples = training_examples(table, trainings.train_size[means.rows[0]])
    if examples and (epochs := table.setting("training", "epochs")):
        text += f" (up to {counted(epochs, 'epoch')} on {counted(examples, 'example')})"
    unsaid = table.column == "validation" and not is_held_out(table.metric)
    text += f", measuring {'validation ' * unsaid}{table.metric}"
    lost = [
        f"{count:,} {state}"
        for state in ("pruned", "failed")
        if (count := int((trainings.state == state).sum()))
    ]
    return (
        f"{text}; unfinished trainings ({listed(lost)}) were not candidates."
        if lost
        else f"{text}."
    )


def _confirmation(means: Means) -> str | None:
    if not means.fresh:
        return None
    seeds = "up to " * bool(np.ptp(means.count)) + counted(int(means.count.max()), "new seed")
    finalists = counted(len(means.mean), "finalist") if len(means.mean) > 1 else "the best"
    text = f"We then retrained {finalists} with {seeds}"
    text += ", added in rounds" * (means.trainings.table.stopping != "fixed")
    if means.column != "reserved":
        return f"{text}."
    size = means.trainings.table.examples.get("reserved")
    examples = counted(size, "validation example") if size else "validation examples"
    return f"{text}, scoring on {examples} held out from the search."


def _intervals(means: Means) -> str:
    if not means.noise_known:
        return "Variation between seeds could not be measured, so no interval is given."
    table = means.trainings.table
    seeds = {"unknown": "", "scatter": "seeds (estimated from similar configurations)"}
    sources = [seeds.get(means.seed_source, "seeds"), "examples" * (means.examples is not None)]
    allowances = [
        f"variation between {' and '.join(filter(None, sources))}",
        "choosing the best of several (Dunnett's method)" * (len(means.mean) > 2),
        "testing several factors" * (len(table.factors) > 1),
        "interim analyses"
        * (means.trainings.look > 1 or (means.fresh and table.stopping != "fixed")),
    ]
    scope = "; they hold for this evaluation set only" * (means.examples is None)
    scope += "; variation between seeds is unknown" * (means.seed_source == "unknown")
    first, *corrections = filter(None, allowances)
    corrected = f", and are corrected for {listed(corrections)}" if corrections else ""
    return f"The 95% confidence intervals reflect {first}{corrected}{scope}."
