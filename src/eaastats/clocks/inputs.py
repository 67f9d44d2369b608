"""An estimator's inputs at the door: labelled frames are matched by label, and bare arrays follow scikit-learn."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from eaastats.core.columns import resolve
from eaastats.core.errors import InputError
from eaastats.core.ids import locate
from eaastats.core.levels import as_levels
from eaastats.core.matrices import as_matrix, side_by_side
from eaastats.core.options import Column
from eaastats.numerics import Array

ANY_FLOATS: dict[str, Any] = {"ensure_all_finite": "allow-nan", "dtype": [np.float64, np.float32]}


@dataclass(frozen=True)
class Inputs:
    """`extras` are the columns of X that are not sites, and `groups` the subjects, if any."""

    matrix: pd.DataFrame
    extras: pd.DataFrame
    y: Array
    weights: Array
    groups: Any
    labelled: bool

    @cached_property
    def units(self) -> Array:
        return unit_codes(self.matrix.index, self.groups)

    @property
    def frame(self) -> pd.DataFrame:
        return side_by_side(self.matrix, self.extras)


def training_inputs(estimator: Any, X: Any, y: Any, weights: Any, groups: Any, extra: list[Column]) -> Inputs:
    if y is None:
        raise InputError(f"{type(estimator).__name__} requires y to be passed, but the target y is None.")
    estimator.labelled_ = isinstance(X, pd.DataFrame)
    if estimator.labelled_:
        y, weights, groups = (in_order_of(X, values) for values in (y, weights, groups))
        estimator.n_features_in_ = X.shape[1]
    else:
        X = _numbered(validate_data(estimator, X, ensure_min_samples=2, **ANY_FLOATS))
    y = column_or_1d(y, warn=True)
    weights = np.ones(len(X)) if weights is None else np.asarray(weights, float)
    check_consistent_length(X, y, groups)
    if weights.shape != y.shape or not np.isfinite(weights).all() or (weights < 0).any():
        raise InputError("sample_weight needs one number, not negative, for each sample.")
    if not weights.any():
        raise InputError("Every sample's weight is zero.")
    if unusable := np.count_nonzero(~np.isfinite(y) if y.dtype.kind == "f" else pd.isna(y)):
        raise InputError(f"The target is NaN or infinite for {unusable} samples; leave them out.")
    names = [resolve(X, name) for name in extra]
    extras = X[names].set_axis(extra, axis=1) if extra else pd.DataFrame(index=X.index)
    sites = X.drop(columns=names) if extra else X
    return Inputs(as_matrix(sites) if sites.shape[1] else sites, extras, y, weights, groups, estimator.labelled_)


def prediction_inputs(estimator: BaseEstimator, X: Any) -> pd.DataFrame:
    check_is_fitted(estimator)
    if not estimator.labelled_:
        return _numbered(
            validate_data(estimator, X.to_numpy() if isinstance(X, pd.DataFrame) else X, reset=False, **ANY_FLOATS)
        )
    if not isinstance(X, pd.DataFrame):
        raise InputError(
            "This model was fitted on named sites, so it needs a DataFrame; sites are never matched by position."
        )
    return X


def unit_codes(ids: pd.Index, groups: Any) -> Array:
    """Codes that depend on the labels and not on the order of rows. A sample with no subject is its own."""
    own = np.array(ids.map(str).tolist()).argsort(kind="stable").argsort()
    codes = np.full(len(ids), -1) if groups is None else as_levels(pd.Series(np.asarray(groups))).codes
    return np.unique(np.where(codes < 0, codes.max() + 1 + own, codes), return_inverse=True)[1]


def _numbered(values: Array) -> pd.DataFrame:
    return pd.DataFrame(values, columns=[f"x{number}" for number in range(values.shape[1])], copy=False)


def in_order_of(X: pd.DataFrame, values: Any) -> Any:
    if not isinstance(values, pd.Series) or values.index.equals(X.index):
        return values
    if pd.api.types.is_integer_dtype(values.index) != pd.api.types.is_integer_dtype(X.index):
        raise InputError(
            "The target is not indexed by sample id as the matrix is. Index it so, or pass an array in the "
            "matrix's order."
        )
    rows = locate(X.index, values.index.to_frame(name="id"), "id")
    if (rows < 0).any():
        raise InputError(
            f"{(rows < 0).sum():,} of the matrix's samples, such as {X.index[rows < 0][0]!r}, have no target."
        )
    return values.iloc[rows]
