"""A choice that a study decides on, by a candidate that has it against a control that does not."""

from collections.abc import Mapping
from dataclasses import dataclass

from dropscout.spaces.configuration import Configuration
from dropscout.spaces.values import Value, read_value


@dataclass(frozen=True)
class Factor:
    name: str
    control: Value = None
    """The value of the setting `name` that means doing without. Dropout's is no dropout."""

    @property
    def is_dropout(self) -> bool:
        return self.name == "dropout"

    def is_on(self, configuration: Configuration) -> bool:
        if self.is_dropout:
            return bool(configuration.dropout)
        return bool(configuration.params.get(self.name) != self.control)


DROPOUT = Factor("dropout")


def read_factors(ablation: Mapping[str, object]) -> tuple[Factor, ...]:
    """From an `[ablation]` table as it is written."""
    return tuple(Factor(key, read_value(key, control)) for key, control in ablation.items())
