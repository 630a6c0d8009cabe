import numpy as np
import pandas as pd
import pytest

from dropscout.analysis.forecast import forgone_gains
from dropscout.analysis.table import TrialTable

EPOCHS = np.arange(1, 21)
COMPLETE = 0.8 - 0.4 * 0.5**EPOCHS


def gains(*pruned, sign=1, timed=True):
    rows = [("complete", COMPLETE), *(("pruned", scores) for scores in pruned)]
    frame = pd.DataFrame({"trial": range(len(rows)), "state": [state for state, _ in rows]})
    curves = pd.DataFrame(
        {"trial": trial, "epoch": epoch if timed else np.nan, "validation": sign * score}
        for trial, (_, scores) in enumerate(rows)
        for epoch, score in enumerate(scores, 1)
    )
    return forgone_gains(TrialTable("study", frame, (), maximize=sign > 0, curves=curves))


@pytest.mark.parametrize("form", [{}, {"sign": -1}, {"timed": False}])
def test_a_pruned_training_is_credited_with_what_its_curve_promised(form):
    rising, flat, too_short = 0.4 + 0.01 * EPOCHS[:10], [0.5] * 10, [0.3, 0.4, 0.5]
    assert gains(rising, flat, too_short, **form) == pytest.approx({1: 0.1, 2: 0}, abs=0.005)


def test_a_forecast_never_passes_the_best_complete_training():
    assert gains([0.4, 0.5, 0.6, 0.7]) == pytest.approx({1: COMPLETE.max() - 0.7})
