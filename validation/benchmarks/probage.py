"""ProbAge's site and person fits beside a loop over SciPy's optimiser. The answer is the total log-likelihood."""

import numpy as np
import pandas as pd
from scipy import optimize, special

import eaastats as ea
from benchmarks import Case, growing


def moments(p, eta, omega, size, initial, age):
    u = np.exp(-omega * age)
    settled, starting = eta * (1 - eta), (1 - p) * eta**2 + p * (1 - eta) ** 2
    return eta + (p - eta) * u, settled / size + u * (starting - settled) / size + u**2 * (
        initial / size**2 - starting / size
    )


def log_density(y, mean, variance):
    mean = mean.clip(0.001, 0.999)
    size = mean * (1 - mean) / variance.clip(1e-12, 0.999 * mean * (1 - mean)) - 1
    a, b = mean * size, (1 - mean) * size
    return np.sum((a - 1) * np.log(y) + (b - 1) * np.log1p(-y) - special.betaln(a, b))


def simulate(sites, people, seed=0):
    """Betas from the model itself, the site table in the published layout, and the people's true values."""
    rng = np.random.default_rng(seed)
    low, high, rising = rng.uniform(0.1, 0.3, sites), rng.uniform(0.5, 0.8, sites), rng.random(sites) < 0.5
    size = rng.uniform(50, 150, sites)
    columns = [
        np.where(rising, low, high),
        np.where(rising, high, low),
        rng.uniform(0.004, 0.015, sites),
        size,
        (0.01 * size) ** 2,
    ]
    table = pd.DataFrame(
        np.column_stack(columns),
        [f"cg{n:08d}" for n in range(sites)],
        ["meth_init", "eta_0", "omega", "system_size", "var_init"],
    )
    truth = pd.DataFrame(
        {
            "age": rng.uniform(20, 85, people),
            "acceleration": rng.normal(0, 0.25, people),
            "bias": rng.normal(0, 0.012, people),
        }
    )
    mean, variance = moments(*columns, (truth.age * 2**truth.acceleration).to_numpy()[:, None])
    mean += truth.bias.to_numpy()[:, None]
    shape = mean * (1 - mean) / variance - 1
    return pd.DataFrame(rng.beta(mean * shape, (1 - mean) * shape), columns=table.index), table, truth


def prepare(folder, sites, people):
    betas, _, truth = simulate(sites, people)
    betas.assign(age=truth.age).to_parquet(folder / "betas.parquet")


def on_betas(fit):
    def load(folder):
        betas = pd.read_parquet(folder / "betas.parquet")
        age = betas.pop("age").to_numpy()
        return lambda: fit(betas, age)

    return load


def ours(betas, age):
    model = ea.clocks.ProbAge(betas.shape[1], lifespan=None).fit(betas, age)
    return model.log_likelihoods_.sum(), model.acceleration(betas, age).log_posterior.sum()


def loop(betas, age):
    def natural(theta):
        return *special.expit(theta[:2]), *np.exp(theta[2:])

    def fit_site(y):
        start, end = np.polyval(np.polyfit(age, y, 1), [0, 150]).clip(0.02, 0.98)
        first = [*special.logit([start, end]), *np.log([0.01, 100, 1])]
        return optimize.minimize(
            lambda theta: -log_density(y, *moments(*natural(theta), age)),
            first,
            method="L-BFGS-B",
            bounds=[(-15, 15)] * 5,
        )

    def fit_person(y, years):
        def cost(theta):
            mean, variance = moments(*sites, years * 2 ** theta[0])
            return theta[0] ** 2 / 200 + theta[1] ** 2 / 8 - log_density(y, mean + theta[1], variance)

        return optimize.minimize(cost, [0, 0], method="L-BFGS-B").fun

    values = betas.to_numpy().clip(1e-5, 1 - 1e-5)
    fits = [fit_site(y) for y in values.T.copy()]
    sites = np.array([natural(fit.x) for fit in fits]).T
    return -sum(fit.fun for fit in fits), -sum(map(fit_person, values, age))


def shortfall(ours, theirs):
    """By what share the sites' likelihood is lower. The people's is conditional on each side's own sites."""
    return max((theirs[0] - ours[0]) / abs(theirs[0]), 0)


SIZES = growing("sites", 20, 100, people=2_000)
CASES = [Case("`ProbAge`", "SciPy's optimiser", prepare, SIZES, on_betas(ours), on_betas(loop), 1e-9, shortfall)]
