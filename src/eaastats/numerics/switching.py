"""ProbAge's model, in which cells switch between methylated and not (Dabrowski et al. 2024).

All sites, or all people, are fitted at once by Fisher scoring; a loop over SciPy's optimiser is tens of times slower.
A site's parameters are its start p, its limit eta, its rate omega, its noise 1/N and its variance at age zero.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import special

from eaastats.numerics import Array

EDGE = 1e-5
LOWEST_MEAN = 0.001
PERSON_PRIOR = np.array([10.0, 2.0]) ** -2
MOST_STEPS, LEAST_GAIN, LONGEST_STEP, FARTHEST = 200, 1e-5, 2.0, 18.0
Evaluation = tuple[Array, Array, Array]


def moments(sites: Array, time: Array) -> tuple[Array, Array, Array]:
    """The mean, the variance, and the share u of the way still to go. `sites` has the five parameters first."""
    p, eta, omega, noise, initial = sites
    u = np.exp(-omega * time)
    settled, starting = _spreads(p, eta)
    return eta + (p - eta) * u, (1 - u) * (settled + starting * u) * noise + u * u * initial, u


def _spreads(p: Array, eta: Array) -> tuple[Array, Array]:
    return eta * (1 - eta), (1 - p) * eta**2 + p * (1 - eta) ** 2


def _variance_by_u(sites: Array, u: Array) -> Array:
    p, eta, _, noise, initial = sites
    settled, starting = _spreads(p, eta)
    return (starting - settled) * noise + 2 * u * (initial - starting * noise)


def density(y: Array, mean: Array, variance: Array, beta: bool) -> tuple[Array, list[Array], list[Array]]:
    """The log density; its derivatives by the mean and the variance; and their information, as its three entries."""
    mean = np.clip(mean, LOWEST_MEAN, 1 - LOWEST_MEAN)
    widest = mean * (1 - mean)
    variance = np.clip(variance, 1e-12, 0.999 * widest)
    precision = 1 / variance
    if not beta:
        z = (y - mean) * precision
        value = -0.5 * (z * (y - mean) + np.log(2 * np.pi * variance))
        return value, [z, 0.5 * (z * z - precision)], [precision, 0 * precision, 0.5 * precision**2]
    size = widest * precision - 1
    a = mean * size
    b = (1 - mean) * size
    log_y = np.log(y)
    log_rest = np.log1p(-y)
    (gamma_a, psi_a, tri_a), (gamma_b, psi_b, tri_b), (gamma, psi, tri) = map(_gamma_functions, (a, b, size))
    value = gamma - gamma_a - gamma_b + (a - 1) * log_y + (b - 1) * log_rest
    by_a, by_b = psi - psi_a + log_y, psi - psi_b + log_rest
    # From the shape parameters to the mean and the variance.
    size_m, size_v = (1 - 2 * mean) * precision, -(size + 1) * precision
    a_m, a_v = size + mean * size_m, mean * size_v
    b_m, b_v = size_m - a_m, size_v - a_v
    information = [
        tri_a * a_m * a_m + tri_b * b_m * b_m - tri * size_m * size_m,
        tri_a * a_m * a_v + tri_b * b_m * b_v - tri * size_m * size_v,
        tri_a * a_v * a_v + tri_b * b_v * b_v - tri * size_v * size_v,
    ]
    return value, [by_a * a_m + by_b * b_m, by_a * a_v + by_b * b_v], information


def _gamma_functions(x: Array) -> tuple[Array, Array, Array]:
    """ln gamma, digamma and trigamma. The last only steers the steps and sets errors, so a short series serves."""
    r = 1 / (x + 1)
    return special.gammaln(x), special.digamma(x), 1 / (x * x) + r * (1 + r * (0.5 + r * (1 / 6 - r * r / 42)))


def _totals(
    y: Array, weights: Array, mean: Array, variance: Array, by_mean: Array, by_variance: Array, beta: bool
) -> Evaluation:
    """Sum over the last axis. The Jacobians are problems x parameters x observations; the mean's has the first only."""
    value, (score_m, score_v), (mm, mv, vv) = density(y, mean, variance, beta)
    k = by_mean.shape[1]
    score = (by_variance @ (weights * score_v)[..., None])[..., 0]
    score[:, :k] += (by_mean @ (weights * score_m)[..., None])[..., 0]
    information = by_variance * (weights * vv)[:, None] @ by_variance.mT
    cross = by_mean * (weights * mv)[:, None] @ by_variance.mT
    information[:, :k] += cross
    information[:, :, :k] += cross.mT
    information[:, :k, :k] += by_mean * (weights * mm)[:, None] @ by_mean.mT
    return np.vecdot(weights, value), score, information


def _climb(evaluate: Callable[[Array, Array], Evaluation], theta: Array) -> tuple[Array, Evaluation]:
    """Damped scoring on many small problems. `evaluate(theta, which)` is asked only for those still moving."""
    active, identity = np.arange(len(theta)), np.eye(theta.shape[1])
    value, score, information = evaluate(theta, active)
    damping = np.full(len(theta), 1e-3)
    for _ in range(MOST_STEPS):
        # A parameter on its way to a bound has almost no information, and would otherwise leap.
        brake = np.abs(score[active]) / LONGEST_STEP + damping[active, None] * np.einsum("skk->sk", information[active])
        # One that has arrived stays, or the gain that it promises would never come.
        brake[theta[active] * np.sign(score[active]) >= FARTHEST] = 1e30
        damped = information[active] + (brake + 1e-10)[..., None] * identity
        step = np.linalg.solve(damped, score[active, :, None])[..., 0]
        going = np.vecdot(step, score[active]) > LEAST_GAIN
        if not going.any():
            break
        active, trial = active[going], np.clip(theta[active] + step, -FARTHEST, FARTHEST)[going]
        found = evaluate(trial, active)
        better = found[0] > value[active]
        for kept, new in zip((theta, value, score, information), (trial, *found), strict=True):
            kept[active[better]] = new[better]
        damping[active] = np.where(better, damping[active] / 10, np.maximum(10 * damping[active], 1e-4))
    return theta, (value, score, information)


def _natural(theta: Array, pivot: float) -> Array:
    """From free parameters that barely interact: logits of the means at 0 and at `pivot`, and of how far beyond the
    limit lies; logs of the variance gathered by `pivot`, and of that at 0."""
    p, middle, beyond = (EDGE + (1 - 2 * EDGE) / (1 + np.exp(-theta[..., k])) for k in range(3))
    eta = middle + beyond * ((middle.real > p.real) - middle)
    gone = (middle - p) / (eta - p) + 1e-12
    return np.stack([p, eta, -np.log(1 - gone) / pivot, np.exp(theta[..., 3]) / gone, np.exp(theta[..., 4])], axis=-1)


def fit_sites(y: Array, age: Array, weights: Array, beta: bool) -> Array:
    """Sites x (five parameters, log-likelihood), for `y` as sites x people."""
    weights = weights / weights.mean() * ~np.isnan(y)
    y = np.clip(np.nan_to_num(y, nan=0.5), EDGE, 1 - EDGE)
    pivot = float(np.quantile(age, 0.6))

    def evaluate(theta: Array, which: Array, beta: bool) -> Evaluation:
        p, eta, _, noise, _ = sites = _natural(theta, pivot).T[..., None]
        mean, variance, u = moments(sites, age)
        settled, starting = _spreads(p, eta)
        rest = 1 - u
        u_by_omega = -age * u
        by_mean = np.stack([u, rest, (p - eta) * u_by_omega], axis=1)
        by_variance = [rest * u * (noise * (1 - 2 * eta)), rest * noise * (1 - 2 * eta + 2 * (eta - p) * u)]
        by_variance += [_variance_by_u(sites, u) * u_by_omega, rest * (settled + starting * u), u * u]
        value, score, information = _totals(
            y[which], weights[which], mean, variance, by_mean, np.stack(by_variance, axis=1), beta
        )
        # A complex step gives the change of parameters its exact derivatives.
        chain = _natural(theta[:, None] + 1e-30j * np.eye(5), pivot).imag * 1e30
        return value, (chain @ score[..., None])[..., 0], chain @ information @ chain.mT

    theta = _starting_values(y, age, weights, pivot)
    # The normal likelihood is several times cheaper, and leaves the Beta only a few steps.
    for own in [False, True] if beta else [False]:
        theta, (value, _, _) = _climb(partial(evaluate, beta=own), theta)
    return np.column_stack([_natural(theta, pivot), value])


def _starting_values(y: Array, age: Array, weights: Array, pivot: float) -> Array:
    shares = weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
    centred, mean = age - (shares @ age)[:, None], np.vecdot(shares, y)
    slope = np.vecdot(shares * centred, y) / np.maximum(np.vecdot(shares, centred**2), 1e-300)
    variance = np.vecdot(shares, (y - mean[:, None] - slope[:, None] * centred) ** 2) + 1e-10
    start, middle = (np.clip(mean + slope * (at - shares @ age), 0.01, 0.99) for at in (0, pivot))
    middle += 1e-4 * (start == middle)
    gathered = variance / (2 * middle * (1 - middle))
    return np.column_stack(
        [special.logit(start), special.logit(middle), 0 * mean, np.log(gathered), np.log(variance / 2)]
    )


def fit_people(y: Array, age: Array, sites: Array, beta: bool) -> Array:
    """For people x sites: acceleration, bias, their standard errors, mean Beta log density and log posterior."""
    weights = 1.0 - np.isnan(y)
    y = np.clip(np.nan_to_num(y, nan=0.5), EDGE, 1 - EDGE)
    p, eta, omega, _, _ = sites

    def evaluate(theta: Array, which: Array) -> Evaluation:
        time = (age[which] * 2 ** theta[:, 0])[:, None]
        mean, variance, u = moments(sites, time)
        u_by_a, mean = -np.log(2) * omega * time * u, mean + theta[:, 1:]
        free = (mean > LOWEST_MEAN) & (mean < 1 - LOWEST_MEAN)
        by_mean = np.stack([(p - eta) * u_by_a * free, free], axis=1)
        by_variance = np.stack([_variance_by_u(sites, u) * u_by_a, 0 * u], axis=1)
        value, score, information = _totals(y[which], weights[which], mean, variance, by_mean, by_variance, beta)
        return value - theta**2 @ PERSON_PRIOR / 2, score - theta * PERSON_PRIOR, information + np.diag(PERSON_PRIOR)

    theta, (value, _, information) = _climb(evaluate, np.zeros((len(y), 2)))
    mean, variance, _ = moments(sites, (age * 2 ** theta[:, 0])[:, None])
    fit = np.vecdot(weights, density(y, mean + theta[:, 1:], variance, True)[0]) / np.maximum(weights.sum(axis=1), 1)
    return np.column_stack([theta, np.sqrt(np.einsum("skk->sk", np.linalg.inv(information))), fit, value])
