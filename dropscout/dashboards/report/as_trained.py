"""The recommended dropout just as it was trained, with what the study left alone."""

from collections.abc import Mapping

from dropscout.analysis.results import Analysis
from dropscout.analysis.table import TrialTable
from dropscout.spaces.configuration import STANDARD
from dropscout.spaces.depth import block_rates, split_depth
from dropscout.spaces.own_dropout import OWN_DROPOUT, OwnDropout, kept_notice
from dropscout.spaces.placements import named_sites
from dropscout.spaces.sections import DropoutSection

LONGEST_LINE = 100


def others(table: TrialTable) -> str:
    """A record without the key is of a study that switched them off."""
    return str(table.setting("dropout", "others") or "off")


def listed_sites(analysis: Analysis) -> list[str]:
    """The table may also have columns for sites that the study listed in an earlier run."""
    table = analysis.table
    given = {key: table.setting("dropout", key) for key in ("sites", "placements")}
    named = named_sites(DropoutSection(**given)) or table.sites
    return list(dict.fromkeys([*named, *analysis.recommendation.configuration.dropout]))


def apply_call(analysis: Analysis) -> str:
    """The line to paste. A rate that changes with depth is spelt out for each block."""
    chosen, found = analysis.recommendation.configuration, _as_found(analysis)
    keeps = others(analysis.table) == "keep"
    # Stochastic depth is switched off only by name.
    rates = dict.fromkeys(listed_sites(analysis) if keeps else found.replaced, 0.0)
    kinds: dict[str, str] = {}
    for site, rate in chosen.dropout.items():
        kind, places = chosen.kind(site), {site: rate}
        if site in found.blocks:
            kind, depth = split_depth(kind)
            places = block_rates(found.blocks[site], rate, depth)
            rates.pop(site, None)
        rates |= places
        kinds |= {place: kind for place in places if kind != STANDARD and places[place]}
    arguments: dict[str, Mapping[str, object]] = {"": rates, **({"kinds=": kinds} if kinds else {})}
    written = [f"{key}{value!r}" for key, value in arguments.items()] + ['others="keep"'] * keeps
    if len(line := f"dropscout.apply(model, {', '.join(written)})") <= LONGEST_LINE:
        return line
    written[: len(arguments)] = [key + _listed(value) for key, value in arguments.items()]
    return "dropscout.apply(\n" + "".join(f"    {part},\n" for part in ("model", *written)) + ")"


def kept_by_objective(analysis: Analysis) -> str | None:
    """Only its trainings see an objective's model. For other models, a notice has said this."""
    if not analysis.table.setting("model", "objective"):
        return None
    kept = _as_found(analysis).kept
    return kept_notice(kept) if kept else None


def _as_found(analysis: Analysis) -> OwnDropout:
    """By a training of the recommended configuration, since settings may change the model."""
    chosen = analysis.recommendation.configuration
    trainings = (analysis.table.record or {}).get("trainings", ())
    nearest = max(
        (training for training in trainings if OWN_DROPOUT in training["as_run"]),
        key=lambda training: (
            all(training["params"].get(key) == value for key, value in chosen.params.items()),
            training["kinds"] == chosen.kinds,
        ),
        default=None,
    )
    return OwnDropout(**nearest["as_run"][OWN_DROPOUT]) if nearest else OwnDropout()


def _listed(table: Mapping[str, object]) -> str:
    items = "".join(f"        {key!r}: {value!r},\n" for key, value in table.items())
    return f"{{\n{items}    }}"
