"""Statistics of every column of a wide matrix (samples x sites) that may have gaps.

SciPy's versions fall back to a loop over columns when there are gaps.
"""

from collections.abc import Iterable

import numpy as np
from scipy import linalg, special

from eaastats.numerics import Array
from eaastats.numerics.threads import single_threaded_blas, thread_map


def mean_and_variance(x: Array) -> Array:
    """Rows: count, mean, variance."""
    deviations, mean, gaps = centred(x)
    count = present_counts(x, gaps)
    variance = np.einsum("ns,ns->s", deviations, deviations) / np.where(count > 1, count - 1, np.nan)
    return np.stack([count, np.where(count > 0, mean, np.nan), variance])


def correlations(x: Array, y: Array) -> Array:
    """Rows: Pearson's r with `y` (a vector, or a column for each of x's) over the pairs present, and their number."""
    x, _, gaps = centred(x)
    n = present_counts(x, gaps)
    if y.ndim == 1 and gaps is None:
        y = y - y.mean()
        cross, y_squares = y @ x, y @ y
    else:
        y = centred(y if gaps is None else np.where(gaps, np.nan, y.reshape(len(y), -1)))[0]
        cross, y_squares = np.einsum("ns,ns->s", x, y), np.einsum("ns,ns->s", y, y)
    x_squares = np.einsum("ns,ns->s", x, x)
    varies = (x_squares > 1e-24 * n) & (y_squares > 1e-24 * n)
    return np.stack([np.clip(cross / np.sqrt(np.where(varies, x_squares * y_squares, np.nan)), -1, 1), n])


def correlation_p(r: Array, df: Array | float) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):
        return 2 * special.stdtr(df, -np.abs(r) * np.sqrt(df / (1 - r * r)))


def principal_components(blocks: Iterable[Array], n: int, count: int) -> tuple[Array, Array]:
    """Unit-length scores (samples x components) and singular values, from blocks of a wide matrix's columns.

    A gap counts as its column's mean.
    """
    if not count:
        return np.zeros((n, 0)), np.zeros(0)

    def product(block: Array) -> Array:
        deviations = centred(block)[0]
        return deviations @ deviations.T

    gram = sum(thread_map(product, blocks), np.zeros((n, n)))
    with single_threaded_blas():
        values, vectors = linalg.eigh(gram, subset_by_index=(max(n - count, 0), n - 1))
    leading = np.flatnonzero(values > 1e-9 * values.max())[::-1]
    return vectors[:, leading], np.sqrt(values[leading])


def row_quantiles(values: Array, share: float) -> Array:
    """Of each row's present values. NumPy's nanquantile loops over rows."""
    ordered = np.sort(values)
    place = np.maximum((~np.isnan(values)).sum(axis=1) - 1, 0) * share
    low, high = (ordered[np.arange(len(values)), edge(place).astype(int)] for edge in (np.floor, np.ceil))
    return low + (high - low) * (place % 1)


def centred(y: Array) -> tuple[Array, Array, Array | None]:
    """Deviations from the means, the means, and the gaps if there are any. A gap's deviation is zero."""
    mean = y.mean(axis=0, dtype=float)
    if not np.isnan(mean).any():
        return y - mean, mean, None
    gaps = np.isnan(y)
    filled = np.where(gaps, 0, y)
    mean = filled.sum(axis=0, dtype=float) / np.maximum(len(y) - gaps.sum(axis=0), 1)
    return (filled - mean) * ~gaps, mean, gaps


def present_counts(y: Array, gaps: Array | None) -> Array:
    """Of each column, given the `gaps` that `centred` found."""
    return np.full(y.shape[1], len(y)) if gaps is None else len(y) - gaps.sum(axis=0)
