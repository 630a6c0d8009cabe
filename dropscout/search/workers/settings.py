"""The process-wide settings that change what a training computes."""

import os
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import Any

# A fork shares the data in Ray's object store, but is safe only on Linux.
START_METHOD = "fork" if sys.platform == "linux" else "spawn"


@dataclass(frozen=True)
class Setting:
    """Both functions take the module that the setting belongs to."""

    read: Callable[[Any], Any]
    write: Callable[[Any, Any], object]


def _functions(getter: str, setter: str) -> Setting:
    return Setting(lambda m: attrgetter(getter)(m)(), lambda m, value: attrgetter(setter)(m)(value))


def _attribute(path: str) -> Setting:
    owner, _, name = path.rpartition(".")
    return Setting(attrgetter(path), lambda m, value: setattr(attrgetter(owner)(m), name, value))


_TORCH_FUNCTIONS = {
    "get_default_dtype": "set_default_dtype",
    "get_float32_matmul_precision": "set_float32_matmul_precision",
    "get_num_threads": "set_num_threads",
    "is_grad_enabled": "set_grad_enabled",
    "is_anomaly_enabled": "set_anomaly_enabled",
    "multiprocessing.get_sharing_strategy": "multiprocessing.set_sharing_strategy",
    "backends.mha.get_fastpath_enabled": "backends.mha.set_fastpath_enabled",
    **{
        f"backends.cuda.{kernel}_sdp_enabled": f"backends.cuda.enable_{kernel}_sdp"
        for kernel in ("flash", "mem_efficient", "math", "cudnn")
    },
}
_TORCH_BACKENDS = (
    "cudnn.enabled",
    "cudnn.benchmark",
    "cudnn.deterministic",
    "cudnn.allow_tf32",
    "cuda.matmul.allow_fp16_reduced_precision_reduction",
    "cuda.matmul.allow_bf16_reduced_precision_reduction",
    "mkldnn.enabled",
    "mkldnn.deterministic",
    # These come last, since the older precision settings overwrite them.
    "fp32_precision",
    "cudnn.fp32_precision",
    "cudnn.conv.fp32_precision",
    "cudnn.rnn.fp32_precision",
    "cuda.matmul.fp32_precision",
    "mkldnn.matmul.fp32_precision",
)

SETTINGS: Mapping[tuple[str, str], Setting] = {
    ("sys", "recursion limit"): _functions("getrecursionlimit", "setrecursionlimit"),
    # Trainings fork where they can. Python's own default there would run the script again.
    ("multiprocessing", "spawns"): Setting(
        lambda module: module.get_start_method(allow_none=True) == "spawn",
        lambda module, spawns: module.set_start_method("spawn" if spawns else START_METHOD, True),
    ),
    ("numpy", "errors"): Setting(lambda numpy: numpy.geterr(), lambda numpy, v: numpy.seterr(**v)),
    **{("torch", get): _functions(get, set_) for get, set_ in _TORCH_FUNCTIONS.items()},
    **{("torch", path): _attribute(f"backends.{path}") for path in _TORCH_BACKENDS},
    ("torch", "deterministic"): Setting(
        lambda torch: (
            torch.are_deterministic_algorithms_enabled(),
            torch.is_deterministic_algorithms_warn_only_enabled(),
        ),
        lambda torch, value: torch.use_deterministic_algorithms(value[0], warn_only=value[1]),
    ),
    # Without its index, since Ray gives each worker a GPU of its own.
    ("torch", "default device"): Setting(
        lambda torch: torch.get_default_device().type,
        lambda torch, kind: torch.set_default_device(None if kind == "cpu" else kind),
    ),
}
THREADS = ("torch", "get_num_threads")

Values = Mapping[tuple[str, str], Any]


def read_settings() -> Values:
    """Those of the libraries that are imported."""
    return {key: value for key in SETTINGS if (value := _read(key)) is not None}


def write_settings(values: Values) -> None:
    for key, value in values.items():
        if key[0] in sys.modules and _read(key) != value:
            # Another node's torch may lack the setting.
            with suppress(AttributeError):
                SETTINGS[key].write(sys.modules[key[0]], value)


def write_variables(variables: Mapping[str, str | None]) -> None:
    """None removes an environment variable."""
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def variables_changed(before: Mapping[str, str], now: Mapping[str, str]) -> dict[str, str | None]:
    return {name: now.get(name) for name in {*before, *now} if now.get(name) != before.get(name)}


@dataclass(frozen=True)
class ProcessState:
    """What a training may change, and the next one must find as it was."""

    settings: Values
    variables: Mapping[str, str]
    directory: Path

    @classmethod
    def now(cls) -> ProcessState:
        return cls(read_settings(), dict(os.environ), Path.cwd())

    def restore(self) -> None:
        os.chdir(self.directory)
        write_variables(variables_changed(os.environ, self.variables))
        write_settings(self.settings)


def _read(key: tuple[str, str]) -> Any:
    # torch refuses to read an older precision setting once a newer one contradicts it.
    with suppress(KeyError, AttributeError, RuntimeError):
        return SETTINGS[key].read(sys.modules[key[0]])
    return None
