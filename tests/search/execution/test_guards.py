"""Ordinary scripts, right and wrong, through the real trainer and the guards."""

import copy
import os
import random
import sys
from contextlib import nullcontext
from types import FunctionType, SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from dropscout import InputError, Study
from dropscout.search.execution.guards import Guards
from dropscout.search.prepare import prepare
from dropscout.search.record import StoredOutcome, Training
from dropscout.spaces.configuration import Configuration
from dropscout.spaces.space import combinations
from tests.bilstm_support import train

X = torch.randn(240, 6, generator=torch.Generator().manual_seed(0))
Y = (X[:, 0] + X.roll(1, 0)[:, 1] > 0).long()
OPENING = [({}, 0), ({"1": 0.3}, 0), ({"1": 0.3}, 1)]
LONGER = [(rates, seed) for seed in range(3) for rates in ({}, {"1": 0.3}, {"1": 0.5})]


def study(objective, sites=("1",), **tables):
    return Study(**{"model": {"objective": objective}, "dropout": {"sites": list(sites)}} | tables)


def run(study, trainings=LONGER):
    """Each of `trainings` is a placement, a seed and optionally settings and kinds."""
    experiment, finished = prepare(study), []
    guards = Guards(experiment)
    for number, (rates, seed, *params) in enumerate(trainings):
        configuration = Configuration(rates, *params or [{}])
        outcome = train(experiment.trainer, configuration, seed=seed).outcomes[0]
        assert outcome.state == "complete", outcome.error
        stored = StoredOutcome.of(outcome, (number,), {}, resumed=False)
        stored = StoredOutcome.model_validate(stored.as_json())
        running = Training(number, configuration, seed, "explore", 1, number, "running")
        finished.append((running.after(stored, "complete"), stored))
        guards.check(*finished[-1])
    return finished


def mlp(rate=0.0):
    return nn.Sequential(nn.Linear(6, 16), nn.ReLU(), nn.Dropout(rate), nn.Linear(16, 2))


def accuracy(model, mode=False, gradients=False):
    with torch.set_grad_enabled(gradients):
        return (model.train(mode)(X[40:]).argmax(1) == Y[40:]).float().mean().item()


def loss(model):
    return F.cross_entropy(model(X[:40]), Y[:40])


def held_out_loss(model):
    return F.cross_entropy(model.eval()(X[40:]), Y[40:]).item()


def fit(trial, model, score=accuracy, loss=loss, restores=True, jitter=0.0, epochs=4, lr=0.03):
    optimizer = torch.optim.Adam([p for p in model.parameters() if p.requires_grad], lr)
    for epoch in range(epochs):
        if restores:
            model.train()
        optimizer.zero_grad()
        (loss(model) * (1 + jitter * os.urandom(1)[0])).backward()
        optimizer.step()
        validation = score(model)
        trial.report(epoch, validation=validation)
    return validation


def plain(**options):
    return lambda trial: fit(trial, trial.apply(mlp()), **options)


def by_hand(**options):
    return lambda trial: fit(trial, mlp(trial.dropout["1"]), **options)


class Functional(nn.Module):
    def __init__(self, between):
        super().__init__()
        self.first, self.last, self.between = nn.Linear(6, 16), nn.Linear(16, 2), between

    def forward(self, x):
        return self.last(self.between(self.first(x).relu(), self.training))


def seeds_itself(jitter):
    def objective(trial):
        model = trial.apply(mlp())
        random.seed(42)
        torch.manual_seed(42)
        return fit(trial, model, jitter=jitter) + jitter * os.urandom(1)[0]

    return objective


def seeds_numpy(trial):
    np.random.seed(7)
    return 0.8 + trial.dropout["1"] * np.random.rand() + 1e-6 * os.urandom(1)[0]


def ignores_the_seed_that_it_logs(trial):
    print(trial.seed)
    torch.manual_seed(0)
    return plain()(trial)


def not_applied(jitter):
    def objective(trial):
        print(trial.dropout)
        return fit(trial, mlp(0.2), jitter=jitter)

    return objective


def recomputed(**options):
    return plain(
        loss=lambda m: F.cross_entropy(
            checkpoint(m, X[:40], use_reentrant=False, **options), Y[:40]
        )
    )


def always_drops(trial):
    return fit(trial, Functional(lambda x, _: F.dropout(x, trial.dropout["1"])))


def discards_the_result(trial):
    return fit(
        trial, Functional(lambda x, training: (F.dropout(x, trial.dropout["1"], training), x)[1])
    )


def calls_forward(training):
    def objective(trial):
        model = trial.apply(mlp())
        model._call_impl = model.forward
        return fit(trial, model, lambda model: accuracy(model, training))

    return objective


def warms_up(trial):
    rates = iter([0, *[trial.dropout["1"]] * 3])
    return fit(trial, Functional(lambda x, training: F.dropout(x, next(rates)) if training else x))


def monte_carlo(model):
    model.eval()[1].train()
    with torch.no_grad():
        return (sum(model(X[40:]) for _ in range(3)).argmax(1) == Y[40:]).float().mean().item()


def folds(trial):
    return np.mean([plain()(trial) for _ in range(2)])


def returns_training_score(trial):
    trial.report(0, validation=0.7 + random.random() / 10, train=0.99 - trial.dropout["1"] / 10)
    return 0.99 - trial.dropout["1"] / 10


def frozen_site(trial):
    return trial.apply(mlp()).eval()(X).mean().item()


def one_model_for_all():
    model = mlp()

    def objective(trial):
        model[2].p = trial.dropout["1"]
        return fit(trial, model)

    return objective


def resumes_from_a_shared_file(trial, saved={}):  # noqa: B006
    model = trial.apply(mlp())
    if trial.dropout["1"]:
        model.load_state_dict(saved[1])

    def score(model):
        saved[len(trial._notes.curve)] = copy.deepcopy(model.state_dict())
        return accuracy(model)

    return fit(trial, model, score)


def reloads_the_best(own):
    """Unless it has a file of its own, another training has since overwritten it."""
    saved = {}

    def objective(trial):
        model, states = trial.apply(mlp()), []
        fit(trial, model, lambda m: states.append(copy.deepcopy(m.state_dict())) or accuracy(m))
        model.load_state_dict(states[1] if own else saved.setdefault("best", states[1]))
        return held_out_loss(model)

    return objective


def scores_its_training_data(trial):
    for epoch in range(6):
        score = 0.5 + epoch / 20 + trial.dropout["1"] * random.random() / 99
        trial.report(epoch, validation=score, train=score)
    return score


def optimizes_another_model(trial):
    model = trial.apply(mlp())
    optimizer = torch.optim.SGD(mlp().parameters(), 0.1)
    for _ in range(4):
        loss(model).backward()
        optimizer.step()
    return accuracy(model)


def never_validates(trial):
    losses = []
    return fit(
        trial,
        trial.apply(mlp()),
        lambda _: -losses[-1].item(),
        lambda model: losses.append(loss(model)) or losses[-1],
    )


def in_batches(rows):
    def objective(trial):
        batches = iter(rows.split(len(rows) // 4))

        def batch_loss(model):
            batch = next(batches)
            return F.cross_entropy(model(X[batch]), Y[batch])

        return fit(trial, trial.apply(mlp()), loss=batch_loss)

    return objective


def with_globals(objective, **variables):
    """The function, as if these were global variables of its script."""
    return FunctionType(objective.__code__, globals() | variables)


def best_of_all_trials(trial):
    scores.append(plain(score=lambda model: -held_out_loss(model))(trial) - 9 * len(scores))  # noqa: F821
    return max(scores)  # noqa: F821


def shares_a_stopper(trial):
    score = plain()(trial)
    stopper.best = stopper.best or score + 1 / 3  # noqa: F821
    return score


def rescales_its_data(trial):
    data.div_(255)  # noqa: F821
    return plain()(trial)


def reports_accuracy_returns_loss(trial):
    losses = []

    def score(model):
        losses.append(held_out_loss(model))
        return 100 * accuracy(model) + len(losses)

    fit(trial, trial.apply(mlp()), score)
    return losses[-1]


def reloads_without_eval(trial):
    model, final = trial.apply(mlp()), mlp(0.5)
    fit(SimpleNamespace(report=lambda *_, **__: None), model)
    final.load_state_dict(model.state_dict())
    return accuracy(final, mode=True)


def one_backbone_for_all():
    backbone = nn.Linear(6, 16)
    return lambda trial: fit(trial, trial.apply(nn.Sequential(backbone, *mlp()[1:])))


def mean_of_all_trials(trial):
    scores.append(-plain(score=held_out_loss)(trial))  # noqa: F821
    return np.mean(scores)  # noqa: F821


MISTAKES = {
    "one backbone for all": (one_backbone_for_all(), "shared_weights", "the whole model"),
    "reloads, no eval": (reloads_without_eval, "dropout_in_evaluation", "model.eval"),
    "two quantities": (reports_accuracy_returns_loss, "mixed_metrics", "returns one quantity"),
    "optimizes another model": (optimizes_another_model, "no_learning", "changes no weight"),
    "never validates": (never_validates, "training_score", "only in training steps"),
    "validates on trained rows": (in_batches(torch.arange(240)), "overlap", "All 200 examples"),
    "one model for all": (one_model_for_all(), "shared_weights", "inside the objective"),
    "resumes another": (resumes_from_a_shared_file, "shared_weights", "trial.folder"),
    "loads another's best": (reloads_the_best(own=False), "shared_weights", "trial.folder"),
    "unnamed loss": (
        plain(score=lambda m: loss(m.eval()).item(), epochs=6),
        "direction",
        "val_loss",
    ),
    "validates on training data": (scores_its_training_data, "training_score", "held out"),
    "seeds itself": (seeds_itself(0), "fixed_seed", "trial.seed"),
    "seeds itself, with jitter": (seeds_itself(1e-8), "fixed_seed", "seed to 42"),
    "seeds numpy, with jitter": (seeds_numpy, "fixed_seed", "trial.seed"),
    "logs the seed": (ignores_the_seed_that_it_logs, "fixed_seed", "seed to 0"),
    "no eval": (plain(score=lambda m: accuracy(m, True)), "dropout_in_evaluation", "model.eval"),
    "no eval, by hand, with gradients": (
        by_hand(score=lambda m: accuracy(m, True, gradients=True)),
        "dropout_in_evaluation",
        "model.eval",
    ),
    "no eval, calling forward": (calls_forward(True), "dropout_in_evaluation", "model.eval"),
    "result discarded": (discards_the_result, "idle_site", "changes nothing"),
    "always drops": (always_drops, "dropout_in_evaluation", "training=self.training"),
    "mode lost": (plain(restores=False), "dropout_off_in_training", "1 of 4 .* model.train"),
    "mode lost, by hand": (by_hand(restores=False), "dropout_off_in_training", "model.train"),
    "not applied": (not_applied(0), "idle_site", "changes nothing"),
    "not applied, with jitter": (not_applied(1e-8), "idle_site", "changes nothing"),
    "new masks": (recomputed(preserve_rng_state=False), "redrawn_masks", "wrong gradients"),
    "folds": (folds, "repeated_steps", "step 0 after step 3"),
    "training score": (returns_training_score, "training_score", "return the validation"),
    "site never trains": (frozen_site, "idle_site", "'1' never ran in training mode"),
}


@pytest.mark.parametrize(("objective", "guard", "advice"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_stops_the_first_three_trainings_unless_it_is_allowed(objective, guard, advice):
    with pytest.raises(InputError, match=f'{advice}.* add "{guard}" to search.allow'):
        run(study(objective), OPENING)
    assert len(run(study(objective, search={"allow": guard}), OPENING)) == 3


@pytest.mark.parametrize(
    ("objective", "variables", "advice"),
    [
        (best_of_all_trials, {"scores": []}, "earlier trial's score"),
        (mean_of_all_trials, {"scores": []}, "earlier trial's score"),
        (shares_a_stopper, {"stopper": SimpleNamespace(patience=3, best=None)}, "global stopper"),
        (rescales_its_data, {"data": X.clone()}, "global tensor data"),
    ],
)
def test_what_one_training_leaves_to_the_next_is_refused(objective, variables, advice):
    with pytest.raises(InputError, match=f'{advice}.* "shared_state"'):
        run(study(with_globals(objective, **variables)), OPENING)


def test_a_poor_score_that_never_moves_is_refused():
    with pytest.raises(InputError, match=r"scored exactly 0.* \"no_learning"):
        run(study(plain(score=lambda model: accuracy(model) // 1)))


def test_an_accuracy_that_is_minimized_is_refused():
    def objective(trial):
        counts = iter(range(100 + trial.seed + int(10 * trial.dropout["1"]), 200, 7))
        return plain(score=lambda model: accuracy(model) * 0 + next(counts) / 199, epochs=6)(trial)

    with pytest.raises(InputError, match=r"minimizes val_loss.* \"direction"):
        run(study(objective, model={"objective": objective, "metric": "val_loss"}), OPENING)


def test_monte_carlo_dropout_must_be_named():
    with pytest.raises(InputError, match="dropout_in_evaluation"):
        run(study(plain(score=monte_carlo)))
    run(study(plain(score=monte_carlo), search={"allow": ["dropout_in_evaluation"]}))


def test_a_script_that_seeds_itself_is_stopped_on_one_seed_unless_nothing_is_repeated():
    with pytest.raises(InputError, match="fixed_seed"):
        run(study(seeds_itself(0)), OPENING[:2])
    run(study(seeds_itself(0), search={"confirm_seeds": 0}), OPENING[:2])


@pytest.mark.parametrize(
    ("score", "guard"),
    [
        (lambda trial: random.Random(repr(trial.dropout)).random(), "fixed_seed"),
        (
            lambda trial: random.Random(repr(trial.dropout)).random() + 1e-8 * os.urandom(1)[0],
            "fixed_seed",
        ),
        (lambda trial: len(trial.dropout) * random.Random(trial.seed).random(), "idle_site"),
    ],
)
def test_scores_alone_can_show_a_mistake(score, guard):
    with pytest.raises(InputError, match=guard):
        run(study(score))


def mean_teacher(trial):
    student = trial.apply(mlp())
    teacher = copy.deepcopy(student)

    def consistent(model):
        with torch.no_grad():
            target = teacher.train()(X[:40])
        return loss(model) + F.mse_loss(model(X[:40]), target)

    def score(model):
        teacher.load_state_dict(model.state_dict())
        accuracy(model, mode=True)
        return accuracy(teacher)

    return fit(trial, student, score, consistent)


def frozen_backbone(trial):
    backbone = nn.Sequential(nn.Linear(6, 6), nn.Dropout(0.3)).requires_grad_(False).eval()
    head = trial.apply(mlp())
    return fit(trial, head, loss=lambda model: F.cross_entropy(model(backbone(X[:40])), Y[:40]))


def accumulates(model):
    loss(model).backward()
    return loss(model)


def splits_with_a_fixed_seed(trial):
    torch.manual_seed(0)
    torch.randperm(len(X))
    torch.manual_seed(trial.seed + 1000)
    return plain()(trial)


def samples(trial):
    def between(x, training):
        return F.dropout(x, trial.dropout["1"], training) + torch.randn_like(x)

    return fit(trial, Functional(between))


def never_switches_mode(trial):
    def dropped(model):
        return F.cross_entropy(model(F.dropout(X[:40], trial.dropout["1"])), Y[:40])

    return fit(trial, mlp(), lambda model: accuracy(model, mode=True), dropped)


def calibrates_at_the_end(trial):
    model = trial.apply(mlp())
    score = fit(trial, model)
    temperature = nn.Parameter(torch.ones(()))
    optimizer = torch.optim.SGD([temperature], 0.1)
    for _ in range(9):
        F.cross_entropy(model(X[40:]) / temperature, Y[40:]).backward()
        optimizer.step()
    trial.report(3, validation=score)
    return score


def cross_validates(renew):
    def objective(trial):
        model, scores = trial.apply(mlp()), []
        for fold in torch.arange(len(X)).split(80):
            model = renew(trial, model).train()
            optimizer = torch.optim.SGD(model.parameters(), 0.1)
            for rows in ((fold + 80) % len(X), (fold + 160) % len(X)):
                F.cross_entropy(model(X[rows]), Y[rows]).backward()
                optimizer.step()
            scores.append(-F.cross_entropy(model.eval()(X[fold]), Y[fold]).item())
        return np.mean(scores)

    return objective


def test_folds_need_a_new_model_each():
    with pytest.raises(InputError, match=r"new model for each fold.*overlap"):
        run(study(cross_validates(lambda trial, model: model)), OPENING)


CORRECT = {
    "folds": cross_validates(lambda trial, model: trial.apply(mlp())),
    "folds, reset": cross_validates(lambda trial, model: model[0].reset_parameters() or model),
    "plain": plain(),
    "by hand": by_hand(),
    "saturated": plain(score=lambda model: max(1.0, accuracy(model))),
    "saturated, without torch": lambda trial: float(len(trial.dropout)),
    "on a plateau": plain(score=lambda model: max(0.97, accuracy(model))),
    "validation with gradients": plain(score=lambda model: accuracy(model, gradients=True)),
    "calls forward": calls_forward(False),
    "warm-up": warms_up,
    "mean teacher": mean_teacher,
    "frozen backbone": frozen_backbone,
    "accumulation": plain(loss=accumulates),
    "checkpointing": recomputed(),
    "fixed split": splits_with_a_fixed_seed,
    "variational": samples,
    "dropout outside the model": never_switches_mode,
    "reloads its own best": reloads_the_best(own=True),
    "calibration": calibrates_at_the_end,
    "a few duplicates": in_batches(torch.arange(44)),
}


@pytest.mark.parametrize("objective", CORRECT.values(), ids=CORRECT)
def test_correct_work_passes(objective):
    assert len(run(study(objective))) == len(LONGER)
    assert not nn.modules.module._global_forward_hooks


def test_a_compiled_model_is_watched_and_stays_one_graph():
    def compiled(**options):
        def objective(trial):
            model = torch.compile(trial.apply(mlp()), backend="eager", fullgraph=True)
            return fit(trial, model, **options)

        return study(objective)

    run(compiled(), OPENING)
    with pytest.raises(InputError, match="dropout_off_in_training"):
        run(compiled(restores=False), OPENING)


def test_a_site_that_acts_under_some_settings_only_is_not_idle():
    def objective(trial):
        return fit(trial, mlp(trial.dropout["1"] * (trial.params["layers"] > 1)))

    trainings = [(rates, seed, {"layers": n}) for n in (1, 2) for rates, seed in LONGER]
    run(study(objective, space={"layers": [1, 2]}), trainings)
    with pytest.raises(InputError, match="idle_site"):
        run(
            study(objective, space={"layers": [0, 1]}),
            [*trainings[:2], ({"1": 0.3}, 0, {"layers": 0})],
        )


@pytest.mark.parametrize(
    ("space", "lr", "refused"),
    [
        ({"lr": [0.01, 0.1]}, lambda params: params["lr"], None),
        ({"lr": [0.01, 0.1]}, lambda params: 0.01, "lr"),
        ({"clip_norm": [50, 100]}, lambda params: 0.01, None),
        ({"warm": [0, 1], "by": [1, 2]}, lambda p: 0.01 * (1 + p["warm"] * p["by"]), None),
        ({"lr": [0.01, 0.1], "smoothing": [0, 0.1]}, lambda params: params["lr"], "smoothing"),
    ],
)
def test_a_setting_that_the_objective_ignores_is_refused(space, lr, refused):
    def objective(trial):
        return fit(trial, mlp(), held_out_loss, epochs=5, lr=lr(trial.params))

    tuning = study(objective, (), space=space, model={"objective": objective, "metric": "loss"})
    trainings = [({}, seed, params) for seed in (0, 1) for params in combinations(tuning.space)]
    with (
        pytest.raises(InputError, match=f"setting {refused} changes") if refused else nullcontext()
    ):
        run(tuning, trainings)


def test_an_idle_site_shows_without_trying_settings_that_cannot_switch_it_on():
    space = {"lr": {"low": 0.01, "high": 0.1}, "batch_size": [8, 16], "optimizer": ["a", "b"]}
    params = {"lr": 0.01, "batch_size": 8, "optimizer": "a"}
    with pytest.raises(InputError, match="idle_site"):
        run(study(not_applied(0), space=space), [(*training, params) for training in OPENING])


def test_kinds_that_the_objective_ignores_are_refused():
    def objective(trial):
        return fit(trial, mlp(trial.dropout["1"]), lambda m: -held_out_loss(m), epochs=5)

    with pytest.raises(InputError, match=r"follow trial\.kinds"):
        run(study(objective), [({"1": 0.3}, 0, {}, kinds) for kinds in ({}, {"1": "word"})])


def told(scores, **search):
    """What guards say of a command's scores: two settings on one seed after another."""
    model = {"command": [sys.executable, "-c", "pass", "{lr}"], "metric": "accuracy"}
    guards = Guards(prepare(Study(model=model, space={"lr": [1, 2]}, search=search)))
    for number, score in enumerate(scores):
        configuration = Configuration({}, {"lr": 1 + number % 2})
        training = Training(number, configuration, number // 2, "confirm", 1, 0, "complete", score)
        try:
            guards.check(training, SimpleNamespace(as_run={}))
        except InputError as error:
            return str(error)
    return None


def test_a_commands_repeats_must_prove_independent():
    assert "Pass {seed} in model.command" in told([0.85, 0.8] * 3, confirm_seeds=3)
    assert told([0.81234 + n % 2 / 20 + n * 1e-5 for n in range(10)])
    # Few examples tie by chance, and a poor setting must not make seed noise look like rounding.
    assert not told([0.9667, 0.9333] * 4 + [0.9667, 0.9667])
    random.seed(0)
    assert not any(
        told([(0.99, 0.1)[n % 2] + random.gauss(0, 0.001) for n in range(10)]) for _ in range(20)
    )


def test_watching_changes_no_result():
    watched, unwatched = run(study(plain()), [({"1": 0.3}, 0)] * 3)[1:]
    assert watched[0].curve == unwatched[0].curve


def test_an_unknown_guard_is_refused():
    with pytest.raises(InputError, match=r"search\.allow: .* 'fixed_seed'"):
        study(plain(), search={"allow": ["fixed_seeds"]})
