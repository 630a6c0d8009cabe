"""Sets each finding beside that of Gajbhiye et al. (2018), for studies of their model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from dropscout.analysis.findings.data_sizes import training_examples
from dropscout.analysis.interval import Interval
from dropscout.analysis.results import Finding, Question
from dropscout.analysis.statistics import Means, gain, verdict_of
from dropscout.analysis.table import TrialTable
from dropscout.analysis.wording import listed, sites_name
from dropscout.spaces.configuration import Sites

_E, _R, _A, _I, _M = _SITES = (
    "embedding",
    "recurrent",
    "intra_attention",
    "inter_attention",
    "mlp",
)
_MODELS: dict[Sites, str] = {
    (_E,): "Model 2",
    (_R,): "Model 3",
    (_E, _R): "Model 4; Bowman et al. 2015",
    (_R, _A): "Model 5",
    (_I, _M): "Model 6; Liu et al. 2016",
    (_R, _I, _M): "Model 7",
    (_E, _I, _M): "Model 8; Bowman et al. 2016, Choi et al. 2017",
    (_E, _R, _I, _M): "Model 9; Model 13 at hidden size 100",
    (_R, _A, _I, _M): "Model 10",
    (_E, _A, _I, _M): "Model 11",
    _SITES: "Model 12; Ghaeini et al. 2018, Tay et al. 2017",
}
_MUCH_DATA = 100_000
"""Between the paper's two corpora, of 23,596 and 549,367 training pairs."""


@dataclass(frozen=True)
class _Comparison:
    agrees: bool | None
    here: str
    measured: bool = True
    """False if it goes by estimates that the noise could reverse."""


def studies_paper(table: TrialTable) -> bool:
    if table.study is not None:
        return bool(table.setting("model", "name") == "bilstm")
    return len(table.sites) > 1 and set(table.sites) <= set(_SITES)


def paper_name(active: Sites) -> str:
    """The paper's number for these sites and who used them before; empty if it has none."""
    return next((name for sites, name in _MODELS.items() if set(sites) == set(active)), "")


def beside_paper(finding: Finding, means: Means) -> Finding:
    if finding.status == "not_tested" or not studies_paper(means.trainings.table):
        return finding
    claim, compare = _CLAIMS[finding.question]
    found = compare(finding.evidence, means)
    stance = {True: "agrees", False: "differs", None: "does not settle that"}[found.agrees]
    if found.agrees is not None and not found.measured:
        stance = f"leans {'the same' if found.agrees else 'another'} way, within its noise"
    text = f"Gajbhiye et al. (2018) {claim}. This study {stance}: {found.here}."
    return replace(finding, paper=text, agrees_with_paper=found.agrees if found.measured else None)


def _positive(effect: Interval | None) -> bool:
    return effect is not None and effect.low > 0


def _useless(evidence: Mapping[str, Any], means: Means) -> bool:
    return bool(evidence["gain"]) and verdict_of(evidence["gain"], means.margin()) == "no_dropout"


def _single_site(evidence: Mapping[str, Any], means: Means) -> _Comparison:
    site, trainings, ahead = evidence["site"], means.trainings, _positive(evidence["lead"])
    if evidence["runner_up"] is None:
        return _Comparison(None, f"only {site} was trained alone")
    if _useless(evidence, means):
        return _Comparison(False, "even the leading site is no help")
    examples = training_examples(trainings.table, trainings.train_size[means.rows[0]])
    if examples is None and site in (_E, _R):
        return _Comparison(
            None,
            f"{site} leads, which agrees if it had {'much' if site == _E else 'little'} data, but "
            "its table has no train_size",
        )
    advised = [_E, _R] if examples is None else [_E if examples >= _MUCH_DATA else _R]
    if not any(means.design.placed([one]).any() for one in advised):
        return _Comparison(None, f"{' or '.join(advised)} was not trained alone")
    amount = f" with {examples:,} training examples" if examples else ""
    return _Comparison(site in advised, f"{site} leads{amount}", ahead)


def _multi_site(evidence: Mapping[str, Any], means: Means) -> _Comparison:
    design = means.design
    advised = design.placed([_E, _I, _M]) | design.placed([_R, _I, _M])
    if not advised.any():
        return _Comparison(None, "no such combination was trained")
    if _useless(evidence, means):
        return _Comparison(False, "even the leading combination is no help")
    here, leading = (
        f"{sites_name(evidence['dropout'])} leads",
        design.placed(evidence["dropout"]),
    )
    everywhere = evidence["everywhere_average"]
    if _positive(everywhere):
        return _Comparison(False, f"{here}, and dropout everywhere helps")
    if everywhere and everywhere.high < 0:
        here += ", and dropout everywhere hurts on average"
    if (leading & advised).any():
        return _Comparison(True, here, _positive(evidence["gain"]))
    return _Comparison(False, here, _positive(gain(means, leading, advised, len(_MODELS))))


def _rate_range(evidence: Mapping[str, Any], means: Means) -> _Comparison:
    if not evidence["several_sites"]:
        return _Comparison(None, "their advice is for several sites")
    best, worse = evidence["best_rate"], evidence["worse_rates"]
    here = f"{best:g} does best"
    agrees: bool | None = None
    if against := [f"{rate:g}" for rate in worse if 0.2 <= rate <= 0.4]:
        are = "are" if len(against) > 1 else "is"
        agrees, here = False, f"{here}, and {listed(against)} {are} measurably worse"
    elif 0.2 <= best <= 0.4 and 0.5 in worse:
        agrees, here = True, f"{here}, and 0.5 is measurably worse"
    falls = {
        name: fall
        for name, scores in evidence["scores"].items()
        if scores.keys() >= {"0.2", "0.5"}
        and (fall := means.trainings.sign * (scores["0.2"] - scores["0.5"])) > 0
    }
    if falls and 0.5 in worse:
        amount = means.trainings.units.amount
        steepest = sorted(falls, key=lambda name: -falls[name])[:2]
        losses = listed(f"{amount(falls[name])} for {_numbered(name)}" for name in steepest)
        here += f". From 0.2 to 0.5 the score falls most, by {losses}"
    return _Comparison(agrees, here)


def _numbered(name: str) -> str:
    model = paper_name(tuple(name.split(" + "))).partition(";")[0]
    return f"{name} ({model})" if model else name


def _model_size(evidence: Mapping[str, Any], means: Means) -> _Comparison:
    if evidence["best_size"] < evidence["largest_size"]:
        measured = _positive(evidence["shrinking"])
        return _Comparison(True, "a smaller model holds the best score", measured)
    return _Comparison(None, "the largest model tried holds the best score")


_CLAIMS: dict[Question, tuple[str, Callable[[Mapping[str, Any], Means], _Comparison]]] = {
    "single_site": ("advise embedding with much data and recurrent with little", _single_site),
    "multi_site": (
        "advise embedding or recurrent together with inter_attention and mlp, and not every site",
        _multi_site,
    ),
    "rate_range": ("advise 0.2 to 0.4, and not 0.5", _rate_range),
    "model_size": ("found that with little data the model must shrink as well", _model_size),
}
