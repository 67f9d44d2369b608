"""Matrices, cell fractions, and the analyses that use them."""

import numpy as np
import pandas as pd

import eaastats as ea
from benchmarks import Case, command
from benchmarks.predictions import SIZES, on_table, prepare, values

FRACTIONS = ["epi", "fib", "ic"]
MIXTURE_SIZES = {
    "small": {"samples": 50},
    "usual": {"samples": 1_108},
    "large": {"samples": 11_080},
    "awkward": {"samples": 1_000, "gaps": True},
}


def site_names(count):
    return [f"cg{number:08d}" for number in range(count)]


def prepare_mixtures(folder, samples, gaps=False):
    rng = np.random.default_rng(samples)
    reference = pd.DataFrame(rng.beta(0.4, 0.4, (716, 3)).round(4), site_names(716), FRACTIONS)
    mixed = (
        (reference @ rng.dirichlet([6, 3, 1], samples).T + 0.04 * rng.standard_t(3, (716, samples))).clip(0, 1).round(4)
    )
    reference.to_csv(folder / "reference.csv", index_label="site")
    mixed.mask(rng.random(mixed.shape) < 0.05 * gaps).add_prefix("s").to_csv(folder / "betas.csv", index_label="site")


def prepare_matrix(folder, sites, samples):
    """A thousand distinct lines, repeated, keep the writing quick."""
    rng, names = np.random.default_rng(sites), site_names(sites)
    lines = [",".join(map(str, row)) for row in rng.random((1000, samples)).round(6).tolist()]
    with (folder / "betas.csv").open("w") as file:
        file.write(",".join(["site", *(f"s{number}" for number in range(samples))]) + "\n")
        file.writelines(f"{name},{lines[place % 1000]}\n" for place, name in enumerate(names))
    pd.Series(np.sort(rng.choice(names, 716, replace=False)), name="site").to_csv(folder / "sites.csv", index=False)


def on_mixtures(analyse):
    def load(folder):
        betas, reference = ea.read_methylation(folder / "betas.csv"), pd.read_csv(folder / "reference.csv", index_col=0)
        return lambda: analyse(betas, reference)

    return load


def fractions(method):
    return on_mixtures(lambda betas, reference: ea.deconvolve(betas, reference, method)[FRACTIONS])


def deconvolve_command(folder):
    def job():
        command(
            "-m",
            "eaastats",
            "deconvolve",
            folder / "betas.csv",
            "--reference",
            folder / "reference.csv",
            "-o",
            folder / "out.csv",
        )
        return pd.read_csv(folder / "out.csv")[FRACTIONS]

    return job


def ancova(data, clocks):
    table = ea.ancova(data, clocks, factor="group", fractions=FRACTIONS).table
    return table.estimate[(table.measure == "partial_eta2") & (table.variable == "group")]


MATRIX_SIZES = {"small": {"sites": 5_000, "samples": 50}, "usual": {"sites": 450_000, "samples": 500}}
CASES = [
    Case(
        "read_methylation, 716 sites",
        "fread and a subset",
        prepare_matrix,
        MATRIX_SIZES,
        lambda folder: lambda: ea.read_methylation(folder / "betas.csv", folder / "sites.csv").iloc[0],
        "some_sites",
    ),
    Case(
        "read_methylation, all sites",
        "fread",
        prepare_matrix,
        {"usual": {"sites": 45_000, "samples": 500}},
        lambda folder: lambda: ea.read_methylation(folder / "betas.csv").iloc[0, :716],
        "all_sites",
    ),
    Case("deconvolve, rpc", "MASS::rlm loop", prepare_mixtures, MIXTURE_SIZES, fractions("rpc"), "robust_fractions"),
    Case("deconvolve, cp", "quadprog loop", prepare_mixtures, MIXTURE_SIZES, fractions("cp"), "projected_fractions"),
    # Both sides stop libsvm at a tolerance of 0.001.
    Case(
        "deconvolve, cbs",
        "e1071::svm loop",
        prepare_mixtures,
        {"small": {"samples": 20}},
        fractions("cbs"),
        "support_vector_fractions",
        1e-2,
    ),
    Case(
        "eaastats deconvolve",
        "Rscript with fread and MASS::rlm",
        prepare_mixtures,
        {key: MIXTURE_SIZES[key] for key in ("usual",)},
        deconvolve_command,
        "deconvolve_command",
    ),
    Case(
        "mitotic_age",
        "quantile by sample",
        prepare_mixtures,
        MIXTURE_SIZES,
        on_mixtures(lambda b, r: ea.methylation.mitotic_age(b, r.index).mitotic_age),
        "mitotic_age",
    ),
    # The mode is a point on a grid, and R bins differently.
    Case(
        "tumour_purity",
        "density by sample",
        prepare_mixtures,
        MIXTURE_SIZES,
        on_mixtures(lambda b, r: ea.methylation.tumour_purity(b, sites=r.epi > 0.5).purity),
        "purity",
        5e-3,
        lambda ours, theirs: np.quantile(np.abs(ours - theirs), 0.95),
    ),
    Case("ancova", "lm, car and sandwich", prepare, SIZES, on_table(ancova), "ancova"),
    Case(
        "associate, numeric",
        "lm with sandwich",
        prepare,
        SIZES,
        on_table(lambda d, c: values(ea.associate(d, c, variables="marker"), "std_error", ["slope"])),
        "slopes",
    ),
    Case(
        "associate, binary",
        "glm",
        prepare,
        SIZES,
        on_table(lambda d, c: ea.associate(d, c, variables="event").table.estimate),
        "odds_ratios",
    ),
    Case(
        "reliability",
        "rowsum and a bootstrap loop",
        prepare,
        {k: v for k, v in SIZES.items() if k != "awkward"},
        on_table(lambda d, c: values(ea.reliability(d, c, subject="subject"), "estimate", ["icc"])),
        "reliability",
    ),
]
