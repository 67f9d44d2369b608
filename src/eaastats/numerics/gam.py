"""A penalised thin-plate regression spline in one variable, as mgcv's `s(x, bs = "tp", k = 4)`.

No Python library has this basis; the fits are tested against mgcv. In one dimension the kernel |x - knot|^3 is a
piecewise cubic, so it is applied with running sums and every distinct value can be a knot.
"""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from eaastats.numerics import Array
from eaastats.numerics.linear import LinearModel

BASIS_DIMENSION = 4
MOST_KNOTS_DENSE = 200


class ThinPlate:
    """The curved columns of the basis and their penalty. The straight line is left to the caller."""

    def __init__(self, x: Array) -> None:
        distinct = np.unique(x)
        self._centre, self._span = distinct.mean(), np.ptp(distinct)
        self._knots = (distinct - self._centre) / self._span
        values, vectors = _leading_eigenpairs(self._knots)
        free = linalg.null_space(np.stack([np.ones(len(distinct)), self._knots]) @ vectors)
        self._weights = (vectors @ free).T
        self.penalty = free.T @ (values[:, None] * free)

    def columns(self, x: Array) -> Array:
        scaled = (x - self._centre) / self._span
        below = np.searchsorted(self._knots, scaled)
        return np.column_stack([_kernel_sum(self._knots, weights, scaled, below) for weights in self._weights])


def fit_smooth(model: LinearModel, curved: Array, penalty: Array, y: Array, criterion: str) -> tuple[Array, Array]:
    """Each outcome's coefficients (the model's, then `curved`), and its smooth's effective degrees of freedom.

    `model` is not penalised, and includes the smooth's straight line.
    """
    free = model.residuals(curved.T)
    weighted = free if model.weights is None else free * model.weights
    # In these directions the fit is diagonal: the smoothing only shrinks each one by strength / (strength + lambda).
    strength, directions = linalg.eigh(weighted @ free.T, penalty)
    strength = np.maximum(strength, 1e-14 * strength.max())
    projections = y @ weighted.T @ directions
    explained = projections**2 / strength
    rss = model.rss(y)
    floor = np.maximum(rss - explained.sum(axis=1), 1e-14 * rss + 1e-300)[:, None]

    def score(log_lambda: Array) -> Array:
        lost = 1 / (1 + strength * np.exp(-log_lambda)[..., None])
        if criterion == "reml":
            return model.df * np.log(floor + (lost * explained[:, None]).sum(axis=2)) - np.log(lost).sum(axis=2)
        return (floor + (lost**2 * explained[:, None]).sum(axis=2)) / (model.df - (1 - lost).sum(axis=2)) ** 2

    log_lambda = _minimise(score, np.log(strength.min()) - 20, np.log(strength.max()) + 20, len(y))
    damped = strength + np.exp(log_lambda)[:, None]
    bends = projections / damped @ directions.T
    straight = model.coefficients(y) - bends @ model.coefficients(curved.T)
    return np.hstack([straight, bends]), 1 + (strength / damped).sum(axis=1)


def _minimise(score: Callable[[Array], Array], low: float, high: float, outcomes: int) -> Array:
    """Each outcome's global minimum, on grids that close in on it."""
    best, reach = np.full(outcomes, (low + high) / 2), (high - low) / 2
    for points in (201, 41, 41, 41, 41):
        grid = best[:, None] + np.linspace(-reach, reach, points)
        best = grid[np.arange(outcomes), score(grid).argmin(axis=1)]
        reach *= 2 / (points - 1)
    return best


def _leading_eigenpairs(knots: Array) -> tuple[Array, Array]:
    if len(knots) <= MOST_KNOTS_DENSE:
        values, vectors = np.linalg.eigh(np.abs(knots[:, None] - knots) ** 3)
        largest = np.argsort(-np.abs(values))[:BASIS_DIMENSION]
        return values[largest], vectors[:, largest]
    from scipy.sparse.linalg import LinearOperator, eigsh

    below = np.arange(len(knots))
    kernel = LinearOperator((len(knots),) * 2, lambda v: _kernel_sum(knots, v.ravel(), knots, below), dtype=float)
    return eigsh(kernel, BASIS_DIMENSION, v0=np.exp(3 * knots), ncv=12, tol=1e-10)


def _kernel_sum(knots: Array, weights: Array, x: Array, below: Array) -> Array:
    """The sum over knots of weight * |x - knot|^3, given how many knots lie below each x."""
    total = np.zeros(len(x))
    for binomial in (1, -3, 3, -1):
        running = np.concatenate([[0], weights.cumsum()])
        total = total * x + binomial * (2 * running[below] - running[-1])
        weights = weights * knots
    return total
