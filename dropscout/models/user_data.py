"""The splits that a user's `load` returns, checked and ready to be batched."""

import hashlib
import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset, Subset, TensorDataset

from dropscout.errors import InputError, unknown_name
from dropscout.models.batches import (
    Batch,
    Collator,
    change_tensors,
    inputs_and_label,
    padded,
    usual,
)
from dropscout.models.outputs import IGNORED
from dropscout.models.sites.probe import seeded
from dropscout.models.sites.trace import tensors_in
from dropscout.spaces.guards import OVERLAP, Mistakes

SPLITS = ("train", "validation", "test")
VALIDATION_SHARE = 0.2
MAX_VALIDATION_CUT = 10_000
READING_BATCH = 256
FEW_DUPLICATES, DUPLICATE_SHARE = 5, 0.05
"""Real data has a few duplicates: up to this many, or this share of validation."""
DISCRETE_VALUES = 64
"""Inputs with no more different values than this in a batch may recur by chance."""
FEW_DIFFERENCES = 32
"""But not if two of them differ in more entries than this, as even coarse images do."""
PADDED = (
    "Items vary in length, so each batch is padded at the end: inputs with 0, labels with "
    f"{IGNORED}. For anything else, give data.collate."
)


@dataclass(frozen=True)
class UserSplit:
    dataset: Any
    """None where `arrays` hold the inputs."""
    arrays: tuple[NDArray[Any], ...]
    """A tensor dataset's inputs, which workers share and index a batch at a time."""
    rows: NDArray[np.int64]
    """The split's positions in `dataset` or `arrays`."""
    labels: NDArray[Any]
    """As first read. Sequences of them are padded to the longest."""
    contents: NDArray[np.int64]
    """A hash of each example, valid in the process that read it."""
    is_continuous: bool
    is_uniform: bool
    """Whether every batch of one size holds tensors of the same shapes, and nothing else."""
    is_padded: bool
    collate: Collator

    def batch(self, indices: NDArray[np.int64]) -> Batch:
        rows = self.rows[indices]
        if self.dataset is None:
            inputs = [torch.from_numpy(array[rows]) for array in self.arrays]
            return inputs, torch.from_numpy(self.labels[indices])
        return self.collate([self.dataset[row] for row in rows.tolist()])

    def part(self, indices: NDArray[np.int64]) -> "UserSplit":
        rows, labels, contents = self.rows[indices], self.labels[indices], self.contents[indices]
        return replace(self, rows=rows, labels=labels, contents=contents)


@dataclass(frozen=True)
class UserData:
    splits: Mapping[str, UserSplit]
    hashes: Mapping[str, str]
    notices: tuple[str, ...]

    def mistakes(self) -> Mistakes:
        if "validation" not in self.splits:
            return {}
        train, validation = self.splits["train"], self.splits["validation"]
        shared = np.isin(validation.contents, train.contents)
        if validation.dataset is not None and validation.dataset is train.dataset:
            # Random augmentation makes one example look like two.
            shared |= np.isin(validation.rows, train.rows)
        # Where few inputs are possible, new examples recur as often as training examples do.
        copies = Counter(train.contents.tolist()).values()
        natural = 0 if train.is_continuous else sum(n for n in copies if n > 1) / len(train.rows)
        count, size = int(shared.sum()), len(shared)
        by_chance = size * natural + 3 * math.sqrt(size * natural * (1 - natural))
        if count < size * natural + DUPLICATE_SHARE * size or count <= by_chance + min(
            FEW_DUPLICATES, size - 1
        ):
            return {}
        return {
            OVERLAP: f"data.factory: {count:,} of the {size:,} validation examples are also "
            "training examples, which rewards memorising and so counts against dropout. "
            "Keep the splits apart, and split before any oversampling."
        }


def read_user_data(
    load: Callable[[], object], collate: Callable[[list[Any]], Any] | None = None, folds: int = 0
) -> UserData:
    """Seeded, so that a random split or augmentation in `load` is the same when a study resumes."""
    with seeded():
        given = _check_splits(load())
        if folds and "validation" in given:
            raise InputError(
                "data.folds cuts its own validation sets: return all those examples as train"
            )
        read = {
            name: _read(name, given[name], Collator(collate)) for name in SPLITS if name in given
        }
    splits = {name: split for name, (split, _) in read.items()}
    hashes = {name: digest for name, (_, digest) in read.items()}
    notices = [PADDED] * any(split.is_padded for split in splits.values())
    if folds or "validation" in splits:
        return UserData(splits, hashes, tuple(notices))
    whole = splits.pop("train")
    size = min(int(len(whole.rows) * VALIDATION_SHARE), MAX_VALIDATION_CUT)
    if size == 0:
        raise InputError(f"data.factory: {len(whole.rows)} examples are too few to cut validation")
    # Unlike Generator's, this stream is the same in every version of numpy.
    order = np.random.RandomState(0).permutation(len(whole.rows))
    cut = {
        "train": whole.part(np.sort(order[size:])),
        "validation": whole.part(np.sort(order[:size])),
    }
    notice = f"There is no validation split, so {size:,} training examples were set aside for it."
    return UserData(cut | splits, hashes, (*notices, notice))


def _check_splits(given: object) -> dict[str, Any]:
    if not isinstance(given, Mapping) or "train" not in given:
        found = f"keys {list(given)}" if isinstance(given, Mapping) else type(given).__name__
        raise InputError(
            f'data.factory must return {{"train": dataset, "validation": dataset}}, not {found}'
        )
    splits = {name: dataset for name, dataset in given.items() if dataset is not None}
    for name, dataset in {"train": None, **splits}.items():
        if name not in SPLITS:
            raise InputError(f"data.factory: {unknown_name('split', name, SPLITS)}")
        indexable = hasattr(dataset, "__getitem__") and hasattr(dataset, "__len__")
        if not indexable or isinstance(dataset, IterableDataset | Mapping | str):
            hint = "; return its .dataset" * isinstance(dataset, DataLoader)
            raise InputError(
                f"data.factory: {name} must be a Dataset or a list of (input, label) items, "
                f"not {type(dataset).__name__}{hint}"
            )
        if len(splits[name]) == 0:
            raise InputError(f"data.factory: {name} is empty")
    return splits


def _read(name: str, dataset: Any, collate: Collator) -> tuple[UserSplit, str]:
    rows = np.arange(len(dataset))
    while type(dataset) is Subset:
        rows, dataset = np.asarray(dataset.indices)[rows], dataset.dataset
    if not collate.own:
        _check_label(name, inputs_and_label(dataset[int(rows[0])])[1])
    as_arrays = type(dataset) is TensorDataset and not collate.own
    digest = hashlib.sha256()
    labels = []
    contents: list[int] = []
    shapes: set[object] = set()
    is_continuous = False
    for start in range(0, len(rows), READING_BATCH):
        some = rows[start : start + READING_BATCH]
        if as_arrays:
            *inputs, last = (usual(tensor[some]) for tensor in dataset.tensors)
            batch = inputs, last
            contents += map(hash, zip(*_columns(batch), strict=False))
        else:
            items = [dataset[row] for row in some.tolist()]
            batch = _batch(name, items, collate)
            # Alone, an item has no padding to tell it from its copy in another batch.
            singles = [_batch(name, [item], collate) for item in items]
            contents += (hash(tuple(map(tuple, _columns(single)))) for single in singles)
            shapes |= {tuple(tensor.shape for tensor in tensors_in(single)) for single in singles}
        for tensor in tensors_in(batch):
            digest.update(_content(name, tensor))
        # Inputs may also be text.
        digest.update(repr(change_tensors(batch, lambda _: torch.empty(0))).encode())
        labels.append(batch[1])
        is_continuous |= start == 0 and any(map(_is_continuous, tensors_in(batch)))
    found = (
        _joined(name, labels, len(rows)),
        np.array(contents, np.int64),
        is_continuous,
        len(shapes) < 2 and not (collate.own or _has_text(batch[0])),
        len(shapes) > 1 and not collate.own,
        collate,
    )
    if not as_arrays:
        return UserSplit(dataset, (), rows, *found), digest.hexdigest()
    arrays = tuple(usual(tensor[rows]).numpy() for tensor in dataset.tensors[:-1])
    return UserSplit(None, arrays, np.arange(len(rows)), *found), digest.hexdigest()


def _joined(name: str, batches: list[Tensor], count: int) -> NDArray[Any]:
    if any(not batch.ndim for batch in batches) or sum(map(len, batches)) != count:
        raise InputError(f"data.collate: the labels of {name} must have a row for each item")
    if len({batch.shape[1:] for batch in batches}) == 1:
        return torch.cat(batches).numpy()
    return padded([row for batch in batches for row in batch], IGNORED).numpy()


def _columns(batch: object) -> Iterator[list[bytes] | list[str]]:
    """For each field of a batch, every example's value."""
    if isinstance(batch, Tensor):
        yield [row.tobytes() for row in np.atleast_1d(batch.numpy())]
    elif isinstance(batch, Mapping):
        yield from _columns(list(batch.values()))
    elif isinstance(batch, tuple | list):
        if batch and all(isinstance(value, str | bytes) for value in batch):
            yield list(batch)
        else:
            for field in batch:
                yield from _columns(field)


def _has_text(inputs: object) -> bool:
    return any(isinstance(column[0], str) for column in _columns(inputs))


def _is_continuous(tensor: Tensor) -> bool:
    if not (tensor.is_floating_point() and tensor.ndim and tensor.numel()):
        return False
    rows = tensor.reshape(len(tensor), -1)
    differences = (rows != rows.roll(1, 0)).sum(1).median()
    return bool(differences > FEW_DIFFERENCES) or len(torch.unique(tensor)) > DISCRETE_VALUES


def _check_label(name: str, label: object) -> None:
    if not isinstance(label, Tensor) and np.asarray(label).dtype.kind not in "biuf":
        raise InputError(
            f"data.factory: labels of {name} must be class indices or numbers, not {label!r:.40}"
        )


def _batch(name: str, items: list[Any], collate: Collator) -> Batch:
    try:
        return collate(items)
    except InputError:
        raise
    except (RuntimeError, TypeError, KeyError, ValueError) as error:
        if collate.own:
            raise InputError(f"data.collate fails on {name}: {error!r}") from error
        raise InputError(
            f"data.factory: items of {name} cannot be stacked into a batch ({error}); "
            "only their first axis may differ, unless data.collate makes the batches"
        ) from error


def _content(name: str, tensor: Tensor) -> bytes:
    if tensor.isnan().any():
        raise InputError(f"data.factory: {name} contains NaN")
    return f"{tuple(tensor.shape)}{tensor.dtype}".encode() + tensor.numpy().tobytes()
