"""Scores for a binary trait."""

import numpy as np
from matplotlib.axes import Axes

from eaastats.core.result import Result
from eaastats.plots.style import DASHES, GUIDE, axes, detail, label, legend, only, series


def roc(result: Result, *, by: object = None, ax: Axes | None = None) -> Axes:
    """Draw each score's ROC curve, from the result of `classification`."""
    ax = axes(ax)
    for place, (name, curve) in enumerate(only(detail(result, "roc"), {"by": by}).groupby("clock", sort=False)):
        style = series(place, marker="", linestyle=DASHES[place % len(DASHES)], linewidth=1.2)
        ax.plot(np.append(0, curve.false_positive_rate), np.append(0, curve.sensitivity), label=label(name), **style)
    ax.plot([0, 1], [0, 1], **GUIDE)
    ax.set(xlabel="1 - specificity", ylabel="Sensitivity", aspect="equal", title="" if by is None else label(by))
    legend(ax)
    return ax
