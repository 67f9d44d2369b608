"""Beta values from an array's methylated and unmethylated signals."""

import re

import numpy as np
import pandas as pd

from eaastats.core.errors import InputError
from eaastats.core.matrices import (
    as_matrix,
)
from eaastats.numerics import Array
from eaastats.numerics.blocks import column_blocks
from eaastats.numerics.threads import thread_map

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
    frames = [methylated, unmethylated] if detection is None else [methylated, unmethylated, detection]
    signals = [_aligned(frame, methylated) for frame in frames]
    betas = np.empty_like(signals[0])

    def convert(block: slice) -> None:
        m, u, *p = (values[:, block] for values in signals)
        betas[:, block] = _masked(_share(m, u, offset), p[0] if p else 0, limit)

    list(thread_map(convert, column_blocks(betas.shape)))
    return as_matrix(pd.DataFrame(betas, methylated.index, methylated.columns, copy=False))


def _aligned(frame: pd.DataFrame, model: pd.DataFrame) -> Array:
    if frame.index.equals(model.index) and frame.columns.equals(model.columns):
        return frame.to_numpy(float)
    if set(frame.index) != set(model.index) or set(frame.columns) != set(model.columns):
        raise InputError("The intensities and detection p-values must have the same samples and sites.")
    return frame.loc[model.index, model.columns].to_numpy(float)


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
    with np.errstate(invalid="ignore"):
        return methylated / (methylated + np.maximum(unmethylated, 0) + offset)


def _masked(betas: Array, detection: Array | float, limit: float) -> Array:
    return np.where(detection > limit, np.nan, betas)
