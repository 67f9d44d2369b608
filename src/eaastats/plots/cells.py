"""Cell composition, adjusted means, and agreement between replicates."""

import numpy as np
from matplotlib.axes import Axes

from eaastats.core.options import Column
from eaastats.core.result import Result
from eaastats.plots.intervals import dodged_rows, spans
from eaastats.plots.style import GUIDE, MOST_POINTS, axes, detail, label, legend, only, series

HATCHES = ("", "////", "....", "xxxx", "\\\\\\\\")


def composition(result: Result, *, by: object = None, ax: Axes | None = None) -> Axes:
    """Stack each level's mean cell fractions, from the result of `ancova`."""
    ax, means = axes(ax), only(detail(result, "composition"), {"by": by})
    means = means[means.clock == means.clock.iloc[0]].pivot_table("mean", "level", "fraction", sort=False)
    y, left = dodged_rows(ax, list(means.index), 1)[0], np.zeros(len(means))
    for place, (name, widths) in enumerate(means.items()):
        style = {"color": series(place)["color"], "hatch": HATCHES[place % len(HATCHES)], "edgecolor": "white"}
        ax.barh(y, widths, left=left, linewidth=0.5, label=label(name), **style)
        left += widths
    ax.set_xlabel("Mean fraction")
    legend(ax)
    return ax


def adjusted_means(result: Result, clock: Column = None, *, by: object = None, ax: Axes | None = None) -> Axes:
    """Draw each level's mean acceleration before and after adjusting for cell fractions, from `ancova`."""
    ax = axes(ax)
    means = only(detail(result, "means"), {"by": by, "clock": clock})
    models = sorted(means.model.unique(), reverse=True)
    name = means.clock.iloc[0]
    for place, y in enumerate(dodged_rows(ax, list(means.level.unique()), len(models))):
        own = means[means.model == models[place]]
        spans(ax, y, own.conf_low, own.conf_high, series(place)["color"], 1.2)
        ax.plot(own.estimate, y, linestyle="", markersize=4, label=models[place], **series(place))
    ax.axvline(0, **GUIDE)
    ax.set(xlabel="Mean EAA" if result.kinds[name] == "score" else "Mean EAA (years)", title=label(name))
    legend(ax)
    return ax


def bland_altman(result: Result, clock: Column = None, *, by: object = None, ax: Axes | None = None) -> Axes:
    """Draw each pair of replicates' difference against its mean, with the limits of agreement, from `reliability`."""
    ax = axes(ax)
    pairs, agreement = (only(detail(result, name), {"by": by, "clock": clock}) for name in ("pairs", "agreement"))
    pairs = pairs.sample(min(len(pairs), MOST_POINTS), random_state=0)
    ax.plot(pairs["mean"], pairs.difference, linestyle="", markersize=2.5, alpha=0.6, markeredgewidth=0, **series(0))
    ax.axhline(0, **GUIDE)
    for sign in (-1, 1):
        ax.axhline(sign * agreement.limit_of_agreement.iloc[0], color="black", linestyle="--", linewidth=0.8)
    ax.set(xlabel="Mean of the pair", ylabel="Difference", title=label(pairs.clock.iloc[0]))
    return ax
