"""Cross-validated training. The answer compared is the out-of-fold error, on the same outer folds."""

import numpy as np
import pandas as pd

import eaastats as ea
from benchmarks import Case
from benchmarks.cells import site_names

SIZES = {
    "small": {"samples": 100, "sites": 300},
    "usual": {"samples": 553, "sites": 9_426},
    "large": {"samples": 553, "sites": 94_260},
    "awkward": {"samples": 2_000, "sites": 400},
}


def prepare(folder, samples, sites):
    """Sites share twenty hidden factors, as neighbours and cell types make real ones do."""
    rng = np.random.default_rng(sites)
    age, ill = rng.uniform(20, 80, samples), rng.random(samples) < 0.45
    drivers = np.column_stack([(age + rng.normal(0, 3, samples) - 50) / 17, ill, rng.normal(size=(samples, 20))])
    loadings = rng.normal(0, 0.4, (22, sites)) * (
        rng.random((22, sites)) < np.array([0.2, 40 / sites, *[0.2] * 20])[:, None]
    )
    betas = 1 / (1 + np.exp(-0.4 * (drivers @ loadings + rng.normal(size=(samples, sites)))))
    betas.T.astype(float).tofile(folder / "betas.bin")
    pd.DataFrame({"age": age, "ill": ill.astype(int), "given": np.arange(samples) % 5}).to_csv(
        folder / "samples.csv", index=False
    )


def load(folder):
    samples = pd.read_csv(folder / "samples.csv")
    values = np.fromfile(folder / "betas.bin").reshape(-1, len(samples)).T
    return pd.DataFrame(values, columns=site_names(values.shape[1]), copy=False), samples


def out_of_fold_rmse(estimator, target):
    def ready(folder):
        betas, samples = load(folder)

        def job():
            table = ea.clocks.cross_validate(estimator(), betas, samples, target=target, folds="given")
            return np.sqrt(np.mean((table.predicted - table[target]) ** 2))

        return job

    return ready


def excess(ours, theirs):
    """By what share our error is larger."""
    return max((ours / theirs).max() - 1, 0)


CASES = [
    Case(
        "cross_validate, ElasticNetClock",
        "cv.glmnet, folds on both cores",
        prepare,
        SIZES,
        out_of_fold_rmse(lambda: ea.clocks.ElasticNetClock(), "age"),
        "gaussian_net",
        0.02,
        excess,
    ),
    Case(
        "cross_validate, TraitScore",
        "binomial cv.glmnet, folds on both cores",
        prepare,
        SIZES,
        out_of_fold_rmse(lambda: ea.clocks.TraitScore(), "ill"),
        "binomial_net",
        0.02,
        excess,
    ),
]
