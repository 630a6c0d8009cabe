"""What our loop does alike for every model whose dropout is installed from outside."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from dropscout.data.summary import DataSummary
from dropscout.models.dropout import Masks
from dropscout.models.sites.placement import apply, own_dropout
from dropscout.models.sites.probe import call_model, seeded
from dropscout.models.sites.survey import Survey, survey
from dropscout.models.task import Model, Task
from dropscout.spaces.configuration import Configuration, Others, Params
from dropscout.spaces.recipe import RECIPE

EXAMPLE_BATCH = 5


class SitesTask(Task):
    can_replay = True
    # Its owner's loop scores none, and this costs about 2% of an epoch.
    train_score_share = 1 / 16
    summary: DataSummary
    listed: Sequence[str] = ()
    """The sites whose rate every placement sets, to 0 if it has none."""
    others: Others = "off"

    @abstractmethod
    def new_module(self, params: Params) -> nn.Module:
        """The model as its owner made it, with its own dropout."""

    @property
    def sizes(self) -> Mapping[str, int]:
        return {name: split.examples for name, split in self.summary.splits.items()}

    def keep_others(
        self, listed: Sequence[str], params: Params, others: Others = "keep"
    ) -> Mapping[str, float]:
        """Names the study's sites. Returns the rates elsewhere that every training keeps."""
        self.listed, self.others = listed, others
        with seeded():
            return own_dropout(self.new_module(params), listed, others=others).kept

    def build(self, configuration: Configuration, masks: Masks) -> Model:
        module = self.new_module(configuration.params)
        if any(map(nn.parameter.is_lazy, module.parameters())):
            # Until its first call a lazy layer has no shape, so L2 would pass it over.
            call_model(module.eval(), self.example(configuration.params))

        own = own_dropout(module, self.listed, configuration.kinds, self.others)
        rates = {**dict.fromkeys(self.listed, 0.0), **configuration.dropout}
        applied = apply(module, rates, configuration.kinds, others=self.others)
        return Model(module, set_rates=applied.set_rates, own_dropout=own)

    def forward(self, module: nn.Module, inputs: Any) -> Any:
        return call_model(module, inputs)

    def example(self, params: Params) -> Any:
        indices = np.arange(min(EXAMPLE_BATCH, self.sizes["train"]))
        return self.batch("train", indices, params, torch.device("cpu"))[0]

    def survey(
        self,
        settings: Sequence[Params],
        names: Sequence[str] | None = None,
        others: Others = "keep",
        kinds: Collection[str] = (),
    ) -> Survey:
        """The sites that the model has under every one of `settings`.

        Named sites are checked under each. Without `names`, all that are offered.
        """
        distinct = {repr([p for p in s.items() if p[0] not in RECIPE]): s for s in settings}
        with seeded():
            surveys = [
                survey(
                    self.new_module(params),
                    self.example(params),
                    names,
                    others=others,
                    kinds=kinds,
                )
                for params in distinct.values()
            ]
        return _in_common(surveys, names or (), others)


def _in_common(surveys: Sequence[Survey], names: Sequence[str], others: Others) -> Survey:
    versions = defaultdict(list)
    for site in (site for found in surveys for site in found.sites):
        # In a stack of another depth, one path may be another kind of layer.
        role = "" if site.name in names else site.description.partition(",")[0]
        versions[site.name, role].append(site)
    common = [sites for sites in versions.values() if len(sites) == len(surveys)]
    notices = list(dict.fromkeys(notice for found in surveys for notice in found.notices))
    if lost := [name for (name, _), sites in versions.items() if len(sites) < len(surveys)]:
        stay = "stay off" if others == "off" else "stay as the model has them"
        notices.append(
            f"Only some settings of [space] have the sites {', '.join(dict.fromkeys(lost))}, which "
            f"{stay}. A pattern in dropout.sites can cover a varying number of layers."
        )
    if any(len({site.rate for site in sites}) > 1 for sites in common):
        notices.append(
            "A key of [space] sets the model's own dropout, which every placement replaces. "
            "Rates belong in dropout.rates."
        )
    mistakes = {guard: text for found in surveys for guard, text in found.mistakes.items()}
    return Survey(tuple(sites[0] for sites in common), tuple(notices), mistakes)
