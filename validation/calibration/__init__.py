"""Simulated data with a known truth, analysed through the public functions."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats


@dataclass(frozen=True)
class Recipe:
    """`simulate(rng, count)` gives a table with `count` independent clocks; each method gives rows of results.

    `kind` is "null" (rejections are false), "power", or "limit" (a null that no method can keep).
    """

    topic: str
    name: str
    simulate: Callable
    methods: dict[str, Callable]
    kind: str = "null"
    truth: float | None = None
    clocks_per_table: int = 20


def rates(recipe, runs, seed=0, methods=None):
    """Per method and measure, in percent: runs with a p-value, rejections at 0.05 with their error, and coverage."""
    rng, found = np.random.default_rng(seed), []
    for table in range(-(-runs // recipe.clocks_per_table)):
        data = recipe.simulate(rng, recipe.clocks_per_table)
        clocks = [name for name in data if name.startswith("clock")]
        for method in methods or recipe.methods:
            found.append(recipe.methods[method](data, clocks, rng).assign(method=method, table=table))
    rows = pd.concat(found, ignore_index=True).reindex(
        columns=["method", "measure", "table", "p_value", "conf_low", "conf_high"]
    )
    truth = np.nan if recipe.truth is None else recipe.truth
    rows["rejected"] = 100.0 * (rows.p_value <= 0.05)
    rows["tested"] = 100.0 * rows.p_value.notna()
    covered = (rows.conf_low <= truth) & (truth <= rows.conf_high)
    rows["covered"] = 100.0 * covered.where((rows.conf_low + truth).notna()).astype(float)
    # Clocks of one table share its design, so the error comes from the spread between tables.
    per_table = rows.groupby(["method", "measure", "table"], sort=False).rejected.mean()
    summary = rows.groupby(["method", "measure"], sort=False).agg(
        tested=("tested", "mean"), rejected=("rejected", "mean"), covered=("covered", "mean")
    )
    return summary.assign(error=per_table.groupby(level=[0, 1], sort=False).sem())


def truncated_ages(rng, mean, sd, size=None):
    """Normal, within 13 to 90."""
    size = np.shape(mean) if size is None else size
    low, high = stats.norm.cdf(13, mean, sd), stats.norm.cdf(90, mean, sd)
    return stats.norm.ppf(rng.uniform(low, high, size), mean, sd)


def with_clocks(clocks, **columns):
    return pd.DataFrame(columns | {f"clock{number}": values for number, values in enumerate(clocks)})


def skewed(rng, size):
    """Mean 0 and SD 1."""
    return (rng.gamma(2, size=size) - 2) / np.sqrt(2)
