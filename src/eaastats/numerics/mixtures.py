"""Fractions of known components in mixtures. Samples are the rows of `y`, and may lack some sites.

statsmodels' robust regression fits one sample at a time and stops by another rule than MASS::rlm, which EpiDISH uses
and against which this is tested. SciPy's non-negative least squares, one sample at a time, is as slow as R.
"""

import numpy as np

from eaastats.numerics import Array
from eaastats.numerics.threads import thread_map

HUBER_CONSTANT, MAD_OF_NORMAL = 1.345, 0.6745
MOST_ROUNDS, RELATIVE_CHANGE = 50, 1e-4
SAMPLES_PER_BLOCK = 64
BLOCK_PIVOTS, MOST_PIVOTS = 20, 10_000


def robust_fractions(y: Array, reference: Array) -> Array:
    """Huber regression with an intercept; negative slopes become 0 and the rest sum to one."""
    x = np.column_stack([np.ones(len(reference)), reference - reference.mean()])
    products = _products(x)
    blocks = (y[start : start + SAMPLES_PER_BLOCK] for start in range(0, len(y), SAMPLES_PER_BLOCK))
    return _as_fractions(np.vstack(list(thread_map(lambda block: _huber(block, x, products), blocks)))[:, 1:])


def _huber(y: Array, x: Array, products: Array) -> Array:
    present = ~np.isnan(y)
    y = np.where(present, y, 0)
    weights = present.astype(float)
    counts = present.sum(axis=1)
    # Absent sites have residual 0, so they sort first and the middle of the others is known.
    middle = y.shape[1] - 1 - np.column_stack([counts // 2, (counts - 1) // 2])
    found = np.empty((len(y), x.shape[1]))
    active = np.arange(len(y))
    previous = None
    for _ in range(MOST_ROUNDS + 1):
        gram = (weights @ products).reshape(len(y), x.shape[1], -1) + 1e-13 * np.eye(x.shape[1])
        found[active] = np.linalg.solve(gram, ((weights * y) @ x)[..., None])[..., 0]
        residuals = (y - found[active] @ x.T) * present
        sizes = np.abs(residuals)
        limit = HUBER_CONSTANT / MAD_OF_NORMAL * np.take_along_axis(np.sort(sizes), middle, 1).mean(axis=1)[:, None]
        going = limit[:, 0] > 1e-12
        if previous is not None:
            going &= np.linalg.norm(previous - residuals, axis=1) > RELATIVE_CHANGE * np.linalg.norm(previous, axis=1)
        if not going.any():
            break
        active, y, present, middle, previous = (values[going] for values in (active, y, present, middle, residuals))
        weights = present * limit[going] / np.maximum(sizes[going], limit[going])
    return found


def projected_fractions(y: Array, reference: Array, sum_to_one: bool) -> Array:
    """Least squares with fractions that are not negative and sum to at most, or exactly, one."""
    # An all-zero component takes up what the others leave.
    components = reference if sum_to_one else np.column_stack([reference, np.zeros(len(reference))])
    present = ~np.isnan(y)
    y = np.where(present, y, 0)
    cross, count = y @ components, components.shape[1]
    # On the simplex the problem is homogeneous in (components - sample), so scaling a solution to sum to one is exact.
    gram = (present @ _products(components)).reshape(-1, count, count) - cross[:, :, None] - cross[:, None, :]
    return _as_fractions(_not_negative(gram + (np.vecdot(y, y) + 1)[:, None, None]))[:, : reference.shape[1]]


def _not_negative(gram: Array) -> Array:
    """Each x >= 0 that minimises x'Gx / 2 - sum(x), by principal pivoting: in blocks, then singly, which must end."""
    free = np.ones(gram.shape[:2], bool)
    found = np.empty(gram.shape[:2])
    active = np.arange(len(gram))
    identity = np.eye(gram.shape[1])
    for done in range(MOST_PIVOTS):
        own = free[active]
        system = np.where(own[:, :, None] & own[:, None, :], gram[active] + 1e-13 * identity, identity)
        found[active] = x = np.linalg.solve(system, own[..., None].astype(float))[..., 0]
        wrong = np.where(own, x, np.vecdot(gram[active], x[:, None]) - 1) < -1e-10
        free[active] ^= wrong if done < BLOCK_PIVOTS else wrong & (wrong.cumsum(axis=1) == 1)
        if not len(active := active[wrong.any(axis=1)]):
            break
    found[active] = np.nan
    return found


def _products(x: Array) -> Array:
    """Weights times these give each sample's Gram matrix."""
    return (x[:, :, None] * x[:, None, :]).reshape(len(x), -1)


def support_vector_fractions(y: Array, reference: Array) -> Array:
    """CIBERSORT's linear nu-regression on standardised values, with the nu that fits best."""
    from sklearn.svm import NuSVR

    def fit(sample: Array) -> Array:
        present = ~np.isnan(sample)
        x, target = (
            (values - values.mean(axis=0)) / np.maximum(values.std(axis=0, ddof=1), 1e-12)
            for values in (reference[present], sample[present])
        )
        options = _as_fractions(
            np.vstack([NuSVR(kernel="linear", nu=nu).fit(x, target).coef_ for nu in (0.25, 0.5, 0.75)])
        )
        return options[np.nan_to_num(fit_rmse(sample, reference, options), nan=np.inf).argmin()]

    return np.vstack(list(thread_map(fit, y)))


def fit_rmse(y: Array, reference: Array, fractions: Array) -> Array:
    absent = np.isnan(y)
    errors = fractions @ reference.T
    errors -= y
    np.copyto(errors, 0, where=absent)
    return np.sqrt(np.vecdot(errors, errors) / (~absent).sum(axis=-1))


def _as_fractions(slopes: Array) -> Array:
    kept = np.maximum(slopes, 0)
    total = kept.sum(axis=1, keepdims=True)
    return kept / np.where(total > 1e-9, total, np.nan)
