"""Newton's method for a concave log-likelihood, which knows a finite maximum from separation."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import numpy as np

from eaastats.numerics import Array

MOST_STEPS = 60
TOLERANCE = 1e-11


class Point(Protocol):
    """A log-likelihood and its derivatives at `beta`."""

    @property
    def beta(self) -> Array: ...
    @property
    def value(self) -> float: ...
    @property
    def score(self) -> Array: ...
    @property
    def information(self) -> Array: ...
    def score_residuals(self) -> Array: ...


Likelihood = TypeVar("Likelihood", bound=Point)


@dataclass(frozen=True)
class Maximum(Generic[Likelihood]):
    """`settled` says for each coefficient whether it is finite: under separation the likelihood rises for ever."""

    likelihood: Likelihood
    inverse: Array
    settled: Array

    @property
    def beta(self) -> Array:
        return self.likelihood.beta

    def covariance(self, clusters: Array | None) -> Array:
        """The inverse information, or the sandwich over `clusters`."""
        if clusters is None:
            return self.inverse
        influence = cluster_totals(self.likelihood.score_residuals(), clusters) @ self.inverse
        return influence.T @ influence


def maximise(
    evaluate: Callable[[Array], Likelihood],
    width: int,
    start: Array | None = None,
    ridge: Array | float = 0.0,
    tolerance: float = TOLERANCE,
) -> Maximum[Likelihood]:
    """With step halving. The predictors should be of about unit size; `start` may cover only the first ones."""
    beta = np.zeros(width) if start is None else np.append(start, np.zeros(width - len(start)))
    prior = np.diag(np.broadcast_to(ridge, beta.shape) + 1e-12)

    def objective(point: Likelihood) -> float:
        return point.value - point.beta @ prior @ point.beta / 2 if np.isfinite(point.information).all() else np.nan

    current = evaluate(beta)
    if np.isnan(objective(current)):
        current = evaluate(0 * beta)
    for _ in range(MOST_STEPS):
        gradient = current.score - prior @ current.beta
        values, vectors = np.linalg.eigh(current.information + prior)
        inverse = vectors / np.maximum(values, 1e-12) @ vectors.T
        step = inverse @ gradient
        if gradient @ step <= tolerance:
            # A coefficient on its way to infinity still takes full steps when the likelihood has stopped rising.
            return Maximum(current, inverse, (np.abs(step) < 1e-3 + 100 * tolerance) & (np.diag(inverse) < 1e6))
        floor = objective(current) - 1e-12 * abs(current.value)
        trials = (evaluate(current.beta + step / 2**halving) for halving in range(20))
        if (better := next((trial for trial in trials if objective(trial) >= floor), None)) is None:
            break
        current = better
    return Maximum(current, inverse, np.zeros(width, bool))


def cluster_totals(values: Array, clusters: Array) -> Array:
    return np.column_stack([np.bincount(clusters, column) for column in values.T])
