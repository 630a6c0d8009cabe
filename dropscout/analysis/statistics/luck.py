"""How far the evaluation set favours a site, a setting or a configuration, on every seed alike."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import optimize

from dropscout.analysis.statistics.critical import Floats
from dropscout.analysis.statistics.seed_noise import Integers
from dropscout.analysis.statistics.terms import Terms
from dropscout.analysis.statistics.trained import Trained
from dropscout.analysis.wording import counted
from dropscout.spaces.columns import EXAMPLE_NOISE

_MOST_TRAININGS, _FEWEST_TRAININGS = 128, 4


@dataclass(frozen=True)
class Luck:
    """Variances, in the score's units."""

    columns: Floats
    """Of each feature's coefficient."""
    own: float = 0.0
    """Of each configuration."""
    unpaired: float = 0.0
    """Of any difference, where there are no scores for single examples."""
    basis: str = "The luck of the evaluation set is not counted: results hold for this one."

    @classmethod
    def of(cls, trained: Trained, terms: Terms, features: NDArray[np.float32]) -> Luck:
        trainings, none = trained.trainings, np.zeros(features.shape[1])
        table = trainings.table
        size = sum(table.examples.get(column, 0) for column in trained.shares)
        examples = counted(size, "evaluation example") if size else "the evaluation examples"
        paired = f"The luck of {examples} is counted, paired by example."
        complete = np.flatnonzero(trainings.complete[trained.rows])
        chosen = np.unique(complete[np.linspace(0, len(complete) - 1, _MOST_TRAININGS, dtype=int)])
        if (distances := _distances(trained, chosen)) is not None:
            columns, own = _components(trained, terms, features, chosen, distances)
            return cls(columns, own, basis=paired)
        recorded = trainings.optional(EXAMPLE_NOISE, np.nan)[trained.rows]
        if table.column == "validation" and (recorded > 0).any():
            variance = float(np.median(recorded[recorded > 0])) ** 2 / len(trained.shares)
            return cls(none, unpaired=variance, basis=paired)
        if trainings.units.accuracy and size:
            whole = 100 / trainings.units.scale
            # Half a success and half a failure keep a perfect score from looking certain.
            share = (min(abs(trained.mean.max()) / whole, 1) * size + 0.5) / (size + 1)
            basis = (
                f"The luck of {examples} is counted without pairing, which errs on the wide side."
            )
            return cls(none, unpaired=2 * whole**2 * share * (1 - share) / size, basis=basis)
        return cls(none)


def _distances(trained: Trained, chosen: Integers) -> Floats | None:
    """For each two trainings, the variance over evaluation sets of their difference."""
    trials = trained.trainings.trial[trained.rows[chosen]].tolist()
    gram = np.zeros((len(trials), len(trials)))
    for column, share in trained.shares.items():
        scores = trained.trainings.table.example_scores.get(column, {})
        if len(trials) < _FEWEST_TRAININGS or not all(trial in scores for trial in trials):
            return None
        examples = np.array([scores[trial] for trial in trials], dtype=np.float32)
        # A diverged training's examples would swamp the others'.
        examples[trained.trainings.scores(column)[1][trained.rows[chosen]]] = 0
        examples = np.nan_to_num(examples - examples.mean(axis=1, keepdims=True))
        gram += (examples @ examples.T) * (share / examples.shape[1]) ** 2
    return np.asarray(gram.diagonal()[:, None] + gram.diagonal() - 2 * gram)


def _components(
    trained: Trained,
    terms: Terms,
    features: NDArray[np.float32],
    chosen: Integers,
    distances: Floats,
) -> tuple[Floats, float]:
    """Fits a variogram: trainings disagree more on examples the more they differ in a term."""
    configuration, seed = trained.configuration[chosen], trained.trainings.seed
    own = [at for at, term in enumerate(terms.terms) if term.own]
    apart = []
    for at in own:
        block = features[configuration][:, terms.owner == at].astype(float)
        squares = (block**2).sum(axis=1)
        apart.append(squares[:, None] + squares - 2 * block @ block.T)
    apart.append(2.0 * (configuration[:, None] != configuration))
    if seed is not None:
        seeds = seed[trained.rows[chosen]]
        apart.append(2.0 * (seeds[:, None] != seeds))
    regressors = np.column_stack(list(map(_u_centred, apart)))
    variances = optimize.nnls(regressors, _u_centred(distances))[0]
    by_term = np.zeros(len(terms.terms))
    by_term[own] = variances[: len(own)]
    return by_term[terms.owner], float(variances[len(own)])


def _u_centred(distances: Floats) -> Floats:
    """Each pair once, less what either training adds to all its distances: its own noise."""
    count, sums = len(distances), distances.sum(axis=1)
    centred = distances - (sums[:, None] + sums - sums.sum() / (count - 1)) / (count - 2)
    pairs = centred[np.triu_indices(count, 1)]
    return np.where(np.abs(pairs) > 1e-9 * distances.max(), pairs, 0)
