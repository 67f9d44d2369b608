"""What hazard ratios and odds ratios share: when their errors are robust, and when they cannot be trusted."""

import numpy as np

from eaastats.core.fields import Fields, ratio_fields
from eaastats.core.part import Part
from eaastats.core.study import Study
from eaastats.numerics import Array

FEWEST_CLUSTERS = 30
FEW_CLUSTERS = f"no test: robust errors need {FEWEST_CLUSTERS} clusters to keep their error rate"
DIVERGED = "not estimable: the fit does not converge, as when events are few or all on one side"
NO_VARIATION = "not estimable: the acceleration does not vary beyond the other terms"


def sandwich_units(part: Part) -> Array | None:
    """Weights make each row its own cluster. None means model-based errors."""
    return np.arange(len(part.rows)) if part.clusters is None and part.weights is not None else part.clusters


def too_few(units: Array | None) -> bool:
    return units is not None and units.max() + 1 < FEWEST_CLUSTERS


def ratio(log_ratio: float, std_error: float, units: Array | None, confidence_level: float) -> Fields:
    fields = ratio_fields(log_ratio, std_error, confidence_level)
    return {"estimate": fields["estimate"], "note": FEW_CLUSTERS} if too_few(units) else fields


def describe_sandwich(study: Study) -> str:
    if study.cluster is not None:
        return f"Errors and tests were robust to clustering by {study.cluster_name}. "
    return "" if study.weights is None else "Errors and tests were robust. "
