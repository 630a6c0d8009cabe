"""How each tool names its columns."""

import re
from collections import Counter
from dataclasses import dataclass

from dropscout.spaces.columns import BOOKKEEPING, RATE_PREFIX, SITE_PREFIXES, is_own_column

FOLDS_NOTE = "Folds share their training data, so their mean counts as one training."


@dataclass(frozen=True)
class Layout:
    """All patterns are regular expressions for a whole column name."""

    name: str
    signature: tuple[str, ...]
    """Each of these matches some column."""
    prefix: str = ""
    """Marks the settings. Without one, they have to be told from logged values."""
    metadata: str | None = None
    """The tool's own columns, where no prefix sets them apart."""
    scores: str | None = None
    """What the tool itself ranks by."""
    maximize: bool | None = None
    """The direction of `scores`."""
    state: str = "state"
    trial: str | None = None
    adaptive: bool | None = None
    tracker: bool = False
    """Whether it records every option of a script, of which few were searched."""
    note: str | None = None

    def names(self, columns: list[str]) -> dict[str, str]:
        """What we call each column. A tool's column never passes for one of ours by accident."""
        if self is PLAIN:
            return {name: _in_our_case(name) for name in columns}
        short = {name: name.removeprefix(self.prefix) for name in columns}
        taken = Counter(short.values())
        names = {name: short[name] if taken[short[name]] == 1 else name for name in columns}
        ours = {self.state: "state", self.trial: "trial"}
        return {name: ours.get(name) or _apart_from_ours(names[name]) for name in columns}

    def may_be_setting(self, column: str) -> bool:
        return column.startswith(self.prefix) and not matches(self.metadata, column)


PLAIN = Layout("a plain table", ())
LAYOUTS = (
    # A stored study does not say which sampler made it, and most are adaptive.
    Layout(
        "Optuna's trials",
        ("number", "params_.+", "values?(_.+)?"),
        prefix="params_",
        scores="values?(_.+)?",
        trial="number",
        adaptive=True,
    ),
    Layout(
        "scikit-learn's cv_results_",
        ("param_.+", "mean_test_.+"),
        prefix="param_",
        scores="mean_test_.+",
        maximize=True,
        note=FOLDS_NOTE,
    ),
    Layout("Ray Tune's results", ("config/.+",), prefix="config/"),
    Layout(
        "MLflow's runs",
        (r"params\..+", r"metrics\..+"),
        prefix="params.",
        state="status",
        tracker=True,
    ),
    Layout(
        "MLflow's runs",
        ("Run ID", "Status"),
        metadata="Start Time|Duration|Run ID|Name|Source (Type|Name)|User",
        state="Status",
        tracker=True,
    ),
    Layout("W&B's runs", (r"config\..+", r"summary\..+"), prefix="config.", tracker=True),
    Layout(
        "W&B's runs",
        ("Name|_step", "Created|Sweep|_wandb|_runtime"),
        metadata="Name|Notes|User|Tags|Created|Runtime|Sweep|ID|Updated|End Time|Hostname|Commit"
        "|GitHub|GPU (Count|Type)|Description|Group|Job Type|name|id|_.+",
        state="State",
        tracker=True,
    ),
    PLAIN,
)
_PREFIX = re.compile(r"^(params?[_.]|config[/.]|metrics\.|summary\.|user_attrs_)")


def layout_of(columns: list[str]) -> Layout:
    return next(
        layout
        for layout in LAYOUTS
        if all(any(matches(mark, name) for name in columns) for mark in layout.signature)
    )


def matches(pattern: str | None, name: str) -> bool:
    return pattern is not None and bool(re.fullmatch(pattern, name))


def unprefixed(name: str) -> str:
    return _PREFIX.sub("", name)


def _in_our_case(name: str) -> str:
    """Our own columns in any letter case. A site keeps its case unless the prefix lost its own."""
    lower = name.lower()
    recased = lower.startswith(SITE_PREFIXES) and not name[0].islower()
    return lower if recased or lower in BOOKKEEPING else name


def _apart_from_ours(name: str) -> str:
    if name in ("seed", "state") or name.startswith(RATE_PREFIX) or not is_own_column(name):
        return name
    return name.replace(".", "_", 1) if "." in name else f"{name}_"
