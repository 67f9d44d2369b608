"""Random draws in blocks of bounded memory, and what is computed from them."""

from collections.abc import Callable, Iterator

import numpy as np

from eaastats.numerics import Array
from eaastats.numerics.threads import thread_map

CELLS_PER_BLOCK = 2**20
FEWEST_DRAWS_PER_BLOCK = 8
STREAMS = 8


def block_sizes(total: int, width: int) -> Iterator[int]:
    """Split `total` draws of `width` numbers each."""
    step = max(CELLS_PER_BLOCK // max(width, 1), FEWEST_DRAWS_PER_BLOCK)
    return (min(step, total - start) for start in range(0, total, step))


def in_threads(work: Callable[[int, np.random.Generator], Array], draws: int, seed: int, width: int) -> Array:
    """`work(count, rng)` on shares of the draws. The shares depend on the job alone, so every machine agrees."""
    shares = STREAMS if draws * width > CELLS_PER_BLOCK and draws >= STREAMS else 1
    counts = np.diff(np.linspace(0, draws, shares + 1).astype(int)).tolist()
    streams = list(zip(counts, np.random.default_rng(seed).spawn(shares), strict=True))
    return np.concatenate(list(thread_map(lambda share: work(*share), streams)))


def bootstrap_counts(n: int, draws: int, rng: np.random.Generator, size: int = 1) -> Array:
    """How often each of `n` units is drawn, in `draws` resamples of `size * n`."""
    picks = rng.integers(n, size=(draws, size * n)) + n * np.arange(draws)[:, None]
    return np.bincount(picks.ravel(), minlength=draws * n).reshape(draws, n).astype(float)


def bootstrap_weights(n: int, clusters: Array | None, weights: Array | None, draws: int, seed: int) -> Iterator[Array]:
    """Blocks of resamples x samples: the sampling weights times how often each sample's cluster is drawn."""
    rng = np.random.default_rng(seed)
    for size in block_sizes(draws, n):
        counts = bootstrap_counts(n if clusters is None else clusters.max() + 1, size, rng)
        counts = counts if clusters is None else counts[:, clusters]
        yield counts if weights is None else counts * weights


def random_signs(draws: int, n: int, rng: np.random.Generator) -> Array:
    bits = np.unpackbits(rng.integers(256, size=(draws, -(-n // 8)), dtype=np.uint8), axis=1, count=n)
    return (2 * bits.view(np.int8) - 1).astype(float)


def resampling_p(null: Array, observed: Array | float, rounding: float = 1e-9) -> Array:
    """(1 + hits) / (1 + draws), with draws along the last axis. A tie within `rounding` is a hit."""
    hits = (null >= np.asarray(observed)[..., None] * (1 - rounding)).sum(axis=-1)
    return (1 + hits) / (1 + null.shape[-1])


def percentile_interval(draws: Array, confidence_level: float) -> Array:
    """Lower and upper limits over the first axis. Draws that are not defined are passed over."""
    tail = (1 - confidence_level) / 2
    draws = np.where(np.isnan(draws).all(axis=0), np.inf, draws)
    with np.errstate(invalid="ignore"):
        quantile = np.nanquantile if np.isnan(draws).any() else np.quantile
        return quantile(draws, [tail, 1 - tail], axis=0, method="weibull")


def assign_folds(units: Array, strata: Array, folds: int, rng: np.random.Generator) -> Array:
    """A fold for each row. Rows of one unit (codes 0, 1, ...) stay together, and each stratum is spread evenly."""
    sizes = np.bincount(units)
    stratum = np.zeros(len(sizes), int)
    np.maximum.at(stratum, units, strata)
    order = np.lexsort((rng.permutation(len(sizes)), -sizes, stratum))
    fold = np.empty(len(sizes), int)
    fold[order] = np.arange(len(sizes)) % folds
    return fold[units]
