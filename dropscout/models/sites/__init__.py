"""Dropout sites in anyone's PyTorch model: finding them, and installing a placement."""

from dropscout.models.sites.placement import Applied, apply
from dropscout.models.sites.survey import Survey, find_sites, survey

__all__ = ["Applied", "Survey", "apply", "find_sites", "survey"]
