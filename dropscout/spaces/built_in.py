"""The built-in models, by their `model.name`. A new one is its task, its spec and an entry here."""

from dropscout.spaces.bilstm import BILSTM
from dropscout.spaces.catalogue import ModelSpec
from dropscout.spaces.diin import DIIN

BUILT_IN: dict[str, ModelSpec] = {"bilstm": BILSTM, "diin": DIIN}
