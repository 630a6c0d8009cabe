"""The names of the guards, which stop a study whose advice would be wrong."""

from collections.abc import Collection, Mapping

from dropscout.errors import InputError

FIXED_SEED = "fixed_seed"
IDLE_SITE = "idle_site"
DROPOUT_IN_EVALUATION = "dropout_in_evaluation"
DROPOUT_OFF_IN_TRAINING = "dropout_off_in_training"
REDRAWN_MASKS = "redrawn_masks"
OVERLAP = "overlap"
REPEATED_STEPS = "repeated_steps"
TRAINING_SCORE = "training_score"
IDLE_SETTING = "idle_setting"
SHARED_WEIGHTS = "shared_weights"
SHARED_STATE = "shared_state"
NO_LEARNING = "no_learning"
MIXED_METRICS = "mixed_metrics"
DIRECTION = "direction"

GUARDS = (
    FIXED_SEED,
    IDLE_SITE,
    DROPOUT_IN_EVALUATION,
    DROPOUT_OFF_IN_TRAINING,
    REDRAWN_MASKS,
    OVERLAP,
    REPEATED_STEPS,
    TRAINING_SCORE,
    IDLE_SETTING,
    SHARED_WEIGHTS,
    SHARED_STATE,
    NO_LEARNING,
    MIXED_METRICS,
    DIRECTION,
)

Mistakes = Mapping[str, str]
"""By guard, what is wrong and what to change."""


def refuse(mistakes: Mistakes, allowed: Collection[str]) -> None:
    """Raises InputError for the first mistake whose guard is not in `allowed`."""
    for guard, message in mistakes.items():
        if guard not in allowed:
            raise InputError(f'{message} If this is meant, add "{guard}" to search.allow.')
