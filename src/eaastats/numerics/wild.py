"""The wild bootstrap of a robust Wald test, with the null hypothesis imposed and Rademacher weights."""

from collections.abc import Iterator

import numpy as np

from eaastats.numerics import Array
from eaastats.numerics.linear import LinearModel
from eaastats.numerics.resampling import block_sizes, random_signs, resampling_p
from eaastats.numerics.sandwich import Hypothesis, Sandwich

# A covariance per resample costs the square of the number of contrasts.
MOST_CONTRASTS_STUDENTISED = 60


def wild_tests(
    hypothesis: Hypothesis, restricted: LinearModel, y: Array, n_resamples: int, seed: int
) -> Iterator[tuple[float, float]]:
    """The chi-square statistic and p-value of each outcome in turn.

    With very many contrasts the covariance comes from the null model's residuals, which flipping signs leaves
    unchanged: the score form of the same test.
    """
    sandwich = hypothesis.sandwich
    model, clusters = sandwich.model, sandwich.clusters
    null = Sandwich(restricted, clusters)
    n_units = y.shape[1] if clusters is None else clusters.max() + 1
    residuals = null.model.residuals(y)
    for plain, inflated in zip(residuals, null.adjust(residuals), strict=True):
        rng = np.random.default_rng(seed)
        flips = (random_signs(size, n_units, rng) for size in block_sizes(n_resamples, 4 * len(plain)))
        if hypothesis.size > MOST_CONTRASTS_STUDENTISED:
            whitened = np.linalg.qr(sandwich.totals(plain, hypothesis.influence).T)[0]
            observed = np.square(whitened.sum(axis=0)).sum()
            draws = [np.square(signs @ whitened).sum(axis=1) for signs in flips]
        else:
            observed = hypothesis.wald(plain[None], model.residuals(plain[None]))[0]
            outcomes = ((signs if clusters is None else signs[:, clusters]) * inflated for signs in flips)
            draws = [hypothesis.wald(outcome, model.residuals(outcome)) for outcome in outcomes]
        yield observed, float(resampling_p(np.concatenate(draws), observed))
