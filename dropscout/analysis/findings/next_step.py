"""What would settle an open verdict, and how likely that is to work."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from dropscout.analysis.results import Recommendation
from dropscout.analysis.statistics import (
    Judgement,
    Lead,
    Means,
    difference_variance,
    dunnett,
    tail_at_look,
)
from dropscout.analysis.wording import counted, lacking, sentences

MOST_SEEDS = 200
SEEDS_TO_START = 5
MORE_TO_CONFIRM = 30
AIMS = (0.8, 0.5)
"""The chance of a verdict that the seeds asked for should give, and the least worth asking for."""


def with_next_step(
    recommendation: Recommendation, means: Means, undecided: Sequence[Judgement]
) -> Recommendation:
    """For the one of the `undecided` that more seeds are likeliest to settle."""
    table, fresh = means.trainings.table, recommendation.confirmed
    if not fresh and table.setting("search", "confirm_seeds"):
        step, command = "Finish the study: its confirmation is still to come.", table.command
        if (budget := table.setting("search", "budget")) and len(table.frame) >= budget:
            step = "Raise search.budget: it left too few trainings to confirm the verdict."
            command = command and f"{command} --set search.budget={budget + MORE_TO_CONFIRM}"
        return replace(recommendation, next_step=step, command=command)
    if means.seed_source in ("identical", "alike"):
        step = "Check that the seed and the placement reach the training, or use a harder task."
        return replace(recommendation, next_step=step)
    outlooks = [
        (each, each.lead, *_chances(means, each, each.lead)) for each in undecided if each.lead
    ]
    judgement, found, counts, chances = max(outlooks, key=lambda outlook: outlook[3].mean())
    if means.noise_known and not found.gain.bounded:
        step = (
            f"Train the best configurations {lacking(judgement.factor)} too, on the same settings."
        )
        return replace(recommendation, next_step=step)
    subject = judgement.factor.name if means.family > 1 else "this"
    aim = next((aim for aim in AIMS if chances.max() >= aim), None)
    if means.noise_known and aim is None:
        return replace(recommendation, next_step=_hopeless(means, found, counts[-1], chances[-1]))
    if means.seed_source == "unknown" or aim is None:
        needed = SEEDS_TO_START
        step = f"Train each configuration on about {needed} seeds, so that noise can be measured."
    else:
        first = int(np.argmax(chances >= aim))
        needed = int(counts[first])
        step = (
            f"{counted(needed - counts[0] + 1, 'more seed')} for each "
            f"{'finalist' if fresh else 'configuration'} ({needed} in all) would settle {subject} "
            f"with a chance of about {_percent(chances[first])}."
        )
    command = table.command
    if table.setting("search", "time"):
        step += " Raise search.time to allow for them."
    if command is not None:
        command += f" --set search.{'confirm_seeds' if fresh else 'seeds'}={needed}"
        if budget := table.setting("search", "budget"):
            more = int(np.maximum(needed - means.count, 0).sum())
            command += f" --set search.budget={max(budget, len(table.frame) + more)}"
    return replace(recommendation, next_step=step, seeds_needed=needed, command=command)


def _chances(means: Means, judgement: Judgement, found: Lead) -> tuple[np.ndarray, np.ndarray]:
    """Larger numbers of seeds, and for each the predictive chance of either verdict."""
    seeds, examples = _variances(means, found)
    have = int(min(means.count[found.winner], means.count[found.rival]))
    counts = np.arange(have + 1, max(MOST_SEEDS, 2 * have) + 1)
    tail = tail_at_look(means.trainings.look + (means.trainings.table.command is not None))
    tail /= means.family
    degrees = (counts - 1.0) * min(len(means.mean) - 1, 3)
    error = np.sqrt(seeds * have / counts + examples)
    # More seeds remove the seeds' share of the selection bias. The evaluation set's share stays.
    bias = means.mean[found.winner] - means.mean[found.rival] - found.gain.estimate
    estimate = found.gain.estimate + (bias * examples / (seeds + examples) if examples else 0)
    # How far the estimate may yet move, as the new seeds join those that it rests on.
    drift = np.sqrt(seeds * (1 - have / counts)) + 1e-100
    candidates, controls = (int(side.sum()) for side in (judgement.candidates, judgement.controls))
    gain_from = dunnett(tail, degrees, candidates, 0.5) * error
    none_below = np.minimum(
        means.margin() - dunnett(tail, degrees, controls, 0.5) * error, gain_from
    )
    chances = special.ndtr((estimate - gain_from) / drift) + special.ndtr(
        (none_below - estimate) / drift
    )
    return counts, chances


def _hopeless(means: Means, found: Lead, most: int, chance: float) -> str:
    seeds, examples = _variances(means, found)
    small = examples > seeds * means.count[found.winner] / most
    return sentences(
        f"More seeds are unlikely to settle this: even {most} have a chance of about "
        f"{_percent(chance)}.",
        "The evaluation set is too small for so slight a difference; only more of it can help."
        * bool(small),
        "A dropscout run needs less of it, as it compares example by example."
        * bool(small and means.examples_unpaired),
    )


def _variances(means: Means, found: Lead) -> tuple[float, float]:
    seeds, examples = difference_variance(means, np.array([found.winner]), np.array([found.rival]))
    return seeds.item(), examples.item()


def _percent(chance: float) -> str:
    return f"{max(5, min(95, 5 * round(20 * chance)))}%"
