"""Site tests and gene set enrichment."""

import numpy as np
import pandas as pd

import eaastats as ea
from benchmarks import Case
from benchmarks.cells import site_names
from benchmarks.training import load

SIZES = {
    "small": {"sites": 2_000, "samples": 56},
    "usual": {"sites": 200_000, "samples": 553},
    "awkward": {"sites": 200_000, "samples": 553, "gaps": True},
}


def prepare(folder, sites, samples, gaps=False):
    rng = np.random.default_rng(sites)
    values = rng.normal(size=(sites, samples))
    values /= np.sqrt(rng.chisquare(4, (sites, 1)))
    if gaps:
        values.ravel()[rng.integers(values.size, size=values.size // 100)] = np.nan
    values.tofile(folder / "betas.bin")
    pd.DataFrame({"age": rng.uniform(20, 80, samples), "sex": rng.choice(["f", "m"], samples)}).to_csv(
        folder / "samples.csv", index=False
    )


def site_tests(folder):
    betas, samples = load(folder)
    return lambda: ea.methylation.site_tests(betas, samples, variable="age", covariates="sex").table.statistic[:1000]


def prepare_sets(folder, sets):
    rng, genes = np.random.default_rng(sets), np.array([f"G{number:05d}" for number in range(20_000)])
    of_site = genes.repeat(np.ceil(rng.lognormal(2.4, 0.9, len(genes))).astype(int))
    pd.DataFrame(
        {"site": site_names(len(of_site)), "gene": of_site, "hit": (rng.random(len(of_site)) < 0.004).astype(int)}
    ).to_csv(folder / "manifest.csv", index=False)
    lines = (
        "\t".join([f"set{number}", "simulated", *rng.choice(genes, int(10 * 50 ** rng.random()), replace=False)])
        for number in range(sets)
    )
    (folder / "sets.gmt").write_text("\n".join(lines) + "\n")


def enrichment(folder):
    manifest = pd.read_csv(folder / "manifest.csv", index_col=0)

    def job():
        result = ea.methylation.gene_set_enrichment(
            manifest.index[manifest.hit == 1],
            folder / "sets.gmt",
            manifest=manifest,
            background=manifest.index,
            method="gometh",
        )
        return result.table.set_index("set").p_value[[f"set{number}" for number in range(200)]]

    return job


CASES = [
    Case("site_tests", "limma lmFit, eBayes and p.adjust", prepare, SIZES, site_tests, "limma_tests"),
    Case(
        "gene_set_enrichment",
        "GOmeth's steps, with BiasedUrn",
        prepare_sets,
        {"usual": {"sets": 10_000}},
        enrichment,
        "gene_sets",
        1e-5,
    ),
]
