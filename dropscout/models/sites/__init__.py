"""Dropout sites in anyone's PyTorch model: finding them, and installing a placement."""

from dropscout.models.sites.placement import Applied, apply
from dropscout.models.sites.survey import find_sites

__all__ = ["Applied", "apply", "find_sites"]
