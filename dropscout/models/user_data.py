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
from torch.utils.data import DataLoader, IterableDataset, Subset, TensorDataset, default_collate

from dropscout.errors import InputError, unknown_name
from dropscout.models.sites.probe import map_tensors, seeded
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


@dataclass(frozen=True)
class UserSplit:
    dataset: Any
    """None where `arrays` hold the inputs."""
    arrays: tuple[NDArray[Any], ...]
    """A tensor dataset's inputs, which workers share and index a batch at a time."""
    rows: NDArray[np.int64]
    """The split's positions in `dataset` or `arrays`."""
    labels: NDArray[Any]
    contents: NDArray[np.int64]
    """A hash of each example, valid in the process that read it."""
    is_continuous: bool

    def inputs(self, indices: NDArray[np.int64]) -> Any:
        rows = self.rows[indices]
        if self.dataset is None:
            return [torch.from_numpy(array[rows]) for array in self.arrays]
        return _collate([self.dataset[row] for row in rows.tolist()])[0]

    def part(self, indices: NDArray[np.int64]) -> "UserSplit":
        rows, labels, contents = self.rows[indices], self.labels[indices], self.contents[indices]
        return replace(self, rows=rows, labels=labels, contents=contents)


@dataclass(frozen=True)
class UserData:
    splits: Mapping[str, UserSplit]
    hashes: Mapping[str, str]
    notices: tuple[str, ...]

    def mistakes(self) -> Mistakes:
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


def read_user_data(load: Callable[[], object]) -> UserData:
    """Seeded, so that a random split or augmentation in `load` is the same when a study resumes."""
    with seeded():
        given = _check_splits(load())
        read = {name: _read(name, given[name]) for name in SPLITS if name in given}
    splits = {name: split for name, (split, _) in read.items()}
    hashes = {name: digest for name, (_, digest) in read.items()}
    if "validation" in splits:
        return UserData(splits, hashes, ())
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
    return UserData(cut | splits, hashes, (notice,))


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


def _read(name: str, dataset: Any) -> tuple[UserSplit, str]:
    rows = np.arange(len(dataset))
    while type(dataset) is Subset:
        rows, dataset = np.asarray(dataset.indices)[rows], dataset.dataset
    _check_item(name, dataset[int(rows[0])])
    digest = hashlib.sha256()
    labels = []
    contents: list[int] = []
    is_continuous = False
    for start in range(0, len(rows), READING_BATCH):
        batch = _read_batch(name, dataset, rows[start : start + READING_BATCH])
        for tensor in tensors_in(batch):
            digest.update(_content(name, tensor))
        # Inputs may also be text.
        digest.update(repr(map_tensors(batch, lambda _: torch.empty(0))).encode())
        labels.append(batch[1].numpy())
        contents += map(hash, zip(*_columns(batch), strict=False))
        is_continuous |= start == 0 and any(map(_is_continuous, tensors_in(batch)))
    examples = np.concatenate(labels), np.array(contents, np.int64), is_continuous
    if type(dataset) is not TensorDataset:
        return UserSplit(dataset, (), rows, *examples), digest.hexdigest()
    arrays = tuple(_usual(tensor[rows]).numpy() for tensor in dataset.tensors[:-1])
    return UserSplit(None, arrays, np.arange(len(rows)), *examples), digest.hexdigest()


def _columns(batch: object) -> Iterator[list[bytes] | list[str]]:
    """For each field of a batch, every example's value."""
    if isinstance(batch, Tensor):
        yield [row.tobytes() for row in batch.numpy()]
    elif isinstance(batch, Mapping):
        yield from _columns(list(batch.values()))
    elif isinstance(batch, tuple | list):
        if batch and all(isinstance(value, str | bytes) for value in batch):
            yield list(batch)
        else:
            for field in batch:
                yield from _columns(field)


def _is_continuous(tensor: Tensor) -> bool:
    return tensor.is_floating_point() and len(tensor.unique()) > DISCRETE_VALUES


def _check_item(name: str, item: object) -> None:
    if not isinstance(item, tuple | list) or len(item) < 2:
        hint = "; wrap tensors as TensorDataset(inputs, labels)" * hasattr(item, "shape")
        raise InputError(
            f"data.factory: items of {name} must be (input, label), not {type(item).__name__}{hint}"
        )
    if not isinstance(item[-1], Tensor) and np.asarray(item[-1]).dtype.kind not in "biuf":
        raise InputError(
            f"data.factory: labels of {name} must be class indices or numbers, not {item[-1]!r:.40}"
        )


def _read_batch(name: str, dataset: Any, rows: NDArray[np.int64]) -> tuple[Any, Tensor]:
    if type(dataset) is TensorDataset:
        *inputs, labels = (_usual(tensor[rows]) for tensor in dataset.tensors)
        return inputs, labels
    items = [dataset[row] for row in rows.tolist()]
    try:
        return _collate(items)
    except (RuntimeError, TypeError, KeyError) as error:
        raise InputError(
            f"data.factory: items of {name} cannot be stacked into a batch ({error}); "
            "give them one shape, or train with model.objective"
        ) from error


def _collate(items: list[Any]) -> tuple[Any, Tensor]:
    """All but an item's last entry are its inputs."""
    inputs = default_collate([item[0] if len(item) == 2 else item[:-1] for item in items])
    labels = default_collate([torch.as_tensor(item[-1]) for item in items])
    return map_tensors(inputs, _usual), _usual(labels)


def _usual(tensor: Tensor) -> Tensor:
    """numpy's float64 is seldom what a model takes."""
    tensor = tensor.detach().cpu()
    return tensor.to(torch.get_default_dtype()) if tensor.is_floating_point() else tensor


def _content(name: str, tensor: Tensor) -> bytes:
    if tensor.isnan().any():
        raise InputError(f"data.factory: {name} contains NaN")
    return f"{tuple(tensor.shape)}{tensor.dtype}".encode() + tensor.numpy().tobytes()
