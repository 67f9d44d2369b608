"""Ways to narrow the sites before a fit. Each sees only the training samples that it is given."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from eaastats.core.errors import InputError
from eaastats.core.options import check_between, check_choice, check_count
from eaastats.core.table import benjamini_hochberg
from eaastats.numerics import Array
from eaastats.numerics.columnwise import (
    column_blocks,
    correlation_p,
    correlations,
    principal_components,
    rank_correlations,
)
from eaastats.numerics.linear import LinearModel


@dataclass(frozen=True)
class Sample:
    """The training data of one fit. `x` is terms x samples, divided by `scale`; only `rows` may be looked at."""

    x: Array
    scale: Array
    rows: Array
    y: Array
    units: Array
    feature_rows: Array
    extras: pd.DataFrame
    binary: bool
    seed: int

    def values(self, terms: Array) -> Array:
        """Samples x terms."""
        return self.x[terms].take(self.rows, axis=1).T.astype(float)

    def blocks(self, terms: Array, unscaled: bool = False) -> Iterator[Array]:
        for block in column_blocks((len(self.rows), len(terms))):
            yield self.values(terms[block]) * self.scale[terms[block]] if unscaled else self.values(terms[block])


class Selector(BaseEstimator):
    """A step of a screen. A chain with a `slow` step runs once per fit, not again for each choice of penalty."""

    slow = False

    def select(self, sample: Sample, terms: Array) -> Array:
        raise NotImplementedError

    def columns(self) -> list:
        """The columns of the sample table that it needs."""
        return []


class Screen(Selector):
    """Keep the terms most correlated with the target. With no limit given, the top 5%.

    Parameters
    ----------
    method : {"pearson", "spearman", "adjusted"}
        ``"adjusted"`` is the partial correlation given the model's other features and `components` principal
        components, as in the long-read paper.
    top : int or float, optional
        A count, or a share.
    fdr, p_value : float, optional
        Keep only terms below this false discovery rate, or this plain p-value.
    """

    def __init__(
        self,
        method: str = "pearson",
        top: float | None = None,
        fdr: float | None = None,
        p_value: float | None = None,
        components: int = 0,
    ) -> None:
        self.method = method
        self.top = top
        self.fdr = fdr
        self.p_value = p_value
        self.components = components

    def select(self, sample: Sample, terms: Array) -> Array:
        check_choice("The screen", self.method, ["pearson", "spearman", "adjusted"])
        check_count("components", self.components, 0, 1000 * (self.method == "adjusted"))
        r, df = self._correlate(sample, terms)
        strength = np.nan_to_num(np.abs(r), nan=-1)
        for name, limit in (("fdr", self.fdr), ("p_value", self.p_value)):
            if limit is not None:
                check_between(name, limit, 0, 1)
                p = correlation_p(r, df)
                strength[~((benjamini_hochberg(p) if name == "fdr" else p) < limit)] = -1
        top = 0.05 if self.top is None and self.fdr is None and self.p_value is None else self.top
        return strongest(terms, strength, top)

    def _correlate(self, sample: Sample, terms: Array) -> tuple[Array, int]:
        y = sample.y[sample.rows]
        if self.method != "adjusted":
            correlate = correlations if self.method == "pearson" else rank_correlations
            return np.concatenate([correlate(block, y)[0] for block in sample.blocks(terms)]), len(y) - 2
        components = principal_components(sample.blocks(terms), len(y), self.components)[0]
        model = LinearModel(np.column_stack([np.ones(len(y)), sample.values(sample.feature_rows), components]))
        if model.df < 3:
            raise InputError(f"{len(y)} training samples are too few for {self.components} components.")
        left = model.residuals(y)
        return np.concatenate(
            [correlations(model.residuals(block.T).T, left)[0] for block in sample.blocks(terms)]
        ), model.df - 1


class Prune(Selector):
    """Drop each site that correlates beyond `limit` with an earlier one in its block of consecutive columns."""

    def __init__(self, limit: float = 0.9, block: int = 1000) -> None:
        self.limit = limit
        self.block = block

    def select(self, sample: Sample, terms: Array) -> Array:
        check_between("limit", self.limit, 0, 1)
        check_count("block", self.block, 2, 10_000)
        kept = []
        for own in np.split(terms, range(self.block, len(terms), self.block)):
            centred = (values := sample.values(own)) - values.mean(axis=0)
            unit = centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-12)
            kept.append(own[~np.triu(np.abs(unit.T @ unit) > self.limit, 1).any(axis=0)])
        return np.concatenate(kept)


def strongest(terms: Array, strength: Array, top: float | None) -> Array:
    """The `top` count or share of terms, in their own order. A negative strength is never kept."""
    if top is not None:
        check_between("top", top, 0, np.inf if isinstance(top, Integral) else 1 + 1e-9)
    count = (
        len(terms) if top is None else int(top) if isinstance(top, Integral) else int(np.ceil(top * len(terms) - 1e-9))
    )
    best = (-strength).argsort(kind="stable")[:count]
    return terms[np.sort(best[strength[best] >= 0])]
