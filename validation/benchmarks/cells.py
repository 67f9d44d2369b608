"""Cell fractions and the scores of tumours."""

import numpy as np
import pandas as pd

import eaastats as ea
from benchmarks import Case, growing, site_names

FRACTIONS = ["epi", "fib", "ic"]
SIZES = growing("samples", 50, 1_108) | {"awkward": {"samples": 1_000, "gaps": True}}


def prepare(folder, samples, gaps=False):
    rng = np.random.default_rng(samples)
    reference = pd.DataFrame(rng.beta(0.4, 0.4, (716, 3)).round(4), site_names(716), FRACTIONS)
    mixed = reference @ rng.dirichlet([6, 3, 1], samples).T + 0.04 * rng.standard_t(3, (716, samples))
    mixed = mixed.clip(0, 1).round(4).mask(rng.random(mixed.shape) < 0.05 * gaps)
    reference.to_csv(folder / "reference.csv", index_label="site")
    mixed.add_prefix("s").to_csv(folder / "betas.csv", index_label="site")


def on_mixtures(analyse):
    def load(folder):
        betas, reference = ea.read_methylation(folder / "betas.csv"), pd.read_csv(folder / "reference.csv", index_col=0)
        return lambda: analyse(betas, reference)

    return load


def fractions(method):
    return on_mixtures(lambda betas, reference: ea.deconvolve(betas, reference, method)[FRACTIONS])


CASES = [
    Case("`deconvolve`, rpc", "`MASS::rlm`", prepare, SIZES, fractions("rpc"), "robust_fractions"),
    Case("`deconvolve`, cp", "quadprog", prepare, SIZES, fractions("cp"), "projected_fractions"),
    # Both sides stop libsvm at a tolerance of 0.001.
    Case(
        "`deconvolve`, cbs",
        "e1071",
        prepare,
        growing("samples", 4, 20),
        fractions("cbs"),
        "support_vector_fractions",
        1e-2,
    ),
    Case(
        "`mitotic_age`",
        "matrixStats",
        prepare,
        SIZES,
        on_mixtures(lambda b, r: ea.methylation.mitotic_age(b, r.index).mitotic_age),
        "mitotic_age",
    ),
    # The mode is a point on a grid, and R bins differently.
    Case(
        "`tumour_purity`",
        "`density`",
        prepare,
        SIZES,
        on_mixtures(lambda b, r: ea.methylation.tumour_purity(b, sites=r.epi > 0.5).purity),
        "purity",
        5e-3,
        lambda ours, theirs: np.quantile(np.abs(ours - theirs), 0.95),
    ),
]
