"""Fine-tuning a Hugging Face encoder on single texts or pairs of them."""

import copy
import hashlib
import itertools
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from dropscout.data.summary import DataSummary
from dropscout.errors import InputError
from dropscout.models.goal import Goal, Wishes
from dropscout.models.outputs import Problem
from dropscout.models.sites.probe import seeded
from dropscout.models.sites.task import SitesTask
from dropscout.spaces.configuration import Params

if TYPE_CHECKING:
    from dropscout.data.pairs import Pairs

CPU = torch.device("cpu")
LONGEST_PAIR = 512
TOKENISING_BATCH = 10_000


@dataclass(frozen=True)
class Tokenised:
    """A split's pairs end to end, without padding."""

    fields: Mapping[str, NDArray[np.int32]]
    """`input_ids` and, if the model takes them, `token_type_ids`."""
    lengths: NDArray[np.int64]
    starts: NDArray[np.int64]
    labels: NDArray[np.int64]


class HuggingFaceTask(SitesTask):
    """Sites are paths in `AutoModelForSequenceClassification.from_pretrained(name)`.

    The task carries the pretrained weights, so that workers need no access to the hub.
    """

    def __init__(
        self,
        name: str,
        pairs: Mapping[str, "Pairs"],
        summary: DataSummary,
        params: Params,
        wishes: Wishes | None = None,
        lora: Mapping[str, Any] | None = None,
    ) -> None:
        self.name, self._lora = name, lora
        self.goal = Goal.of(Problem(), len(summary.labels), wishes or Wishes())
        tokenizer, model, self._weights = _load(name, len(summary.labels))
        self._config = model.config
        if self._config.pad_token_id is None:
            self._config.pad_token_id = tokenizer.pad_token_id or tokenizer.eos_token_id or 0
        positions = getattr(self._config, "max_position_embeddings", LONGEST_PAIR)
        # A model with relative positions gives -1 for no limit.
        limit = min(n for n in (LONGEST_PAIR, tokenizer.model_max_length, positions) if n > 0)
        self._splits = {split: _tokenise(text, tokenizer, limit) for split, text in pairs.items()}
        notices = [
            f"{split}: {count:,} pair(s) reach the limit of {limit} tokens and are cut there."
            for split, tokenised in self._splits.items()
            if (count := int((tokenised.lengths == limit).sum()))
        ]
        digest = hashlib.sha256()
        for array in self._weights.values():
            digest.update(array.tobytes())
        self.summary = replace(
            summary,
            hashes={**summary.hashes, "pretrained weights": digest.hexdigest()},
            notices=(*summary.notices, *notices),
        )
        if self.goal.own_loss or self.goal.has_own_metric:
            inputs, labels = self.batch("train", np.arange(self.sizes["train"])[:3], params, CPU)
            with seeded():
                self.goal.try_on(self.forward(model, inputs), labels, params)

    def new_module(self, params: Params) -> nn.Module:
        with _transformers() as transformers:
            kind = transformers.AutoModelForSequenceClassification
            module: nn.Module = kind.from_config(self._config, dtype=torch.float32)
        pretrained = {key: torch.tensor(array) for key, array in self._weights.items()}
        module.load_state_dict(pretrained, strict=False)
        return module if self._lora is None else _with_lora(module, self._lora)

    def forward(self, module: nn.Module, inputs: Any) -> Any:
        return module(**inputs).logits

    def weights(self, module: nn.Module) -> Mapping[str, Tensor]:
        """Adapters are merged in, so that the model loads them without PEFT."""
        if self._lora is not None:
            module = cast(Any, copy.deepcopy(module)).merge_and_unload()
        return module.state_dict()

    def classes(self, split: str) -> NDArray[np.int64]:
        return self._splits[split].labels

    def batch(
        self, split: str, indices: NDArray[np.int64], params: Params, device: torch.device
    ) -> tuple[Any, Tensor]:
        pairs = self._splits[split]
        steps = np.arange(pairs.lengths[indices].max())
        if getattr(self._config, "summary_type", None) == "last":
            # XLNet classifies from its last position, so its padding comes first.
            steps = steps - len(steps) + pairs.lengths[indices, None]
        real = (steps >= 0) & (steps < pairs.lengths[indices, None])  # (examples, tokens)
        positions = (pairs.starts[indices, None] + steps) * real
        inputs = {"attention_mask": real}
        for field, values in pairs.fields.items():
            padding = self._config.pad_token_id if field == "input_ids" else 0
            inputs[field] = np.where(real, values[positions], padding)
        tensors = {key: torch.from_numpy(a).to(device, torch.long) for key, a in inputs.items()}
        return tensors, torch.from_numpy(pairs.labels[indices]).to(device)

    def evaluation_order(self, split: str, indices: NDArray[np.int64]) -> NDArray[np.int64]:
        return np.argsort(self._splits[split].lengths[indices], kind="stable")

    def describe(self, params: Params, module: nn.Module) -> dict[str, Any]:
        initializers = {"encoder": f"pretrained, from {self.name}", "new layers": "the model's own"}
        return {**super().describe(params, module), "initializers": initializers}


@contextmanager
def _transformers() -> Iterator[Any]:
    """The library, without its progress bars and its warnings about the head that we train."""
    try:
        import transformers
    except ImportError as error:
        raise InputError("hf: models need the hf extra, or: pip install transformers") from error
    logging: Any = transformers.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield transformers
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def _load(name: str, classes: int) -> tuple[Any, Any, dict[str, NDArray[Any]]]:
    """The tokenizer, the model and its pretrained weights. The layer that gives the logits is
    never kept: its classes may be others than ours, or in another order."""
    with _transformers() as transformers, seeded():
        try:
            model, report = transformers.AutoModelForSequenceClassification.from_pretrained(
                name,
                num_labels=classes,
                ignore_mismatched_sizes=True,
                dtype=torch.float32,
                output_loading_info=True,
                trust_remote_code=False,
            )
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        except (OSError, ValueError) as error:
            reason = str(error).strip().splitlines()[0]
            raise InputError(f"model.name: cannot load hf:{name}: {reason}") from error
    if len(tokenizer) <= len(set(tokenizer.all_special_tokens)):
        raise InputError(f"model.name: hf:{name} has no tokenizer files")
    with _transformers() as transformers, torch.device("meta"):
        config = copy.deepcopy(model.config)
        config.num_labels = classes + 1
        wider = transformers.AutoModelForSequenceClassification.from_config(config).state_dict()
    weights = {
        key: tensor.numpy()
        for key, tensor in model.state_dict().items()
        if tensor.shape == wider[key].shape and key not in report["missing_keys"]
    }
    return tokenizer, model, weights


def _with_lora(module: Any, options: Mapping[str, Any]) -> nn.Module:
    try:
        import peft
    except ImportError as error:
        raise InputError("model.lora needs PEFT: pip install peft") from error
    try:
        config = peft.LoraConfig(**{"task_type": "SEQ_CLS", **options})
        adapted: nn.Module = peft.get_peft_model(module, config)
    except (TypeError, ValueError) as error:
        raise InputError(f"model.lora: {error}") from error
    return adapted


def _tokenise(pairs: "Pairs", tokenizer: Any, limit: int) -> Tokenised:
    chunks: dict[str, list[NDArray[np.int32]]] = {}
    counts: list[int] = []
    for start in range(0, len(pairs), TOKENISING_BATCH):
        part = slice(start, start + TOKENISING_BATCH)
        encoded = tokenizer(
            pairs.premises[part],
            pairs.hypotheses[part] if pairs.hypotheses[0] else None,
            truncation=True,
            max_length=limit,
            return_attention_mask=False,
        )
        counts += map(len, encoded["input_ids"])
        for field, rows in encoded.items():
            flat = np.fromiter(itertools.chain.from_iterable(rows), np.int32)
            chunks.setdefault(field, []).append(flat)
    lengths = np.array(counts, np.int64)
    fields = {field: np.concatenate(arrays) for field, arrays in chunks.items()}
    return Tokenised(fields, lengths, np.cumsum(lengths) - lengths, pairs.labels)
