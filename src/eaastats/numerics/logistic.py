"""Logistic regression. statsmodels' GLM is several times slower and does not tell which coefficient separates."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from eaastats.numerics import Array
from eaastats.numerics.newton import Maximum, maximise


@dataclass(frozen=True)
class Logistic:
    x: Array
    beta: Array
    weighted_residuals: Array
    value: float
    score: Array
    information: Array

    @classmethod
    def at(cls, x: Array, y: Array, weights: Array | float, beta: Array) -> "Logistic":
        eta = x @ beta
        odds = np.exp(-np.abs(eta))
        larger = 1 / (1 + odds)
        residuals = weights * (y - np.where(eta > 0, larger, odds * larger))
        value = np.sum(weights * (y * eta - np.maximum(eta, 0) + np.log(larger)))
        return cls(x, beta, residuals, value, residuals @ x, x.T * (weights * odds * larger**2) @ x)

    def score_residuals(self) -> Array:
        return self.x * self.weighted_residuals[:, None]


def fit_logistic(x: Array, y: Array, weights: Array | None = None, start: Array | None = None) -> Maximum[Logistic]:
    """`x` (rows x columns) includes the intercept."""
    return maximise(partial(Logistic.at, x, y, 1.0 if weights is None else weights / weights.mean()), x.shape[1], start)
