"""Design matrices, built term by term."""

from collections.abc import Mapping

import numpy as np

from eaastats.core.errors import InputError
from eaastats.core.levels import Levels, Variable
from eaastats.core.options import MOST_DESIGN_CELLS, Column
from eaastats.numerics import Array

AGE_ADJUSTMENTS = ("spline", "linear", None)
CLOSURE_TOLERANCE = 0.02


class Design:
    """An intercept and further terms. Each level keeps its own column; the fit deals with the redundancy."""

    def __init__(self, n: int) -> None:
        self._blocks: list[Array] = [np.ones((n, 1))]
        self.width = 1

    def add(self, term: Variable) -> Array:
        """Append a term and return the positions of its columns. Numbers are centred, for precision."""
        width = self.width + (len(term.names) if isinstance(term, Levels) else term[:1].size)
        if width * len(self._blocks[0]) > MOST_DESIGN_CELLS:
            raise InputError(
                f"A model of {width:,} terms on {len(self._blocks[0]):,} rows is past the limit of "
                f"{MOST_DESIGN_CELLS:,} cells. Is a column with many levels, such as an id, among the groups or "
                "covariates?"
            )
        if isinstance(term, Levels):
            block = term.indicators()
        else:
            block = term.reshape(len(term), -1)
            block = block - block[0]
        self._blocks.append(block)
        self.width += block.shape[1]
        return np.arange(self.width - block.shape[1], self.width)

    def add_slopes(self, groups: Levels, x: Array) -> Array:
        """A slope in `x` for each level."""
        return self.add(groups.indicators() * (x - x.mean())[:, None])

    def matrix(self) -> Array:
        return np.vstack([block.T for block in self._blocks], dtype=float).T

    def contrasts(self, columns: Array, baseline: int | None = None) -> Array:
        """One contrast for each of `columns`: its coefficient, less that of column `baseline`."""
        contrasts = np.zeros((len(columns), self.width))
        contrasts[np.arange(len(columns)), columns] = 1
        if baseline is not None:
            contrasts[:, baseline] -= 1
        return contrasts

    def term_contrasts(self, term: Variable, columns: Array, baseline: int = 0) -> Array:
        """What is zero if a term does nothing: its slopes, or its levels' differences from the `baseline` level."""
        if isinstance(term, Levels):
            return self.contrasts(np.delete(columns, baseline), columns[baseline])
        return self.contrasts(columns)


def redundant_covariates(covariates: Mapping[Column, Variable]) -> dict[Column, str]:
    """Numeric covariates to leave out, each with its reason.

    Rounded fractions that sum to one pass a rank check and then wreck the fit, so the largest is dropped.
    """
    numeric = {name: values for name, values in covariates.items() if not isinstance(values, Levels)}
    dropped = {name: "it is constant" for name, values in numeric.items() if np.ptp(values) == 0}
    for whole in (1, 100):
        shares = {
            name: values / whole
            for name, values in numeric.items()
            if name not in dropped and _is_share(values / whole)
        }
        if closed := _closed_set(shares):
            largest = max(closed, key=lambda name: shares[name].mean())
            dropped[largest] = "the fractions sum to one, so the others determine it"
    return dropped


def _is_share(values: Array) -> bool:
    inside = values.min() >= -CLOSURE_TOLERANCE and values.max() <= 1 + CLOSURE_TOLERANCE
    return bool(inside and ((values > 0) & (values < 1)).any())


def _closed_set(shares: Mapping[Column, Array]) -> list[Column]:
    """The columns that sum to one: all of them, or those that a regression on the constant picks from among others."""
    if len(shares) < 2:
        return []
    matrix = np.column_stack(list(shares.values()))
    for members in (np.ones(len(shares), bool), np.linalg.lstsq(matrix, np.ones(len(matrix)))[0] > 0.5):
        if members.sum() > 1 and np.abs(matrix @ members - 1).max() <= CLOSURE_TOLERANCE + 1e-12:
            return [name for name, member in zip(shares, members, strict=True) if member]
    return []
