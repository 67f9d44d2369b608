"""Lays panels out on a figure. The geometry is computed, as Matplotlib's layout engines draw everything twice."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.lines import Line2D

from eaastats.plots.style import LONGEST_LABEL, MOST_LEGEND_ENTRIES

STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.titley": 1.0,
    "axes.linewidth": 0.6,
    "legend.fontsize": 8,
    "text.usetex": False,
    # TrueType: some journals refuse the default, Type 3.
    "pdf.fonttype": 42,
}
INCHES_PER_CHARACTER = 0.068
PAGE_WIDTH = 7.2


class Sheet:
    """Rows of panels of the given heights, in inches, with one legend above them all."""

    def __init__(self, heights: Sequence[float], columns: int, row_labels: Sequence[object] = ()) -> None:
        longest = min(max((len(str(text)) for text in row_labels), default=0), LONGEST_LABEL)
        self._left, self._gap = (0.25 + longest * INCHES_PER_CHARACTER, 0.25) if longest else (0.65, 0.55)
        self._heights = list(heights)
        self._columns = columns
        self._shares_labels = bool(longest)
        self._width = min((PAGE_WIDTH - self._left - 0.15 - self._gap * (columns - 1)) / columns, 4.8)
        self.canvas = Canvas()
        self._panels: dict[tuple[int, int], Axes] = {}

    def panel(self, row: int, column: int) -> Axes:
        ax = self._panels[row, column] = self.canvas.add_axes((0, 0, 1, 1))
        ax.locator_params(nbins=4 if self._width < 2.5 else 6)
        return ax

    def finish(self) -> Canvas:
        entries: dict[str, Any] = {}
        title = ""
        for (row, column), ax in self._panels.items():
            if (own := ax.get_legend()) is not None:
                entries |= dict(zip(*ax.get_legend_handles_labels()[::-1], strict=True))
                title = own.get_title().get_text()
                own.remove()
            if column and self._shares_labels:
                ax.set_yticks([])
            if column and (first := self._panels.get((row, 0))) and first.get_ylabel() == ax.get_ylabel():
                ax.set_ylabel("")
        entries = entries if len(entries) <= MOST_LEGEND_ENTRIES else {}
        width = self._left + self._columns * (self._width + self._gap) - self._gap + 0.15
        across = max(int(width / (0.6 + INCHES_PER_CHARACTER * max(map(len, entries), default=0))), 1)
        top = 0.17 * (-(-len(entries) // across) + bool(title)) + 0.1 * bool(entries)
        bottoms = top + np.cumsum(np.add(self._heights, 0.75)) - 0.47
        height = bottoms[-1] + 0.47
        self.canvas.set_size_inches(width, height)
        for (row, column), ax in self._panels.items():
            left = self._left + column * (self._width + self._gap)
            ax.set_position((left / width, 1 - bottoms[row] / height, self._width / width, self._heights[row] / height))
        if entries:
            legend = self.canvas.legend(
                entries.values(), entries, loc="upper center", ncols=across, frameon=False, title=title or None
            )
            for handle in legend.legend_handles:
                if isinstance(handle, Line2D):
                    handle.set(alpha=1, markersize=5)
        return self.canvas


def small_multiples(items: Sequence[object], draw: Callable[..., object], row_labels: Sequence[object] = ()) -> Canvas:
    """A panel for each item, drawn by `draw(item, ax=ax)`."""
    columns = min(len(items), 3 if len(items) in (3, 5, 6, 9) else 4)
    height = 0.25 * len(row_labels) + 0.2 if row_labels else {1: 3.2, 2: 2.4, 3: 1.7}.get(columns, 1.25)
    sheet = Sheet([height] * -(-len(items) // columns), columns, row_labels)
    for place, item in enumerate(items):
        draw(item, ax=sheet.panel(*divmod(place, columns)))
    return sheet.finish()
