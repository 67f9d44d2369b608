"""Figures. Each function draws on `ax`, or on new axes, and returns them."""

from eaastats.plots.ages import predicted_against_age, reference_lines
from eaastats.plots.intervals import acceleration_by_group, forest

__all__ = ["acceleration_by_group", "forest", "predicted_against_age", "reference_lines"]
