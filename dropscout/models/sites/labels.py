"""Short labels for sites, from their role and their place. The model need not be run."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from torch import nn

from dropscout.models.sites.slots import CONVOLUTIONS, Slot, is_attention
from dropscout.models.sites.trace import is_activation

SHORT_NAME = 20
_PEFT_PREFIX = "base_model.model."
_ATTENTION = re.compile(r"att(n|ention)")
_FEED_FORWARD = re.compile(r"mlp|ff|feed_?forward|intermediate")
_DROPOUT = re.compile(r"drop(out)?\d*")
_TORCH_LAYERS = {
    nn.TransformerEncoderLayer: {
        "dropout": "feed-forward activation",
        "dropout1": "attention output",
        "dropout2": "feed-forward output",
    },
    nn.TransformerDecoderLayer: {
        "dropout": "feed-forward activation",
        "dropout1": "attention output",
        "dropout2": "cross-attention output",
        "dropout3": "feed-forward output",
    },
}
_LAYERS: dict[str, type | tuple[type, ...]] = {
    "hidden layer": nn.Linear,
    "convolution": CONVOLUTIONS,
    "embedding": (nn.Embedding, nn.EmbeddingBag),
    "recurrent layer": nn.RNNBase,
}


def label_sites(sites: Mapping[str, Sequence[Slot]], slots: dict[str, Slot]) -> dict[str, str]:
    """By name, for the sites whose name is not short and clear already. No two are alike."""
    names_by_label = defaultdict(list)
    for name, members in sites.items():
        names_by_label[_label(name, members, slots)].append(name)
    labels = {}
    for label, names in names_by_label.items():
        for name in names:
            rivals = [_parts(other) for other in names if other != name]
            differences = (next((p for p in _parts(name) if p not in r), "") for r in rivals)
            own = " ".join(dict.fromkeys(differences)).strip()
            labels[name] = f"{label} ({own})" if own and label != name else label
    shown = list(labels.values())
    return {
        name: label for name, label in labels.items() if label != name and shown.count(label) == 1
    }


def _label(name: str, members: Sequence[Slot], slots: dict[str, Slot]) -> str:
    first, short = members[0], name.removeprefix(_PEFT_PREFIX)
    is_numbered = any(part.isdigit() for part in _parts(first.path))
    if first.index is not None or (len(short) <= SHORT_NAME and not is_numbered):
        return short
    inner, place = _place(members)
    roles = {_role(slot, _parts(slot.path)[inner:], slots) for slot in members}
    if roles == {None} and (after := _after_layers(members, slots)):
        return after
    if len(roles) > 1 and roles <= {"attention output", "feed-forward output"}:
        role = "residual branches"
    elif len(roles) == 1 and None not in roles:
        role = str(roles.pop())
    else:
        role = _words(_parts(short if not place else name)[inner if place else -2 :])
    return f"{role}, {place}" if place else role


def _place(members: Sequence[Slot]) -> tuple[int, str]:
    """Where the path within a block starts, and which blocks there are."""
    columns = list(zip(*(_parts(slot.path) for slot in members), strict=False))
    if not members[0].is_module or next(members[0].module.children(), None) is None:
        columns.pop()
    numbered = [i for i, column in enumerate(columns) if all(part[-1].isdigit() for part in column)]
    varying = [index for index in numbered if len(set(columns[index])) > 1]
    if not numbered:
        return 0, ""
    block = (varying or numbered)[-1 if varying else 0]
    if outer := [index for index in numbered if index < block]:
        count = len(set(zip(*(columns[index] for index in (*outer, block)), strict=True)))
        return block + 1, f"{count} blocks"
    numbers = [int(re.findall(r"\d+", part)[-1]) for part in columns[block]]
    return block + 1, _numbered("layer", numbers)


def _role(slot: Slot, inner: Sequence[str], slots: dict[str, Slot]) -> str | None:
    if slot.drops_paths:
        return "stochastic depth"
    if slot.is_lora_dropout:
        return "LoRA"
    if slot.matrix:
        return "recurrent weights" if "_hh" in slot.matrix else None
    if not inner:
        return "block output"
    parent = slots.get(slot.path.rpartition(".")[0])
    for layer, roles in _TORCH_LAYERS.items():
        if parent and isinstance(parent.module, layer) and inner[-1] in roles:
            return roles[inner[-1]]
    text = ".".join(inner).lower()
    if _ATTENTION.search(text) or is_attention(slot.module):
        if not slot.is_own:
            return "attention output" if is_attention(slot.module) or len(inner) == 1 else None
        return "attention output" if re.search(r"(?<!drop)out|resid|proj", text) else "attention"
    if _FEED_FORWARD.search(text) or text.startswith("output."):
        if is_activation(slot.module):
            return "feed-forward activation"
        if slot.is_own:
            return "feed-forward"
        return "feed-forward output" if len(inner) == 1 else None
    in_stack = inner[-1].isdigit() and len(inner) < len(_parts(slot.path))
    return "activation" if in_stack and is_activation(slot.module) else None


def _after_layers(members: Sequence[Slot], slots: dict[str, Slot]) -> str | None:
    """For the numbered items of an `nn.Sequential`, by the layers with weights before them."""
    stacks = {re.sub(r"((^|\.)\d+)+$", "", slot.path) for slot in members}
    if len(stacks) > 1 or not all(_parts(slot.path)[-1].isdigit() for slot in members):
        return None
    stack = stacks.pop()
    passed: list[str] = []
    found = []
    for path, slot in slots.items():
        if slot.is_module and (not stack or path.startswith(f"{stack}.")):
            passed += [noun for noun, kind in _LAYERS.items() if isinstance(slot.module, kind)]
            if slot in members:
                found.append((passed[-1], passed.count(passed[-1])) if passed else ("", 0))
    nouns = {noun for noun, _ in found}
    if len(nouns) > 1:
        return None
    stack = stack.removeprefix(_PEFT_PREFIX.rstrip(".")).rpartition(".")[2]
    where = f" of {stack}" if stack else ""
    if not (noun := nouns.pop()):
        return f"input{where}"
    layers = _numbered(noun, [number for _, number in found])
    if isinstance(members[0].module, nn.Linear):
        # It may be the last, which is not hidden.
        return f"{layers.replace('hidden', 'linear')}{where}"
    return f"after {layers}{where}"


def _numbered(noun: str, numbers: Iterable[int]) -> str:
    first, *rest = sorted(set(numbers))
    if not rest:
        return f"{noun} {first}"
    if rest[-1] - first == len(rest):
        return f"{noun}s {first}-{rest[-1]}"
    return f"{noun}s {'/'.join(map(str, (first, *rest)))}"


def _words(parts: Sequence[str]) -> str:
    """`embeddings.word_embeddings` as `word embeddings`, and without the word dropout."""
    words = [word for part in parts for word in part.split("_") if not _DROPOUT.fullmatch(word)]
    last_mentions = reversed(dict.fromkeys(reversed(words)))
    return re.sub(r" (?=\d)", ".", " ".join(last_mentions)) or ".".join(parts)


def _parts(name: str) -> list[str]:
    return re.split(r"(?<!\.)\.(?!\.)", name)
