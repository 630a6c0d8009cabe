"""Settings whose value 0 stands for a size."""

from dropscout.analysis.table import TrialTable
from dropscout.spaces.diin import DIIN

_WIDTH = "hidden_size"
_TAG_AND_MATCH_FEATURES = 48


def zero_means(table: TrialTable) -> dict[str, float]:
    """DIIN's `hidden_size = 0` keeps the full width of its features."""
    if table.study is not None:
        diin = table.setting("model", "name") == "diin"
    else:
        diin = len(table.sites) > 1 and set(table.sites) <= {site.name for site in DIIN.sites}
    if not diin or _WIDTH not in table.params:
        return {}
    words, characters = (_largest(table, key) for key in ("embedding_size", "char_filters"))
    return {_WIDTH: words + characters + _TAG_AND_MATCH_FEATURES}


def _largest(table: TrialTable, key: str) -> float:
    if key in table.params:
        return float(table.frame[key].max())
    fixed = table.setting("space", key)
    return float(fixed if isinstance(fixed, int) else DIIN.settings[key].default)
