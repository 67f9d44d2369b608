"""The terms of a model, and their values in new samples.

A term is a row of `site`, `order` (1, or 2 for a square) and `mean`. A term of another feature, such as sex, has
`feature` set and, if the feature is categorical, the `level` that it indicates.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import TypeAlias

import numpy as np
import pandas as pd

from eaastats.core.columns import fold, numbers
from eaastats.core.errors import InputError, listed
from eaastats.core.levels import Levels, covariate, levels
from eaastats.core.matrices import as_matrix, m_values, require_betas, site_ids, take_sites
from eaastats.core.options import Column
from eaastats.numerics import Array
from eaastats.numerics.imputation import distances, fill_from_neighbours

Fill: TypeAlias = str | float | pd.Series | Mapping[str, float] | None
DEFAULTS = {"order": 1, "mean": np.nan, "feature": False, "level": None}


def complete_terms(table: pd.DataFrame) -> pd.DataFrame:
    table = table.assign(**{name: value for name, value in DEFAULTS.items() if name not in table})
    level = table.level.astype(object)
    return (
        table.assign(level=level.where(level.notna(), None))
        .astype({"order": int, "mean": float, "feature": bool})
        .reset_index(drop=True)
    )


def feature_terms(data: pd.DataFrame, features: list[Column]) -> pd.DataFrame:
    """One term for a numeric feature, and one for each level of a categorical one."""
    rows: list[tuple] = []
    for name in features:
        values = covariate(data[name])
        if isinstance(values, Levels):
            rows += [
                (name, level, size / values.sizes.sum()) for level, size in zip(values.names, values.sizes, strict=True)
            ]
        elif not np.isnan(values).all():
            rows.append((name, None, np.nanmean(values)))
    return complete_terms(pd.DataFrame(rows, columns=["site", "level", "mean"]).assign(feature=True))


def feature_values(data: pd.DataFrame, terms: pd.DataFrame) -> Array:
    """Samples x terms. A gap, or a level not seen in training, counts as the training average."""
    values = np.empty((len(data), len(terms)))
    for name, own in terms.reset_index(drop=True).groupby("site", sort=False):
        if own.level.iloc[0] is None:
            column = numbers(data, name)[:, None]
        else:
            found = levels(data, name)
            matches = np.array([[fold(label) == fold(level) for level in own.level] for label in [*found.names, ""]])
            column = np.where(matches.any(axis=1, keepdims=True), matches, np.nan)[found.codes]
        values[:, own.index] = np.where(np.isnan(column), own["mean"].to_numpy(), column)
    return values


@dataclass(frozen=True)
class Terms:
    """`scale` is "beta" or "m" for a model of beta values, used as they are or as M-values; None takes any numbers.

    `donors` are the training samples' values at `sites`, for a model that fills gaps from its neighbours.
    """

    table: pd.DataFrame
    scale: str | None = "beta"
    donors: Array | None = None

    @property
    def sites(self) -> pd.Index:
        return pd.Index(self.table.site[~self.table.feature].unique(), dtype=object)

    @property
    def features(self) -> list[Column]:
        return list(self.table.site[self.table.feature].unique())

    def values(self, data: pd.DataFrame, fill: Fill = None) -> tuple[Array, Array]:
        """Samples x terms, and each sample's share of sites that were filled."""
        table, sites = self.table, self.sites
        raw, share = self._site_values(data, fill) if len(sites) else (np.empty((len(data), 0)), np.zeros(len(data)))
        values, of_sites = np.empty((len(data), len(table))), ~table.feature.to_numpy()
        values[:, of_sites] = raw[:, sites.get_indexer(table.site[of_sites])]
        values[:, table.order.to_numpy() == 2] **= 2
        values[:, ~of_sites] = feature_values(data, table[~of_sites])
        return values, share

    def _site_values(self, data: pd.DataFrame, fill: Fill) -> tuple[Array, Array]:
        sites = self.sites
        if isinstance(data, pd.DataFrame) and len(data) and (wanted := site_ids(data.columns).isin(sites)).any():
            data = data.loc[:, wanted]
        raw, present = take_sites(as_matrix(data), sites)
        if self.scale:
            require_betas(raw)
        gaps, means = np.isnan(raw), self.table.groupby("site")["mean"].first().reindex(sites).to_numpy()
        if gaps.any():
            if fill is None and not present.all():
                raise self._lacking(present, gaps, "Choose a fill")
            substitutes = self._substitutes(raw, fill, means)
            if self.donors is not None and fill in (None, "training"):
                raw = fill_from_neighbours(raw, self.donors, distances(raw, self.donors).argsort(axis=1, kind="stable"))
            raw = np.where(np.isnan(raw), substitutes, raw)
            if np.isnan(raw).any():
                raise self._lacking(
                    present,
                    np.isnan(raw),
                    "Choose a fill" if fill is None else "This fill has no value for them; choose another",
                )
            # A sample with none of the sites would get the same made-up prediction as any other.
            raw[gaps.all(axis=1) & (len(sites) > 1)] = np.nan
        return m_values(raw) if self.scale == "m" else raw, gaps.mean(axis=1)

    def _substitutes(self, raw: Array, fill: Fill, means: Array) -> Array | float:
        if isinstance(fill, pd.Series | Mapping):
            given = pd.Series(fill, dtype=float)
            return given.groupby(site_ids(given.index)).mean().reindex(self.sites).to_numpy()
        if isinstance(fill, Real):
            return float(fill)
        if fill not in (None, "training", "mean"):
            raise InputError(f"fill={fill!r} must be 'training', 'mean', a number, or a value for each site.")
        return pd.DataFrame(raw).mean().to_numpy() if fill == "mean" else means

    def _lacking(self, present: Array, gaps: Array, advice: str) -> InputError:
        sites, unfilled = self.sites, gaps.any(axis=0)
        problem = (
            f"The matrix lacks {(~present).sum():,} of the clock's {len(sites):,} sites and has {present.sum():,}"
            if not present[unfilled].all()
            else f"{gaps.sum():,} values are missing, at {unfilled.sum():,} of the clock's {len(sites):,} sites"
        )
        return InputError(
            f"{problem}: {listed(sites[unfilled], 3)}. {advice}: 'training' (a trained clock's own means), 'mean' (of "
            "these samples), a number, or a value for each site."
        )
