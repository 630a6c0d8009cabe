"""The sites and settings of DIIN (Gong, Luo and Zhang, 2018), with its release's defaults."""

from dataclasses import replace

from dropscout.errors import InputError
from dropscout.spaces.catalogue import ModelSpec, Setting, Site
from dropscout.spaces.configuration import Params, Scalar
from dropscout.spaces.recipe import RECIPE

FEATURES = ("word_features", "char_features", "pos_features", "match_features")

_RAMP = 100_000
# The release keeps 0.977 ** (step / 10,000) of the units, which is this rate at step _RAMP.
_RATE = 0.2076

_ORIGINAL_RECIPE: dict[str, Scalar] = {
    "batch_size": 70,
    "optimizer": "adadelta",
    "clip_norm": 1.0,
    "l2": 9e-5,
    "l2_ramp": _RAMP,
    "dropout_ramp": _RAMP,
    "evaluate_every": 1000,
    "evaluate_faster": "0.872:500>0.878:100",
    "min_improvement": 4e-4,
}


def check_diin(params: Params) -> None:
    if not any(params[feature] for feature in FEATURES):
        raise InputError(f"space: turn on at least one of {', '.join(FEATURES)}")
    if params["length"] < 2 ** params["blocks"]:
        raise InputError(
            f"space.length: {params['blocks']} blocks each halve the length, so it must be at "
            f"least {2 ** params['blocks']}, not {params['length']}"
        )
    if params["char_features"] and params["char_window"] > params["word_length"]:
        raise InputError(
            f"space.char_window: {params['char_window']} is more than the word_length of "
            f"{params['word_length']}"
        )


DIIN = ModelSpec(
    task="dropscout.models.diin.task:DIINTask",
    task_arguments=("dropscout.data.matching:match_classes",),
    keep_case=True,
    with_tags=True,
    check=check_diin,
    dependent_keys=(
        FEATURES,
        ("length", "blocks"),
        ("char_features", "char_window", "word_length"),
    ),
    settings={
        **RECIPE,
        **{key: replace(RECIPE[key], default=value) for key, value in _ORIGINAL_RECIPE.items()},
        "encoder_penalty": Setting(1e-3, "weight of half the encoders' squared difference", low=0),
        "length": Setting(48, "tokens to which each sentence is cut or padded", low=2, high=256),
        "word_features": Setting(True, "use word vectors"),
        "char_features": Setting(True, "use a convolution over each word's characters"),
        "pos_features": Setting(True, "use part-of-speech tags, if every split has parses"),
        "match_features": Setting(True, "flag the words that both sentences have"),
        "tune_embeddings": Setting(True, "train pretrained word vectors too"),
        "embedding_size": Setting(
            300, "width of the learned word table, used without pretrained vectors", 1, 4096
        ),
        "word_length": Setting(16, "characters to which each word is cut or padded", 1, 64),
        "char_size": Setting(8, "width of a character's vector", low=1, high=512),
        "char_filters": Setting(100, "filters of the character convolution", low=1, high=2048),
        "char_window": Setting(5, "characters that each filter spans", low=1, high=64),
        "hidden_size": Setting(
            0, "project the features to this width before the encoder; 0: do not", 0, 4096
        ),
        "highway_layers": Setting(2, "layers of the highway network", low=0, high=16),
        "scale_down": Setting(0.3, "share of channels that enter the DenseNet", low=0.01, high=1),
        "blocks": Setting(3, "dense blocks; each halves the map's sides", low=1, high=6),
        "block_layers": Setting(8, "layers in a dense block", low=1, high=32),
        "growth": Setting(20, "channels that a dense layer adds", low=1, high=256),
        "transition_scale": Setting(0.5, "share of channels that leave a block", 0.01, 1),
    },
    sites=(
        Site("word", "the word vectors", ("L", "width"), rate=_RATE),
        Site("char", "the character vectors", ("L", "word_length", "char_size"), rate=_RATE),
        Site("highway", "the inputs of each highway gate and transform", ("L", "d")),
        Site("attention", "the three inputs of the self-attention score", ("L", "L", "d")),
        Site("fuse", "the inputs of the fuse gate's six matrices", ("L", "d"), rate=_RATE),
        Site("interaction", "the interaction tensor", ("L", "L", "d"), rate=_RATE),
        Site("dense", "the new channels of each dense layer", ("side", "side", "growth")),
        Site("output", "the flattened features that enter the classifier", ("F",), rate=_RATE),
    ),
    # Scaled, because a short training would end before the ramps had brought in any dropout or L2.
    usual_space={"l2": (9e-6, 9e-5), "schedule_steps": (_RAMP,)},
)
