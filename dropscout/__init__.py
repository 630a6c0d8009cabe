"""Find where dropout belongs in a model, at what rate, and how sure that is."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dropscout.api import dashboard, init, plan, report, rerun, run, status
    from dropscout.dashboards.formats import Report
    from dropscout.errors import InputError, StudyError
    from dropscout.models.sites import apply, find_sites
    from dropscout.spaces.study import Study
    from dropscout.training.trial import Trial

__all__ = [
    "InputError",
    "Report",
    "Study",
    "StudyError",
    "Trial",
    "apply",
    "dashboard",
    "find_sites",
    "init",
    "plan",
    "report",
    "rerun",
    "run",
    "status",
]

# Loaded on first use: `import dropscout` must not cost the seconds that torch and Ray take.
_MODULES = {
    "InputError": "errors",
    "Report": "dashboards.formats",
    "Study": "spaces.study",
    "StudyError": "errors",
    "Trial": "training.trial",
    "apply": "models.sites",
    "find_sites": "models.sites",
}


def __getattr__(name: str) -> Any:
    if name == "integrations":
        return import_module("dropscout.integrations")
    if name not in __all__:
        raise AttributeError(f"module 'dropscout' has no attribute {name!r}")
    return getattr(import_module(f"dropscout.{_MODULES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return __all__
