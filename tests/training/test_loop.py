import io
import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from benchmarks import plain_bilstm
from dropscout.models.bilstm.task import BiLSTMTask
from dropscout.training.examples import Examples
from dropscout.training.protocol import Regime
from dropscout.training.trainer import LoopTrainer
from tests.bilstm_support import SITES, configuration, on_each_device, tiny_corpus, train

CORPUS = tiny_corpus()
MEMBERS = (
    configuration(learning_rate=0.02, clip_norm=0.05),
    configuration(dict.fromkeys(SITES, 0.2), l2=1e-3, l2_ramp=9, dropout_ramp=9),
    configuration({"embedding": 0.3}, {"embedding": "locked"}, optimizer="adagrad"),
)


def trainer(epochs=3, corpus=CORPUS, **regime):
    return LoopTrainer(BiLSTMTask(corpus), Regime(epochs, **regime))


def assert_identical(first, second):
    def comparable(outcome):
        return replace(outcome, seconds=0, examples={}, weights=None)

    assert comparable(first) == comparable(second)
    np.testing.assert_equal(first.weights, second.weights)
    np.testing.assert_equal(first.examples, second.examples)


def assert_alike(first, second):
    assert_close(first.weights, second.weights, rtol=0, atol=2e-4)
    losses = [[point.validation_loss for point in o.curve] for o in (first, second)]
    assert losses[0] == pytest.approx(losses[1], abs=1e-4)


def tensors(outcome):
    return {name: torch.from_numpy(array) for name, array in outcome.weights.items()}


def test_a_whole_training_equals_plain_torch_with_adam():
    untrained = configuration(optimizer="sgd:1e-30")
    plain = plain_bilstm.PlainBiLSTM(CORPUS.vectors, 5, 3)
    plain.load_state_dict(tensors(train(trainer(1), untrained).outcomes[0]), strict=False)
    optimizer = torch.optim.Adam(p for p in plain.parameters() if p.requires_grad)
    dataset = plain_bilstm.PairDataset(CORPUS, "train")
    batches = Examples(BiLSTMTask(CORPUS), Regime(2), untrained.params).batches(0, 0)
    for _ in range(10):
        batch = plain_bilstm.collate([dataset[index] for index in next(batches)])
        plain_bilstm.train_step(plain, optimizer, batch)
    ours = tensors(train(trainer(2), configuration(evaluate_every=99)).outcomes[0])
    assert_close(ours, {name: plain.state_dict()[name] for name in ours}, rtol=0, atol=1e-4)


@on_each_device
def test_members_of_a_pack_train_as_they_would_alone(device):
    together = train(trainer(), *MEMBERS, device=device).outcomes
    for position, member in enumerate(MEMBERS):
        assert_alike(together[position], train(trainer(), member, device=device).outcomes[0])


def test_scores_and_weights_are_those_of_the_best_checkpoint():
    loop, config = trainer(8, reserve=True), configuration(learning_rate=0.05)
    outcome = train(loop, config).outcomes[0]
    best = max(outcome.curve, key=lambda point: point.validation)
    assert outcome.best_step == best.step < outcome.curve[-1].step
    assert outcome.scores["validation"] == best.validation
    assert outcome.curve[-1].train_loss < outcome.curve[0].train_loss

    plain = plain_bilstm.PlainBiLSTM(CORPUS.vectors, 5, 3)
    plain.load_state_dict(tensors(outcome), strict=False)
    examples = Examples(loop.task, loop.regime, config.params)
    for name in ("validation", "reserved", "test"):
        subset = examples.folds[0].scored[name]
        premises, hypotheses, labels = next(iter(plain_bilstm.loader(CORPUS, subset.split, 99)))
        right = (plain(premises, hypotheses).argmax(1) == labels).numpy()[subset.indices]
        np.testing.assert_array_equal(outcome.examples[name], right, strict=True)
        assert outcome.scores[name] == right.mean()


def test_reserved_and_test_labels_change_nothing_but_their_own_scores():
    loop = trainer(reserve=True)
    [fold] = Examples(loop.task, loop.regime, MEMBERS[0].params).folds
    reserved = fold.scored["reserved"].indices
    splits = dict(CORPUS.splits)
    for name, rows in [("validation", reserved), ("test", slice(None))]:
        splits[name] = replace(splits[name], labels=splits[name].labels.copy())
        splits[name].labels[rows] = (splits[name].labels[rows] + 1) % 3
    changed = trainer(corpus=replace(CORPUS, splits=splits), reserve=True)
    first, second = (train(each, MEMBERS[0]).outcomes[0] for each in (loop, changed))
    assert (first.curve, first.best_step) == (second.curve, second.best_step)
    assert not np.array_equal(first.examples["reserved"], second.examples["reserved"])


@pytest.mark.parametrize("step", [1, 5, 7, 14])
def test_a_resumed_pack_equals_an_undisturbed_one_bit_for_bit(step):
    whole = train(trainer(), *MEMBERS, prune={0: 10}, checkpoints=True)
    resumed = train(trainer(), *MEMBERS, prune={0: 10}, checkpoint=whole.checkpoints[step - 1])
    assert len(resumed.fractions) == 15 - step
    assert set(resumed.outcomes) == ({0, 1, 2} if step < 10 else {1, 2})
    for position, outcome in resumed.outcomes.items():
        assert_identical(outcome, whole.outcomes[position])


def test_a_part_of_a_pack_resumes_from_the_whole_packs_checkpoint():
    whole = train(trainer(), *MEMBERS, checkpoints=True)
    part = train(trainer(), MEMBERS[2], checkpoint=whole.checkpoints[6])
    assert_alike(part.outcomes[0], whole.outcomes[2])


def test_a_checkpoint_cannot_carry_code():
    buffer = io.BytesIO()
    torch.save({"step": 1, "members": {}, "object": Regime(1)}, buffer)
    with pytest.raises(pickle.UnpicklingError):
        train(trainer(), *MEMBERS, checkpoint=buffer.getvalue())


@pytest.mark.parametrize("step", [1, 3, 4, 9])
def test_a_chain_switches_at_the_same_evaluations_across_a_resume(step):
    # Steps this small leave the loss where it was before training.
    config = configuration(optimizer="sgd:1e-30:2>adadelta:1e-30:3>adam", evaluate_every=2)
    whole = train(trainer(), config, checkpoints=True)
    stages = whole.outcomes[0].as_run["optimizers"]
    assert [stage["from_step"] for stage in stages] == [0, 4, 10]
    resumed = train(trainer(), config, checkpoint=whole.checkpoints[step - 1])
    assert_identical(resumed.outcomes[0], whole.outcomes[0])


def test_training_ends_when_the_last_optimizer_runs_out_of_patience():
    outcome = train(trainer(9), configuration(optimizer="sgd:1e-30:2")).outcomes[0]
    assert (outcome.state, outcome.as_run["steps"]) == ("complete", 10)


def test_a_pruned_member_leaves_and_one_pruned_at_the_last_step_is_complete():
    outcomes = train(trainer(), *MEMBERS, prune={0: 5, 1: 15}).outcomes
    assert [outcomes[m].state for m in range(3)] == ["pruned", "complete", "complete"]
    assert (outcomes[0].as_run["steps"], set(outcomes[0].scores)) == (5, {"validation"})
    assert_alike(outcomes[2], train(trainer(), MEMBERS[2]).outcomes[0])


def test_patience_is_counted_for_each_member():
    stuck = configuration(optimizer="sgd:1e-30")
    observer = train(trainer(9, patience=2), stuck, configuration(learning_rate=0.02))
    steps = [observer.outcomes[m].as_run["steps"] for m in range(2)]
    assert steps[0] == 15 < steps[1]
    assert observer.outcomes[0].state == "complete"
    assert "test" in observer.outcomes[0].scores
    assert observer.fractions[-1] == 1


@pytest.mark.parametrize(("evaluate_every", "what"), [(0, "validation"), (20, "training")])
def test_a_diverged_member_fails_and_its_mate_is_untouched(evaluate_every, what):
    def pack(optimizer):
        first = configuration(optimizer=optimizer, evaluate_every=evaluate_every)
        mate = configuration({"mlp": 0.2}, evaluate_every=evaluate_every)
        return train(trainer(4), first, mate).outcomes

    outcomes = pack("sgd:1e30")
    assert outcomes[0].state == "failed"
    assert f"diverged: the {what} loss" in outcomes[0].error
    assert_alike(outcomes[1], pack("sgd")[1])


def test_evaluations_follow_their_interval_and_close_the_training():
    def steps(**params):
        curve = train(trainer(), configuration(**params)).outcomes[0].curve
        return [point.step for point in curve]

    assert steps() == [5, 10, 15]
    assert steps(evaluate_every=6) == [6, 12, 15]
    assert steps(evaluate_every=8, evaluate_faster="0.01:3>0.99:1") == [8, 11, 14, 15]


def test_a_gain_below_min_improvement_is_no_new_best():
    def best_step(**params):
        return train(trainer(6), configuration(learning_rate=0.02, **params)).outcomes[0].best_step

    assert best_step(min_improvement=0.9) == 5 < best_step()


def test_sites_are_reported_as_measured_with_dropout_on_in_every_epoch():
    config = configuration(dict.fromkeys(SITES, 0.3), hidden_size=20)
    short, long = (train(trainer(epochs), config).outcomes[0].as_run for epochs in (1, 6))
    assert json.loads(json.dumps(long)) == long
    for site in SITES:
        units = long["sites"][site]["units_measured"]
        assert units > short["sites"][site]["units_measured"]
        assert long["sites"][site]["measured_rate"] == pytest.approx(0.3, abs=2 / units**0.5)
    ramped = configuration({"recurrent": 0.3}, dropout_ramp=1000)
    assert train(trainer(), ramped).outcomes[0].as_run["sites"]["recurrent"]["measured_rate"] < 0.01


def test_evaluation_is_free_of_dropout():
    frozen = [configuration(d, optimizer="sgd:1e-30") for d in ({}, dict.fromkeys(SITES, 0.5))]
    outcomes = train(trainer(1), *frozen).outcomes
    assert vars(outcomes[0].curve[0]) == pytest.approx(vars(outcomes[1].curve[0]))
