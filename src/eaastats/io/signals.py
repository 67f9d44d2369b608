"""Beta values from an array's methylated and unmethylated signals."""

import re

import numpy as np
import pandas as pd

from eaastats.core.errors import InputError
from eaastats.core.matrices import (
    as_matrix,
)
from eaastats.numerics import Array

SIGNAL = re.compile(
    r"(?P<sample>.*?)[\W_]*(?:(?P<unmethylated>unmethylated([\W_]?signal)?|signal[\W_]?a)"
    r"|(?P<methylated>methylated([\W_]?signal)?|signal[\W_]?b)|(?P<detection>detection[\W_]*p[\W_]?val(ue)?(\.\d+)?))",
    re.IGNORECASE,
)
DETECTION_LIMIT, OFFSET = 0.01, 100


def betas_from_intensities(
    methylated: pd.DataFrame,
    unmethylated: pd.DataFrame,
    detection: pd.DataFrame | None = None,
    *,
    offset: float = OFFSET,
    limit: float = DETECTION_LIMIT,
) -> pd.DataFrame:
    """Compute M / (M + U + offset), missing where the detection p-value exceeds `limit`. Frames are matched by label.

    Examples
    --------
    >>> m, u, p = (pd.DataFrame({"cg1": pair}) for pair in ([600, 10], [300, 10], [0.001, 0.2]))
    >>> betas_from_intensities(m, u, p).cg1.tolist()
    [0.6, nan]
    """
    others = [unmethylated] if detection is None else [unmethylated, detection]
    for other in others:
        if set(other.index) != set(methylated.index) or set(other.columns) != set(methylated.columns):
            raise InputError("The intensities and detection p-values must have the same samples and sites.")
    m, u, *p = (frame.loc[methylated.index, methylated.columns].to_numpy(float) for frame in (methylated, *others))
    betas = _masked(_share(m, u, offset), p[0] if p else 0, limit)
    return as_matrix(pd.DataFrame(betas, methylated.index, methylated.columns))


def from_signals(labels: list[str], values: Array) -> tuple[list[str], Array]:
    """Combine each sample's signal and detection columns. A nameless detection column belongs to the sample before."""
    parts: dict[str, dict[str, Array]] = {}
    matches, sample = [SIGNAL.fullmatch(label) for label in labels], ""
    if not any(matches):
        return labels, values
    for label, match, row in zip(labels, matches, values, strict=True):
        sample = re.sub(r"(?i)[\W_]avg[\W_]?beta$", "", label) if match is None else match["sample"] or sample
        role = next((key for key in ("methylated", "unmethylated", "detection") if match and match[key]), "beta")
        if role in parts.setdefault(sample, {}):
            raise InputError(f"The matrix repeats sample {sample!r}.")
        parts[sample][role] = row
    for sample, own in parts.items():
        if "beta" not in own:
            if not {"methylated", "unmethylated"} <= own.keys():
                raise InputError(f"Sample {sample!r} needs both a methylated and an unmethylated signal.")
            own["beta"] = _share(own["methylated"], own["unmethylated"], OFFSET)
    return list(parts), np.stack(
        [_masked(own["beta"], own.get("detection", 0), DETECTION_LIMIT) for own in parts.values()]
    )


def _share(methylated: Array, unmethylated: Array, offset: float) -> Array:
    methylated = np.maximum(methylated, 0)
    total = methylated + np.maximum(unmethylated, 0) + offset
    return methylated / np.where(total > 0, total, np.nan)


def _masked(betas: Array, detection: Array | float, limit: float) -> Array:
    return np.where(detection > limit, np.nan, betas)
