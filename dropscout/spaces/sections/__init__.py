"""The tables of a study file, other than `[data]`."""

from dropscout.spaces.sections.base import Section
from dropscout.spaces.sections.dropout import DropoutSection
from dropscout.spaces.sections.model import HUGGING_FACE_PREFIX, MODEL_SOURCES, ModelSection
from dropscout.spaces.sections.resources import ResourcesSection
from dropscout.spaces.sections.search import DEFAULT_BUDGET, MOST_TRAININGS, SearchSection
from dropscout.spaces.sections.training import TrainingSection

__all__ = [
    "DEFAULT_BUDGET",
    "HUGGING_FACE_PREFIX",
    "MODEL_SOURCES",
    "MOST_TRAININGS",
    "DropoutSection",
    "ModelSection",
    "ResourcesSection",
    "SearchSection",
    "Section",
    "TrainingSection",
]
