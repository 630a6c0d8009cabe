"""How far the BiLSTM's back ends are from the plain `nn.LSTM` model, on any device."""

from functools import partial

import numpy as np
import torch

from benchmarks import plain_bilstm
from dropscout.models.bilstm.back_ends import Step, logits_and_gradients
from dropscout.models.dropout import Masks
from dropscout.models.ops import relative_errors


def step_of(task, configurations, seeds, device, scale=2):
    """A training step of fresh members, each on its seed's batch, and each member's examples.

    Fresh weights are so small that attention is uniform and would hide its own faults, so they are
    scaled. Every member has its own, which shows any that are mixed up.
    """
    size, count = configurations[0].params["batch_size"], task.sizes["train"]
    examples = {seed: (np.arange(size) + seed * size) % count for seed in seeds}
    pairs = {seed: task.batch("train", rows, {}, device)[0] for seed, rows in examples.items()}
    masks, members = [], []
    for member, (configuration, seed) in enumerate(zip(configurations, seeds, strict=True)):
        masks.append(Masks(configuration, seed, device))
        masks[-1].start_step(0, configuration.dropout)
        torch.manual_seed(member)
        members.append(task.build(configuration, masks[-1]).module.state_dict())
    weights = {
        name: torch.stack([member[name] for member in members]).to(device)
        * (1 if name == "word_embedding" else scale)
        for name in members[0]
    }
    step = Step.of(weights, masks, [pairs[seed] for seed in seeds], training=True)
    return step, [examples[seed] for seed in seeds]


def by_plain_model(corpus, examples, step):
    """Without dropout."""
    hidden = step.weights["mlp.bias"].shape[1]
    model = plain_bilstm.PlainBiLSTM(corpus.vectors, hidden, len(corpus.labels)).to(step.device)
    dataset, logits = plain_bilstm.PairDataset(corpus, "train"), []
    for member, rows in enumerate(examples):
        weights = {name: weight[member] for name, weight in step.weights.items()}
        sentences = plain_bilstm.collate([dataset[row] for row in rows])[:2]
        # cuDNN would round to TF32.
        with torch.backends.cudnn.flags(enabled=False):
            logits.append(torch.func.functional_call(model, weights, sentences))
    return torch.stack(logits)


def worst_errors(back_end, reference, step):
    """The relative error of the logits, and the largest among the gradients."""
    found, expected = (logits_and_gradients(each, step) for each in (back_end, reference))
    return [
        float(np.max(list(relative_errors(ours, theirs).values())))
        for ours, theirs in zip(found, expected, strict=True)
    ]


def kernels(task, dtype=torch.float32):
    return partial(task.back_ends.by_kernels, dtype=dtype)
