import numpy as np
import pandas as pd
import pytest
from scipy import stats

from dropscout.analysis.findings import recommendation_for
from dropscout.errors import InputError
from tests.analysis.studies import (
    a_helps,
    analysed,
    diagnostics,
    flat,
    grid,
    table,
    with_confirmation,
)

LOSS = {"metric": "loss", "maximize": False}


def recommended(frame, **facts):
    return recommendation_for(table(frame, **facts))


def width(found):
    return found.gain.high - found.gain.low


def two_arms(without, with_dropout):
    rates = [0.0] * len(without) + [0.2] * len(with_dropout)
    return pd.DataFrame({"dropout.a": rates, "validation": [*without, *with_dropout]})


@pytest.mark.parametrize(
    ("truth", "noise", "verdict", "dropout"),
    [
        (a_helps, 0.002, "use_dropout", {"a": 0.2}),
        (lambda a, b: 0.8 - 0.1 * (a + b), 0.002, "no_dropout", {}),
        (flat, 0.0005, "no_dropout", {}),
    ],
)
def test_verdicts(truth, noise, verdict, dropout):
    found = recommended(grid(truth, noise=noise))
    assert (found.verdict, found.configuration.dropout) == (verdict, dropout)


def test_a_wider_margin_turns_an_open_verdict_into_no_dropout():
    frame = grid(flat, noise=0.02)
    assert recommended(frame).verdict == "inconclusive"
    assert recommended(frame, margin=0.1).verdict == "no_dropout"


def test_a_gain_is_positive_when_a_loss_falls():
    found = recommended(grid(lambda **rates: 1 - a_helps(**rates)), **LOSS)
    assert found.verdict == "use_dropout"
    assert found.gain.estimate == pytest.approx(0.03, abs=0.003)
    assert found.expected == pytest.approx(0.17, abs=0.003)


def test_two_unpaired_configurations_get_students_interval():
    without, dropout = [0.80, 0.81, 0.79, 0.80, 0.82], [0.83, 0.82, 0.84, 0.85, 0.83]
    gain = recommended(two_arms(without, dropout)).gain
    expected = stats.ttest_ind(dropout, without).confidence_interval()
    assert (gain.estimate, gain.low, gain.high) == pytest.approx((0.03, *expected))


def test_two_configurations_on_shared_seeds_get_the_paired_interval():
    without, dropout = [0.70, 0.81, 0.75, 0.86, 0.62], [0.72, 0.82, 0.78, 0.88, 0.645]
    gain = recommended(two_arms(without, dropout).assign(seed=[*range(5)] * 2)).gain
    expected = stats.ttest_rel(dropout, without).confidence_interval()
    assert (gain.low, gain.high) == pytest.approx(expected)


def test_single_runs_count_the_binomial_error_and_say_what_is_unknown():
    frame = two_arms([0.80], [0.83])
    found = recommended(frame, examples={"validation": 10_000})
    error = np.sqrt((0.8 * 0.2 + 0.83 * 0.17) / 10_000)
    assert found.gain.low == pytest.approx(0.03 - 1.96 * error, abs=1e-4)
    assert "seed noise is unknown" in found.basis
    blind = recommended(frame)
    assert (blind.verdict, blind.gain.bounded) == ("inconclusive", False)


def test_paired_examples_give_the_error_of_their_differences():
    random = np.random.default_rng(0)
    without = random.random(2000) < 0.8
    dropout = without ^ (random.random(2000) < np.where(without, 0.01, 0.15))
    wobble = 1e-5 * np.arange(4)
    frame = two_arms(without.mean() + wobble, dropout.mean() + wobble)
    scores = dict(enumerate([without] * 4 + [dropout] * 4))
    paired = recommended(frame, example_scores={"validation": scores})
    error = (dropout.astype(float) - without).std() / np.sqrt(2000)
    assert width(paired) == pytest.approx(2 * 1.96 * error, rel=0.01)
    assert width(paired) < width(recommended(frame, examples={"validation": 2000})) / 2


def test_paired_examples_alone_give_no_verdict_on_single_runs():
    without = np.arange(2000) < 1600
    dropout = np.arange(2000) < 1630
    frame = two_arms([without.mean()], [dropout.mean()])
    found = recommended(frame, example_scores={"validation": {0: without, 1: dropout}})
    assert (found.verdict, found.gain.bounded, found.seeds_needed) == ("inconclusive", False, 5)
    assert "Seed noise is unknown" in found.text


def test_the_top_of_a_tie_is_expected_to_fall_back_but_a_clear_winner_is_not():
    many = {"rates": (0.1, 0.2, 0.3, 0.4, 0.5), "space": {"l2": range(8)}, "noise": 0.01}
    tie = analysed(grid(flat, **many))
    assert tie.best_observed.value > 0.809
    assert tie.recommendation.expected == pytest.approx(0.8, abs=0.004)
    clear = analysed(grid(lambda a, b, l2: 0.8 + 0.05 * ((a, b, l2) == (0.3, 0, 2)), **many))
    assert clear.recommendation.expected == pytest.approx(clear.best_observed.value, abs=0.002)


def test_a_second_look_widens_the_interval():
    frame = grid(a_helps)
    first, second = (recommended(frame.assign(look=look)) for look in (1, 2))
    assert width(second) > 1.1 * width(first)
    assert "look 2" in second.basis


def test_erratic_configurations_far_behind_do_not_widen_the_interval():
    frame = grid(a_helps, space={"lr": [1, 2, 3]})
    wild = frame.assign(lr=frame["lr"] + 10, validation=np.random.default_rng(1).random(48) / 2)
    found = recommended(pd.concat([frame, wild]).drop(columns="seed"))
    assert found.verdict == "use_dropout"
    assert width(found) < 0.01


def test_how_far_a_training_diverged_changes_nothing():
    frame = grid(lambda **rates: 1 - a_helps(**rates), space={"lr": [1, 2]})
    last = frame.index == len(frame) - 1
    mild, wild = (
        analysed(frame.assign(validation=frame["validation"].mask(last, loss)), **LOSS)
        for loss in (50, 1e9)
    )
    assert mild.recommendation.verdict == "use_dropout"
    assert (mild.recommendation, mild.ablation) == (wild.recommendation, wild.ablation)
    assert "1 diverged, most often with a + b" in diagnostics(wild)["diverged"]


def test_a_baseline_that_always_diverges_loses():
    frame = grid(lambda a, b: 0.1 if a + b else 1e6, rates=(0.1, 0.2, 0.3))
    found = recommended(frame, **LOSS)
    assert found.verdict == "use_dropout"
    assert "4 diverged trainings are capped" in found.text


def test_a_configuration_that_mostly_fails_is_not_recommended_for_its_survivor():
    frame = grid(lambda a, b: 0.8 + 0.03 * (a > 0) + 0.02 * (b > 0)).assign(state="complete")
    lost = (frame["dropout.a"] > 0) & (frame["dropout.b"] > 0) & (frame["seed"] > 0)
    frame.loc[lost, ["state", "validation", "error"]] = "failed", np.nan, "out of memory"
    analysis = analysed(frame)
    assert analysis.recommendation.configuration.dropout == {"a": 0.2}
    assert analysis.counts == {"complete": 13, "pruned": 0, "failed": 3}
    assert "3 failed, most often with a + b (3 of its 4)" in diagnostics(analysis)["lost"]
    assert "out of memory" in diagnostics(analysis)["lost"]


def test_a_pruned_score_is_counted_but_never_compared():
    frame = grid(a_helps).assign(state="complete")
    frame.loc[frame["dropout.b"] > 0, ["state", "validation"]] = "pruned", 0.99
    analysis = analysed(frame)
    assert analysis.best_observed.value < 0.84
    assert "8 ended as pruned" in diagnostics(analysis)["lost"]
    assert "8 pruned" in analysis.methods


def test_a_study_without_a_complete_training_names_the_first_error():
    frame = grid(flat).assign(state="failed", validation=np.nan, error="Traceback\nKeyError: 'x'")
    with pytest.raises(InputError, match=r"no complete training.*KeyError: 'x'"):
        recommended(frame)


def test_without_a_baseline_there_is_no_verdict():
    found = recommended(grid(a_helps).query("`dropout.a` > 0"))
    assert (found.verdict, found.gain) == ("inconclusive", None)
    assert found.configuration.dropout == {"a": 0.2}


def test_the_confirmation_overrules_a_lucky_exploration():
    frame = with_confirmation(grid(a_helps, seeds=1), grid(flat, seeds=5, noise=0.0005))
    found = recommended(frame)
    assert (found.verdict, found.confirmed, found.column) == ("no_dropout", True, "reserved")
    assert "For the best that the search found" in found.text


def test_a_confirmation_under_way_decides_nothing():
    frame = with_confirmation(grid(flat, seeds=1, noise=0.02), grid(a_helps, seeds=3, noise=0.01))
    found = recommended(frame, study={"search": {"confirm_seeds": 5}})
    assert not found.confirmed
    assert "provisional" in found.basis


def test_test_scores_change_no_decision():
    frame = with_confirmation(grid(a_helps), grid(a_helps, seed=1))
    one, other = (analysed(frame.assign(test=sign * frame["validation"])) for sign in (1, -1))
    assert (one.findings, one.ablation) == (other.findings, other.ablation)
    assert one.recommendation.text == other.recommendation.text
    assert one.recommendation.contenders[0].test == -other.recommendation.contenders[0].test


def test_the_seeds_asked_for_settle_the_verdict_if_the_estimate_holds():
    def study(seeds):
        wobble = stats.zscore(np.arange(seeds), ddof=1) * 0.01
        return two_arms(0.8 + wobble, 0.808 + wobble)

    found = recommended(study(4), command="dropscout run s.toml")
    assert found.verdict == "inconclusive"
    assert found.command == f"dropscout run s.toml --set search.seeds={found.seeds_needed}"
    assert recommended(study(found.seeds_needed).assign(look=2)).verdict == "use_dropout"


def test_more_confirmation_seeds_come_with_the_budget_for_them():
    finalists = grid(lambda a, b: 0.8 + 0.015 * (a > 0), seeds=3, noise=0.015)
    frame = with_confirmation(grid(flat, seeds=1), finalists)
    found = recommended(frame, command="run", study={"search": {"budget": 16, "confirm_seeds": 3}})
    seeds = found.seeds_needed
    assert (
        found.command
        == f"run --set search.confirm_seeds={seeds} --set search.budget={4 + 4 * seeds}"
    )


def test_a_small_evaluation_set_cannot_be_mended_by_seeds():
    found = recommended(grid(a_helps), examples={"validation": 100})
    assert (found.verdict, found.seeds_needed) == ("inconclusive", None)
    assert "evaluation set is too small" in found.next_step


@pytest.mark.parametrize(
    ("truth", "original", "advice"),
    [
        (a_helps, {"a": 0.2}, "keep it"),
        (a_helps, {"b": 0.2}, "should change"),
        (flat, {"b": 0.2}, "can stay"),
        (a_helps, {"b": 0.7}, "not judged"),
    ],
)
def test_it_says_whether_to_change_the_models_own_placement(truth, original, advice):
    assert advice in recommended(grid(truth, noise=0.0005), original=original).original


def test_another_kind_at_the_same_rate_is_not_the_models_own_placement():
    standard = grid(a_helps).assign(**{"kind.a": "standard"})
    locked = grid(lambda a, b: 0.9).query("`dropout.a` > 0 and `dropout.b` == 0")
    frame = pd.concat([standard, locked.assign(**{"kind.a": "locked"})])
    found = recommended(frame, original={"a": 0.2})
    assert found.configuration.kinds == {"a": "locked"}
    assert "should change" in found.original
