"""Experiments on a private copy of a model: what changes its output, and what is left to chance."""

import copy
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from dropscout.errors import InputError
from dropscout.models.sites.draws import calls_dropout, generator_state
from dropscout.models.sites.lightning import detach_from_trainer
from dropscout.models.sites.placement import install, remove_placement
from dropscout.models.sites.slots import slots_of
from dropscout.models.sites.trace import Trace, tensors_in
from dropscout.spaces.configuration import Others, Placement


def call_model(model: nn.Module, inputs: object) -> Any:
    """A mapping is keyword arguments, a tuple or list positional ones, anything else is one."""
    if isinstance(inputs, Mapping):
        return model(**inputs)
    if isinstance(inputs, tuple | list) and not isinstance(inputs, PackedSequence):
        return model(*inputs)
    return model(inputs)


def run_example(forward: Callable[[], Any]) -> Any:
    try:
        return forward()
    except (RuntimeError, TypeError, ValueError, IndexError) as error:
        reason = f"{type(error).__name__}: {error}".splitlines()[0]
        raise InputError(f"the model cannot run on the example batch: {reason}") from error


def map_tensors(inputs: Any, change: Callable[[Tensor], Tensor]) -> Any:
    if isinstance(inputs, Tensor):
        return change(inputs)
    if isinstance(inputs, Mapping):
        return {key: map_tensors(value, change) for key, value in inputs.items()}
    if isinstance(inputs, tuple | list):
        return [map_tensors(value, change) for value in inputs]
    return inputs


@contextmanager
def seeded(accelerators: Sequence[torch.device] = ()) -> Iterator[None]:
    """Users' code draws the same numbers each time, and the caller's generators do not move."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    kind = accelerators[0].type if accelerators else "cuda"
    try:
        with torch.random.fork_rng(accelerators, device_type=kind):
            random.seed(0)
            np.random.seed(0)
            torch.default_generator.manual_seed(0)
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


class Probe:
    def __init__(self, model: nn.Module, example: object) -> None:
        self.model = _copy(model)
        self.example = example
        remove_placement(self.model)
        for module in self.model.modules():
            if getattr(module, "track_running_stats", False):
                _use_running_statistics(module)
        slots = slots_of(self.model).values()
        self._rates = [slot for slot in slots if slot.attribute]
        self._drop_paths = [slot for slot in slots if slot.drops_paths]
        self._call: Callable[[nn.Module, Any], Any] = call_model
        devices = {
            tensor.device for tensor in self.model.state_dict().values() if torch.is_tensor(tensor)
        }
        self._accelerators = [device for device in devices if device.type != "cpu"]
        # The first call also makes the weights of lazy modules.
        output = run_example(self._first_output)
        if not output:
            raise InputError("the model returns no tensor for the example batch")
        # Weights that start at zero, as an adapter's do, would hide every site before them.
        with seeded(self._accelerators), torch.no_grad():
            for parameter in self.model.parameters():
                if parameter.is_floating_point() and not parameter.any():
                    parameter.uniform_(0.0, 0.1)
        self.without_dropout = self.output({}, training=True)
        if any(tensor.isnan().any() for tensor in self.without_dropout):
            raise InputError("the model gives NaN for the example batch: pass a batch of real data")

    def output(
        self, dropout: Mapping[str, float], others: Others = "off", *, training: bool
    ) -> list[Tensor]:
        with self._running(dropout, others, training):
            return list(tensors_in(self._forward()))

    def is_as_it_came(self, placement: Placement, others: Others) -> bool:
        """Whether it gives the model's own dropout, but for the rounding of rates by depth."""
        with self._running(placement.dropout, others, training=True, kinds=placement.kinds):
            ours = list(tensors_in(self._forward()))
        pairs = zip(ours, self.output({}, "keep", training=True), strict=True)
        return all(torch.allclose(a, b, rtol=1e-2, atol=1e-3) for a, b in pairs)

    def trace(self) -> Trace:
        with self._running({}, "off", training=True):
            return Trace(
                self.model, self._forward, [s.module for s in self._drop_paths if s.is_module]
            )

    def is_live(self, site: str) -> bool:
        return not same(self.output({site: 0.5}, training=True), self.without_dropout)

    def drops_the_output(self, site: str) -> bool:
        pairs = zip(self.output({site: 0.5}, training=True), self.without_dropout, strict=True)
        return all(((after == 0) | (after == 2 * before)).all() for after, before in pairs)

    def state_after_evaluation(self, dropout: Mapping[str, float]) -> bytes:
        with self._running(dropout, "off", training=False):
            self._forward()
            return generator_state(self._accelerators)

    def drops_in_evaluation(self, dropout: Mapping[str, float], others: Others) -> bool:
        with self._running(dropout, others, training=False):
            return calls_dropout(self._forward)

    def loses_rates(self, dropout: Mapping[str, float]) -> bool:
        """Whether a rate is gone when training goes on after an evaluation."""
        with self._running(dropout, "off", training=True):
            active = [slot for slot in self._rates if slot.rate]
            for training in (False, True):
                self.model.train(training)
                self._forward()
            return not all(slot.rate for slot in active)

    def draws_in_backward(self, dropout: Mapping[str, float], others: Others) -> bool:
        with (
            self._running(dropout, others, training=True),
            torch.enable_grad(),
            ExitStack() as hooks,
        ):
            for weight in self.model.parameters():
                if weight.requires_grad and not nn.parameter.is_lazy(weight):
                    # A large model may not fit beside its gradients.
                    hooks.enter_context(
                        weight.register_post_accumulate_grad_hook(_discard_gradient)  # type: ignore[no-untyped-call]
                    )
            # A model that cannot be differentiated like this shows no fault.
            try:
                sums = [t.sum() for t in tensors_in(self._forward()) if t.requires_grad]
                before = generator_state(self._accelerators)
                torch.autograd.backward(sums)
            except RuntimeError:
                return False
            return generator_state(self._accelerators) != before

    def random_modules(
        self, dropout: Mapping[str, float], others: Others, *, training: bool
    ) -> list[str]:
        """The innermost modules that draw random numbers, if the output depends on chance."""
        paths = {module: path for path, module in self.model.named_modules()}
        stack: list[nn.Module] = []
        drawing: dict[nn.Module, None] = {}
        states: list[bytes] = []

        def note_draws() -> None:
            states.append(generator_state(self._accelerators))
            if len(states) > 1 and states.pop(0) != states[-1] and stack:
                drawing[stack[-1]] = None

        def enter(module: nn.Module, *_: object) -> None:
            note_draws()
            stack.append(module)

        def leave(*_: object) -> None:
            note_draws()
            stack.pop()

        with self._running(dropout, others, training):
            if same(*(list(tensors_in(self._forward())) for _ in range(2))):
                return []
            eager = [module for module in paths if not isinstance(module, torch.jit.ScriptModule)]
            hooks = [module.register_forward_pre_hook(enter) for module in eager]
            hooks += [module.register_forward_hook(leave) for module in eager]
            self._forward()
        for hook in hooks:
            hook.remove()
        return [paths[module] or type(module).__name__ for module in drawing]

    def _first_output(self) -> list[Tensor]:
        """A LightningModule may have no `forward`, or one that does not take a whole batch."""
        try:
            return self.output({}, "keep", training=True)
        except (NotImplementedError, TypeError):
            if not hasattr(self.model, "training_step"):
                raise
        self._call = detach_from_trainer(self.model)
        return self.output({}, "keep", training=True)

    def _forward(self) -> Any:
        # A model may work in place on its input.
        return self._call(self.model, copy.deepcopy(self.example, _detached(self.example)))

    @contextmanager
    def _running(
        self,
        dropout: Mapping[str, float],
        others: Others,
        training: bool,
        kinds: Mapping[str, str] | None = None,
    ) -> Iterator[None]:
        # A model may change its own rates as it runs.
        rates = [(slot, slot.rate) for slot in self._rates]
        self.model.train(training)
        buffers = [(b, b.clone()) for b in self.model.buffers() if not nn.parameter.is_lazy(b)]
        # Unlike a study, an experiment needs stochastic depth off as well.
        for slot in self._drop_paths if others == "off" else ():
            slot.set_rate(0.0)
        applied = install(self.model, dropout, kinds or {}, others)
        with seeded(self._accelerators), torch.no_grad():
            yield
            for buffer, before in buffers:
                buffer.data = before
        applied.discard()
        for slot, rate in rates:
            slot.set_rate(rate)


def _discard_gradient(weight: Tensor) -> None:
    weight.grad = None


def same(first: list[Tensor], second: list[Tensor]) -> bool:
    return len(first) == len(second) and all(map(torch.equal, first, second))


def _use_running_statistics(norm: nn.Module) -> None:
    """Batch statistics would need several examples. The hooks still see the true mode."""
    forward = norm.forward

    def forward_in_evaluation(*args: Any, **kwargs: Any) -> Any:
        training, norm.training = norm.training, False
        output = forward(*args, **kwargs)
        norm.training = training
        return output

    norm.forward = forward_in_evaluation


def _copy(model: nn.Module) -> nn.Module:
    attributes = [v for module in model.modules() for v in vars(module).values()]
    computed = [tensor for tensor in tensors_in(attributes) if not tensor.is_leaf]
    try:
        return copy.deepcopy(model, _detached(computed))
    except TypeError as error:
        raise InputError(
            f"sites are found on a copy of the model, which failed: {error}"
        ) from error


def _detached(structure: object) -> dict[int, Any]:
    """A memo for `deepcopy`, which refuses tensors that have a history."""
    return {id(tensor): tensor.detach().clone() for tensor in tensors_in(structure)}
