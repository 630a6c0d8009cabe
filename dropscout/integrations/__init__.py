"""Training code as people have it: any program, a Lightning script, a Hugging Face Trainer."""

from importlib import import_module
from types import ModuleType


def __getattr__(name: str) -> ModuleType:
    """Each framework is optional, and is imported on first use."""
    if name not in ("lightning", "transformers"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(f"{__name__}.{name}")
