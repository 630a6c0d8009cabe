import math

import numpy as np
import pytest
import torch

from dropscout.errors import InputError
from dropscout.models.dropout import Masks
from dropscout.spaces.configuration import Configuration
from dropscout.spaces.diin import FEATURES
from dropscout.training.protocol import Regime
from dropscout.training.trainer import LoopTrainer
from tests.bilstm_support import on_each_device, train
from tests.diin_support import CPU, DEFAULTS, SITES, SMALL, batch, build, tiny_task

TASK = tiny_task()
FROZEN = SMALL | {"tune_embeddings": False}


@pytest.fixture(scope="module")
def original():
    task = tiny_task(width=300)
    return task, build(task, DEFAULTS).module


def describe(task, params):
    return task.describe(params, build(task, params).module)


def test_each_component_has_the_originals_parameter_count(original):
    task, network = original
    description = task.describe(DEFAULTS, network)
    counts = description["parameters"]
    characters = len(set("".join(task.corpus.vocabulary()))) + 1
    assert counts.pop("word_embedding") == 300 * (len(task.corpus.vocabulary()) + 1)
    assert counts == {
        "char_embedding": 8 * characters,
        "char_convolution": 4_100,
        "highway": 804_608,
        "self_attention": 2_690,
        "fuse_gate": 2_413_824,
        "scale_down": 60_166,
        "block_1": 293_920,
        "transition_1": 43_365,
        "block_2": 312_640,
        "transition_2": 47_124,
        "block_3": 321_280,
        "transition_3": 48_984,
        "output": 16_851,
    }
    assert sum(counts.values()) == 4_369_552 + 8 * characters
    assert description["notices"] == []


def test_initial_weights_are_the_originals(original):
    task, network = original
    parameters = {name: p.detach() for name, p in network.named_parameters()}
    table, known = parameters.pop("features.word_embedding.weight").numpy(), task.corpus.has_vector
    assert not table[0].any()
    assert np.array_equal(table[1:][known], task.corpus.vectors[known])
    assert table[1:][~known].std() == pytest.approx(1, abs=0.05)
    for name, values in parameters.items():
        if name == "features.char_convolution.bias":
            bound = math.sqrt(3 / 100)
        elif values.dim() == 1:
            bound = 0
        else:
            bound = math.sqrt(6 / (sum(values.shape[:2]) * math.prod(values.shape[2:])))
        assert 0.9 * bound <= values.abs().max() <= bound, name
    assert not any(torch.equal(first, second) for first, second in network.encoder.tied_weights())


@pytest.mark.parametrize("site", SITES)
def test_a_site_is_live_in_training_and_never_in_evaluation(site):
    def outcome(dropout, learning_rate):
        params = SMALL | {"dropout_ramp": 0, "optimizer": "sgd", "learning_rate": learning_rate}
        trainer = LoopTrainer(TASK, Regime(epochs=2))
        return train(trainer, Configuration(dropout, params)).outcomes[0]

    dropped = outcome({site: 0.5}, 0.1)
    assert list(dropped.as_run["sites"]) == [site]
    assert dropped.as_run["sites"][site]["measured_rate"] == pytest.approx(0.5, abs=0.1)
    assert dropped.curve != outcome({}, 0.1).curve
    # These steps are too small to change a weight, so only evaluation could tell the two apart.
    assert outcome({site: 0.5}, 1e-30).curve == outcome({}, 1e-30).curve


def test_attention_draws_masks_for_pairs_of_words_only_when_it_drops():
    masks = Masks(Configuration({}, SMALL), 0, CPU)
    network = build(TASK, SMALL | {"hidden_size": 13}, masks).module
    tokens, real = torch.ones(2, 9, 13), torch.ones(2, 9, dtype=torch.bool)

    def largest_saved(rates):
        masks.start_step(0, rates)
        sizes = []
        with torch.autograd.graph.saved_tensors_hooks(lambda t: sizes.append(t.numel()), id):
            network.encoder.self_attention[0](tokens, real)
        return max(sizes)

    assert largest_saved({}) == 2 * 9 * 13
    assert largest_saved({"attention": 0.5}) == 2 * 9 * 9 * 13


def test_a_pairs_logits_do_not_depend_on_its_batch():
    network = build(TASK, SMALL).module
    together = network(batch(TASK, SMALL)[0])
    alone = torch.cat([network(batch(TASK, SMALL, [pair])[0]) for pair in range(len(together))])
    torch.testing.assert_close(alone, together)


def test_frozen_vectors_stay_in_the_corpus():
    network, corpus = build(TASK, FROZEN).module, TASK.corpus
    held = [
        *network.features.word_embedding.buffers(),
        *network.features.word_embedding.parameters(),
    ]
    assert sum(t.numel() for t in held if t.is_floating_point()) < corpus.vectors.size / 2
    assert describe(TASK, FROZEN)["parameters"]["word_embedding"] == corpus.vectors.size

    inputs, _ = batch(TASK, FROZEN)
    vectors, words = network.features(inputs)[..., :5].detach().numpy(), inputs.words.numpy() - 1
    known = (words >= 0) & corpus.has_vector[words]
    assert np.array_equal(vectors[known], corpus.vectors[words[known]])
    assert vectors[(words >= 0) & ~known].all()
    assert not vectors[words < 0].any()


@pytest.mark.parametrize(
    ("task", "changes", "width", "notice"),
    [
        (TASK, {"word_features": False}, 54, "Word features are off"),
        (TASK, {"char_features": False}, 53, "Character features are off"),
        (TASK, {"pos_features": False}, 12, "Part-of-speech features are off."),
        (TASK, {"match_features": False}, 58, "Exact-match features are off"),
        (TASK, {"highway_layers": 0, "hidden_size": 7}, 7, "no highway layers"),
        (tiny_task(tags=False), {}, 12, "not every split has parses"),
        (tiny_task(vectors=False), FROZEN | {"embedding_size": 3}, 57, "learned from scratch"),
    ],
)
def test_what_is_off_leaves_the_network_and_is_noticed(task, changes, width, notice):
    params = SMALL | changes
    network = build(task, params).module
    assert network.encoder.width == width
    assert network(batch(task, params)[0]).shape == (5, 3)
    first, second = task.describe(params, network)["notices"]
    assert notice in first
    assert second == "2 of 10 sentences are cut to 9 tokens."


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (dict.fromkeys(FEATURES, False), "turn on at least one"),
        (dict.fromkeys(FEATURES, False) | {"pos_features": True}, "not every split has parses"),
        ({"length": 7, "blocks": 3}, "at least 8, not 7"),
        ({"word_length": 4}, "char_window: 5 is more than"),
    ],
)
def test_settings_that_clash_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        build(tiny_task(tags=False), SMALL | changes)


@on_each_device
@pytest.mark.parametrize("params", [SMALL, FROZEN], ids=["tuned", "frozen"])
def test_the_original_recipe_learns_and_resumes(params, device):
    placement = dict.fromkeys(SITES, 0.05)
    params = params | {"schedule_steps": 100_000, "learning_rate": 5.0}
    member, trainer = Configuration(placement, params), LoopTrainer(TASK, Regime(epochs=25))
    whole = train(trainer, member, device=device, checkpoints=True)
    resumed = train(trainer, member, device=device, checkpoint=whole.checkpoints[-3])
    last, again = (run.outcomes[0].curve[-1] for run in (whole, resumed))
    assert last.validation == 1
    assert again.validation_loss == pytest.approx(last.validation_loss, rel=1e-4)
