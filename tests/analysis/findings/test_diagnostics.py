import pandas as pd
import pytest

from tests.analysis.studies import a_helps, analysed, diagnostics, flat, grid


def with_curves(frame, point, **facts):
    """`point` gives the training and validation scores from a rate and an epoch."""
    rows = [
        (trial, 10 * epoch, epoch, *point(rate, epoch))
        for trial, rate in enumerate(frame["dropout.a"])
        for epoch in range(1, 11)
    ]
    curves = pd.DataFrame(rows, columns=["trial", "step", "epoch", "train", "validation"])
    return diagnostics(analysed(frame, curves=curves, **facts))


def slow_with_dropout(rate, epoch):
    return (0.9, 0.73 + epoch / 100) if rate else (1.0, 0.8 - abs(epoch - 3) / 100)


def test_a_healthy_study_has_no_diagnostics():
    frame = grid(lambda a: 0.8 + 0.03 * (a == 0.2), sites="a", rates=(0.1, 0.2, 0.3))
    assert diagnostics(analysed(frame, majority=0.4)) == {}


def test_curves_show_the_gap_and_a_leader_that_was_still_improving():
    found = with_curves(grid(lambda a: 0.8 + a / 10, sites="a"), slow_with_dropout)
    assert "With no dropout, 100.00% against 73.00%: a gap of 27.00 points" in found["overfitting"]
    assert "With a at 0.2, 90.00% against 83.00%: a gap of 7.00 points" in found["overfitting"]
    assert "With a at 0.2, 4 of 4 trainings peaked in the last" in found["cut_short"]
    assert "underfitting" not in found


def test_a_training_that_ran_out_of_patience_was_not_cut_short():
    frame = grid(lambda a: 0.8 + a / 10, sites="a")
    assert "cut_short" not in with_curves(
        frame, slow_with_dropout, study={"training": {"epochs": 50}}
    )


@pytest.mark.parametrize(("train", "underfits"), [(0.62, True), (0.99, False)])
def test_underfitting_needs_a_low_training_score_too(train, underfits):
    frame = grid(lambda a: 0.6 if a else 0.8, sites="a")
    found = with_curves(frame, lambda rate, epoch: (train, 0.6) if rate else (1.0, 0.8))
    assert ("underfitting" in found) == underfits


def test_best_values_on_the_edge_are_named():
    frame = grid(
        lambda a, b, l2, lr: 0.7 + (a + b) / 10 - l2 / 50 - abs(lr - 2) / 50,
        rates=(0.1, 0.3, 0.5),
        space={"l2": [1, 2, 3], "lr": [1, 2, 3]},
    )
    edge = diagnostics(analysed(frame))["edge"]
    assert "rate 0.5 at a + b (high end) and l2 1 (low end)." in edge


def test_scores_at_the_majority_class():
    assert "No configuration" in diagnostics(analysed(grid(flat), majority=0.8))["majority"]
    some = diagnostics(analysed(grid(a_helps), majority=0.78))["majority"]
    assert "1 of 4 configurations" in some
    assert "the worst is b at 0.2" in some
