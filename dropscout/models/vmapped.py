"""Running several trainings of a user's model as one computation, by `vmap` over their weights.

One template of the model runs for all of them. Each of its sites holds a marker in place of a
rate, and where torch's dropout is called with that marker, each network's own rate is used.
"""

import warnings
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode

from dropscout.models.dropout import Masks
from dropscout.models.goal import Goal
from dropscout.models.outputs import predictions
from dropscout.models.python_state import Attributes, host_generators
from dropscout.models.sites.probe import call_model, map_tensors
from dropscout.models.sites.trace import tensors_in

Mask = Callable[[float, Sequence[int]], Tensor | None]
"""From the rate in a call of dropout and a shape to the mask; None if nothing is dropped."""

TOLERANCE = 1e-3
_MAP_AXES: Mapping[Any, int] = {F.dropout1d: 1, F.dropout2d: 2, F.dropout3d: 3}
_REDISPATCH = getattr(torch.overrides, "redispatch_function", None)
"""An older torch lacks it, and trains a model with `nn.MultiheadAttention` alone."""


def markers_for(sites: Sequence[str]) -> dict[str, float]:
    """Rates that nobody would write, and that a product with 1 leaves as they are."""
    return {site: 0.25 + (index + 1) / 2**20 for index, site in enumerate(sites)}


class Vmapped:
    def __init__(
        self,
        template: nn.Module,
        markers: Mapping[str, float],
        masks: Mapping[nn.Module, Masks],
        device: torch.device,
    ) -> None:
        self._template, self._masks, self._device = template, masks, device
        self._sites = {marker: site for site, marker in markers.items()}
        self._generator = torch.Generator(device)
        self._table: tuple[object, tuple[Tensor, ...]] = None, ()

    def __call__(
        self, weights: Mapping[str, Tensor], modules: Sequence[nn.Module], inputs: Sequence[Any]
    ) -> Any:
        pack = [self._masks[module] for module in modules]
        seeds = list(dict.fromkeys(masks.seed for masks in pack))
        draws: Counter[str] = Counter()

        def uniform(site: str, shape: Sequence[int]) -> Tensor:
            """[seeds, *shape], from the seed, the step and the site, whatever the pack."""
            draws[site] += 1
            place = pack[0].step, zlib.crc32(site.encode()), draws[site]
            numbers = torch.empty(len(seeds), *shape, device=self._device)
            for seed, row in zip(seeds, numbers, strict=True):
                row.uniform_(generator=self._generator.manual_seed(hash((seed, *place)) % 2**63))
            return numbers

        rates = [masks.rates for masks in pack]
        rows = [seeds.index(masks.seed) for masks in pack]
        return self.run(weights, inputs, rates, rows, uniform, training=modules[0].training)

    def run(
        self,
        weights: Mapping[str, Tensor],
        inputs: Sequence[Any],
        rates: Sequence[Mapping[str, float]],
        rows: Sequence[int],
        uniform: Callable[[str, Sequence[int]], Tensor],
        *,
        training: bool,
    ) -> Any:
        """`rows` are each network's among the numbers that `uniform` gives."""
        if self._template.training != training:
            self._template.train(training)
        by_site = {site: [each.get(site, 0.0) for each in rates] for site in self._sites.values()}
        if self._table[0] != (by_site, rows):
            columns = (torch.tensor(c, device=self._device) for c in (rows, *by_site.values()))
            self._table = (by_site, rows), tuple(columns)

        def one(own: dict[str, Tensor], batch: Any, row: Tensor, *own_rates: Tensor) -> Any:
            rate_of = dict(zip(by_site, own_rates, strict=True))

            def mask(marker: float, shape: Sequence[int]) -> Tensor | None:
                site = self._sites.get(marker)
                if site and not any(by_site[site]):
                    return None
                numbers = uniform(site or f"the model's own {marker}", shape)
                numbers = numbers[row] if len(numbers) > 1 else numbers[0]
                return _mask(numbers, rate_of[site] if site else marker)

            return _forward(self._template, own, batch, mask)

        shared = all(batch is inputs[0] for batch in inputs)
        axes = 0, None if shared else 0, *[0] * len(self._table[1])
        batches = inputs[0] if shared else _stacked(inputs)
        with _batching():
            return torch.vmap(one, axes, randomness="same")(dict(weights), batches, *self._table[1])


def agrees(
    template: nn.Module,
    markers: Mapping[str, float],
    masks: Mapping[nn.Module, Masks],
    goal: Goal,
    example: tuple[Any, Tensor],
) -> bool:
    """Whether the template gives each model's own loss, gradients, buffers and evaluation.

    It must also leave the global generators alone: any other noise than dropout would be the same
    for every seed. Nor may it keep a state in Python, which all would share. All of this runs on
    the CPU, on copies of the weights.
    """
    cpu, modules = torch.device("cpu"), list(masks)
    configurations = [each.configuration for each in masks.values()]
    inputs, labels = example
    generators, attributes = host_generators(), Attributes(template.modules())

    def uniform(site: str, shape: Sequence[int]) -> Tensor:
        return torch.rand(1, *shape, generator=torch.Generator().manual_seed(0))

    def results(weights: dict[str, Tensor], run: Callable[[bool], Any], loss: Any) -> list[Tensor]:
        losses = loss(run(True))
        trained = [weight for weight in weights.values() if weight.requires_grad]
        gradients = torch.autograd.grad(losses.sum(), trained, materialize_grads=True)
        with torch.no_grad():
            evaluated = predictions(run(False))
        gradient = torch.cat([g.reshape(*losses.shape, -1) for g in gradients], -1)
        return [losses, gradient, evaluated, *(w for w in weights.values() if not w.requires_grad)]

    def alone(module: nn.Module, weights: dict[str, Tensor], training: bool) -> Any:
        def mask(rate: float, shape: Sequence[int]) -> Tensor:
            return _mask(uniform("", shape)[0], rate)

        with _batching():
            return _forward(module.train(training), weights, map_tensors(inputs, torch.clone), mask)

    # A user's model may raise anything where it cannot be batched.
    try:
        each = [_copies(module) for module in modules]
        stacked = {
            name: torch.stack([own[name].detach() for own in each]).requires_grad_(w.requires_grad)
            for name, w in each[0].items()
        }
        count, vmapped = len(modules), Vmapped(template, markers, masks, cpu)
        rates, params = [c.dropout for c in configurations], configurations[0].params
        run = partial(vmapped.run, stacked, [inputs] * count, rates, [0] * count, uniform)
        loss = partial(goal.stacked_losses, labels=torch.stack([labels] * count), params=params)
        together = results(stacked, lambda training: run(training=training), loss)
        if host_generators() != generators or attributes.changed():
            return False
        for row, (module, own, c) in enumerate(zip(modules, each, configurations, strict=True)):
            loss = partial(goal.loss, labels=labels, params=c.params)
            expected = results(own, partial(alone, module, own), loss)
            if not all(_close(t[row], e) for t, e in zip(together, expected, strict=True)):
                return False
    except Exception:
        return False
    return True


class _Dropping(TorchFunctionMode):
    """Replaces the masks of torch's dropout, also inside attention."""

    def __init__(self, mask: Mask) -> None:
        super().__init__()
        self._mask = mask

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if func is F.dropout or func in _MAP_AXES:
            return self._drop(_MAP_AXES.get(func, 0), *args, **kwargs)
        if func is F.scaled_dot_product_attention:
            return self._attend(*args, **kwargs)
        if func is F.multi_head_attention_forward and _REDISPATCH:
            with self:
                return _REDISPATCH(func, types, args, kwargs)
        return func(*args, **kwargs)

    def _drop(
        self, map_axes: int, values: Tensor, p: float, training: bool, inplace: bool = False
    ) -> Tensor:
        shared = min(map_axes, max(0, values.ndim - 2))
        shape = *values.shape[: values.ndim - shared], *[1] * shared
        if not (training and p) or (mask := self._mask(p, shape)) is None:
            return values
        return values.mul_(mask) if inplace else values * mask.to(values.dtype)

    def _attend(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        attn_mask: Tensor | None = None,
        dropout_p: float = 0.0,
        *args: Any,
        **kwargs: Any,
    ) -> Tensor:
        attend = partial(F.scaled_dot_product_attention, query, key)
        if not dropout_p:
            return attend(value, attn_mask, 0.0, *args, **kwargs)
        # Attending to the identity gives the attention weights themselves.
        identity = torch.eye(key.shape[-2], dtype=value.dtype, device=value.device)
        weights = attend(identity, attn_mask, 0.0, *args, **kwargs)
        return self._drop(0, weights, dropout_p, training=True) @ value


def _forward(module: nn.Module, weights: dict[str, Tensor], inputs: Any, mask: Mask) -> Any:
    args, kwargs = call_model(lambda *args, **kwargs: (args, kwargs), inputs)  # type: ignore[arg-type]
    with _Dropping(mask):
        return functional_call(module, weights, args, kwargs)


def _mask(uniform: Tensor, rate: Tensor | float) -> Tensor:
    return (uniform >= rate) / (1 - rate)


@contextmanager
def _batching() -> Iterator[None]:
    """Fused attention cannot be batched. Where `vmap` has to loop, timing judges the cost."""
    with sdpa_kernel(SDPBackend.MATH), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "There is a performance drop")
        yield


def _stacked(batches: Sequence[Any]) -> Any:
    columns = zip(*map(tensors_in, batches), strict=True)
    return map_tensors(batches[0], lambda _: torch.stack(next(columns)))


def _copies(module: nn.Module) -> dict[str, Tensor]:
    return {
        name: tensor.detach().to("cpu", copy=True).requires_grad_(tensor.requires_grad)
        for name, tensor in (*module.named_parameters(), *module.named_buffers())
    }


def _close(found: Tensor, expected: Tensor) -> bool:
    if found.shape != expected.shape or torch.equal(found, expected):
        return found.shape == expected.shape
    found, expected = found.detach().double(), expected.detach().double()
    return bool((found - expected).norm() <= TOLERANCE * expected.norm())
