"""Statistics of every column of a wide matrix (samples x sites) that may have gaps.

SciPy's versions fall back to a loop over columns when there are gaps.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import special

from eaastats.numerics import Array
from eaastats.numerics.threads import thread_map

CELLS_PER_BLOCK = 2**18


def column_blocks(shape: tuple[int, ...]) -> Iterator[slice]:
    step = max(CELLS_PER_BLOCK // max(shape[0], 1), 16)
    return (slice(start, start + step) for start in range(0, shape[1], step))


def in_blocks(compute: Callable[[Array], Array], x: Array) -> Array:
    """`compute` on a few columns at a time, so that its temporaries stay small. Results join on their last axis."""
    return np.concatenate(list(thread_map(lambda block: compute(x[:, block]), list(column_blocks(x.shape)))), axis=-1)


def mean_and_variance(x: Array) -> Array:
    """Rows: count, mean, variance."""
    present = ~np.isnan(x)
    count = present.sum(axis=0)
    mean = np.where(present, x, 0).sum(axis=0) / np.where(count > 0, count, np.nan)
    deviations = np.where(present, x - mean, 0)
    return np.stack(
        [count, mean, np.einsum("ns,ns->s", deviations, deviations) / np.where(count > 1, count - 1, np.nan)]
    )


def ranks(x: Array) -> Array:
    """Average ranks within each column. Gaps stay gaps."""
    rows = np.ascontiguousarray(x.T)
    order = np.where(np.isnan(rows), np.inf, rows).argsort(axis=1)
    order += rows.shape[1] * np.arange(len(rows))[:, None]
    ordered = rows.ravel()[order]
    opens = np.ones(rows.shape, bool)
    opens[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    starts = np.flatnonzero(opens)
    lengths = np.diff(starts, append=rows.size)
    found = np.empty(rows.size)
    found[order.ravel()] = (starts % rows.shape[1] + (lengths + 1) / 2).repeat(lengths)
    return np.where(np.isnan(rows), np.nan, found.reshape(rows.shape)).T


def rank_sum_test(x: Array, first: Array) -> Array:
    """Rows: Mann and Whitney's U for the `first` samples, and its normal p-value, corrected for ties and continuity."""
    ranked = ranks(x)
    n, _, variance = mean_and_variance(ranked)
    size = (~np.isnan(x[first])).sum(axis=0)
    u = np.nansum(ranked[first], axis=0) - size * (size + 1) / 2
    spread = np.sqrt(variance * size * (n - size) / np.maximum(n, 1))
    distance = np.maximum(np.abs(u - size * (n - size) / 2) - 0.5, 0)
    return np.stack([u, 2 * special.ndtr(-distance / np.where(spread > 0, spread, np.nan))])


def correlations(x: Array, y: Array) -> Array:
    """Rows: Pearson's r with `y` (a vector, or a column for each of x's) over the pairs present, and their number."""
    gaps = np.isnan(x)
    if y.ndim == 1 and not gaps.any():
        x, y = x - x.mean(axis=0), y - y.mean()
        cross, y_squares, n = y @ x, y @ y, np.full(x.shape[1], len(y))
    else:
        n, y = (~gaps).sum(axis=0), y.reshape(len(y), -1)
        x, y = (np.where(gaps, 0, v - np.where(gaps, 0, v).sum(axis=0) / np.maximum(n, 1)) for v in (x, y))
        cross, y_squares = np.einsum("ns,ns->s", x, y), np.einsum("ns,ns->s", y, y)
    x_squares = np.einsum("ns,ns->s", x, x)
    varies = (x_squares > 1e-24 * n) & (y_squares > 1e-24 * n)
    return np.stack([np.clip(cross / np.sqrt(np.where(varies, x_squares * y_squares, np.nan)), -1, 1), n])


def rank_correlations(x: Array, y: Array) -> Array:
    """As `correlations`, for Spearman's."""
    gaps = np.isnan(x)
    return correlations(ranks(x), ranks(np.where(gaps, np.nan, y[:, None])) if gaps.any() else ranks(y[:, None])[:, 0])


def correlation_p(r: Array, df: Array | float) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):
        return 2 * special.stdtr(df, -np.abs(r) * np.sqrt(df / (1 - r * r)))


def principal_components(blocks: Iterator[Array], n: int, count: int) -> tuple[Array, Array]:
    """Unit-length scores (samples x components) and singular values, from blocks of a wide matrix's columns."""
    gram = np.zeros((n, n))
    for block in blocks if count else ():
        centred = block - block.mean(axis=0)
        gram += centred @ centred.T
    values, vectors = np.linalg.eigh(gram) if count else (np.zeros(0), gram[:, :0])
    leading = np.flatnonzero(values > 1e-9 * values.max(initial=0))[::-1][:count]
    return vectors[:, leading], np.sqrt(values[leading])


def row_quantiles(values: Array, share: float) -> Array:
    """Of each row's present values. NumPy's nanquantile loops over rows."""
    ordered, place = np.sort(values), np.maximum((~np.isnan(values)).sum(axis=1) - 1, 0) * share
    low, high = (ordered[np.arange(len(values)), edge(place).astype(int)] for edge in (np.floor, np.ceil))
    return low + (high - low) * (place % 1)
