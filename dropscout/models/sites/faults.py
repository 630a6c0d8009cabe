"""Ways in which a model's dropout does not act as a study means it to, found by experiment."""

from collections.abc import Callable, Mapping, Sequence

from dropscout.models.sites.probe import Probe
from dropscout.spaces.configuration import Others
from dropscout.spaces.guards import (
    DROPOUT_IN_EVALUATION,
    DROPOUT_OFF_IN_TRAINING,
    REDRAWN_MASKS,
    Mistakes,
)

TRIAL_RATE = 0.5


def find_faults(probe: Probe, sites: Sequence[str], others: Others) -> Mistakes:
    """With every site switched on, since a rate of 0 hides each of these."""
    off = dict.fromkeys(sites, 0.0)
    on = dict.fromkeys(sites, TRIAL_RATE)

    def at_fault(fails: Callable[[Mapping[str, float]], bool]) -> list[str]:
        return [site for site in sites if fails(off | {site: TRIAL_RATE})] if fails(on) else []

    faults = {}
    if lost := at_fault(probe.loses_rates):
        faults[DROPOUT_OFF_IN_TRAINING] = (
            f"Evaluation resets the rate at {listed(lost)}, so its dropout ends at the first "
            "validation. Leave the rate alone, and pass training=self.training to F.dropout."
        )
    quiet = probe.state_after_evaluation(off)
    places = at_fault(lambda rates: probe.state_after_evaluation(rates) != quiet)
    if not places and probe.drops_in_evaluation(off, others):
        places = probe.random_modules(off, others, training=False)
    if places:
        faults[DROPOUT_IN_EVALUATION] = (
            f"Dropout stays on in evaluation, in {listed(places)}, which lowers the model's "
            "scores. Pass training=self.training to F.dropout, and dropout_p=0 to attention "
            "unless self.training."
        )
    if redrawn := at_fault(lambda rates: probe.draws_in_backward(rates, others)):
        where = "the model" if len(redrawn) == len(sites) > 1 else listed(redrawn)
        faults[REDRAWN_MASKS] = (
            f"Dropout in {where} gives wrong gradients: checkpointing draws new masks for the "
            "backward pass. Remove preserve_rng_state=False."
        )
    return faults


def listed(places: Sequence[str]) -> str:
    more = f" and {len(places) - 3} more" if len(places) > 3 else ""
    return ", ".join(places[:3]) + more
