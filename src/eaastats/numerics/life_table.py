"""Deaths and numbers at risk over time, with Kaplan and Meier's curve and the log-rank test.

lifelines takes up to twenty times as long as R for these; the tests compare with both.
"""

from dataclasses import dataclass

import numpy as np

from eaastats.numerics import Array


@dataclass(frozen=True)
class LifeTable:
    """An entry for each distinct time. `place` is each row's among them."""

    times: Array
    place: Array
    deaths: Array
    at_risk: Array

    @classmethod
    def of(cls, time: Array, event: Array) -> "LifeTable":
        times, place, leaving = np.unique(time, return_inverse=True, return_counts=True)
        return cls(times, place, np.bincount(place, event), _from_the_end(leaving))

    @property
    def survival(self) -> Array:
        return np.cumprod(1 - self.deaths / self.at_risk)

    @property
    def cumulative_hazard(self) -> Array:
        return np.cumsum(self.deaths / self.at_risk)

    @property
    def variance_terms(self) -> Array:
        """A group of k adds k (at risk - k) times these to its log-rank variance."""
        at_risk = self.at_risk
        return self.deaths * (at_risk - self.deaths) / (at_risk**2 * np.maximum(at_risk - 1, 1))

    def survival_limits(self, z: float) -> tuple[Array, Array]:
        """By Greenwood's variance on the log-log scale. A curve at zero has none."""
        survival = np.where(self.survival > 0, self.survival, np.nan)
        greenwood = np.cumsum(self.deaths / (self.at_risk * np.maximum(self.at_risk - self.deaths, 1)))
        power = np.exp(z * np.sqrt(greenwood) / np.maximum(-np.log(survival), 1e-300))
        return survival**power, survival ** (1 / power)


def log_rank(time: Array, event: Array, groups: Array) -> tuple[float, int]:
    """The chi-square and its degrees of freedom, to which a group that is gone before the first event adds nothing."""
    table, count = LifeTable.of(time, event), groups.max() + 1
    excess = np.bincount(groups, event - table.cumulative_hazard[table.place])
    deadly = table.deaths > 0
    leaving = np.bincount(
        groups * (deadly.sum() + 1) + deadly.cumsum()[table.place], minlength=count * (deadly.sum() + 1)
    )
    at_risk = _from_the_end(leaving.reshape(count, -1))[:, 1:]
    weighted = at_risk * table.variance_terms[deadly]
    values, vectors = np.linalg.eigh(np.diag(weighted @ table.at_risk[deadly]) - weighted @ at_risk.T)
    informative = values > 1e-9 * max(values.max(), 1)
    return float(np.sum((excess @ vectors[:, informative]) ** 2 / values[informative])), int(informative.sum())


def _from_the_end(counts: Array) -> Array:
    return counts[..., ::-1].cumsum(axis=-1, dtype=float)[..., ::-1]
