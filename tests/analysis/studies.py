"""Trial tables whose truth is known."""

import itertools

import numpy as np
import pandas as pd

from dropscout.analysis.findings import analyse
from dropscout.analysis.table import TrialTable

PAPER_SITES = ("embedding", "recurrent", "intra_attention", "inter_attention", "mlp")


def grid(truth, *, sites=("a", "b"), rates=(0.2,), space=None, seeds=4, noise=0.002, seed=0):
    """A row per subset of `sites`, rate, setting and seed. `truth` takes their values by name."""
    random, space = np.random.default_rng(seed), space or {}
    subsets = itertools.product([0, 1], repeat=len(sites))
    dropouts = dict.fromkeys(tuple(on * r for on in subset) for subset in subsets for r in rates)
    rows = []
    for dropout, values, number in itertools.product(
        dropouts, itertools.product(*space.values()), range(seeds)
    ):
        placed, params = (
            dict(zip(sites, dropout, strict=True)),
            dict(zip(space, values, strict=True)),
        )
        score = truth(**placed, **params) + noise * random.normal()
        rates_by_column = {f"dropout.{site}": float(rate) for site, rate in placed.items()}
        rows.append({**rates_by_column, **params, "seed": number, "validation": score})
    return pd.DataFrame(rows)


def table(frame, **facts):
    ours = ("trial", "stage", "state", "seed", "validation", "reserved", "test", "look", "error")
    params = tuple(c for c in frame if c not in ours and not c.startswith(("dropout.", "kind.")))
    frame = frame.reset_index(drop=True).assign(trial=lambda rows: rows.index)
    return TrialTable(**{"name": "study", "frame": frame, "params": params} | facts)


def analysed(frame, **facts):
    return analyse([table(frame, **facts)])


def with_confirmation(explored, finalists):
    """`finalists` are rows like those of `grid`, which get seeds of their own."""
    fresh = finalists.assign(stage="confirm", seed=finalists["seed"] + 1000)
    fresh["reserved"] = fresh["validation"]
    return pd.concat([explored.assign(stage="explore"), fresh], ignore_index=True)


def a_helps(a, b, **_):
    return 0.8 + 0.03 * (a > 0) - 0.02 * (b > 0)


def flat(**_):
    return 0.8


def finding(analysis, question):
    return next(found for found in analysis.findings if found.question == question)


def diagnostics(analysis):
    return {found.kind: found.text for found in analysis.diagnostics}
