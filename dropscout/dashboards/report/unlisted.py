"""What a study did with the dropout that it did not list, for repeating its trainings exactly."""

from dropscout.analysis.results import Analysis
from dropscout.analysis.table import TrialTable
from dropscout.spaces.own_dropout import OWN_DROPOUT, kept_notice
from dropscout.spaces.placements import named_sites
from dropscout.spaces.sections import DropoutSection


def others(table: TrialTable) -> str:
    """A record without the key is of a study that switched them off."""
    return str(table.setting("dropout", "others") or "off")


def listed_sites(analysis: Analysis) -> list[str]:
    """The table may also have columns for sites that the study listed in an earlier run."""
    table = analysis.table
    given = {key: table.setting("dropout", key) for key in ("sites", "placements")}
    named = named_sites(DropoutSection(**given)) or table.sites
    return list(dict.fromkeys([*named, *analysis.recommendation.configuration.dropout]))


def kept_by_objective(analysis: Analysis) -> str | None:
    """Only its trainings see an objective's model. For other models, a notice has said this."""
    table, chosen = analysis.table, analysis.recommendation.configuration
    if not table.setting("model", "objective"):
        return None
    trainings = [t for t in (table.record or {}).get("trainings", ()) if OWN_DROPOUT in t["as_run"]]
    alike = [t for t in trainings if t["params"] == chosen.params] or trainings
    kept = alike[0]["as_run"][OWN_DROPOUT]["kept"] if alike else None
    return kept_notice(kept) if kept else None
