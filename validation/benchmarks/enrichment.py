"""Annotation, and what a list of sites is enriched in."""

import numpy as np
import pandas as pd

import eaastats as ea
from benchmarks import Case, growing, site_names

SET_SIZES = growing("sets", 50, 5_000)
REGION_SIZES = growing("regions", 1_000, 30_000)
REGION_FILES = 5


def prepare_manifest(folder, genes):
    rng = np.random.default_rng(genes)
    names = np.array([f"G{number:05d}" for number in range(genes)])
    of_site = names.repeat(np.ceil(rng.lognormal(2.4, 0.9, genes)).astype(int))
    columns = {
        "site": site_names(len(of_site)),
        "gene": of_site,
        "chrom": np.char.add("chr", rng.integers(1, 23, len(of_site)).astype(str)),
        "start": rng.choice(10**8, len(of_site), replace=False),
        "hit": (rng.random(len(of_site)) < 0.004).astype(int),
    }
    pd.DataFrame(columns).to_csv(folder / "manifest.csv", index=False)
    return names


def prepare_sets(folder, sets):
    rng, genes = np.random.default_rng(sets), prepare_manifest(folder, 20_000)
    members = (genes[rng.choice(len(genes), int(10 * 50 ** rng.random()), replace=False)] for _ in range(sets))
    lines = ("\t".join([f"set{number}", "simulated", *own]) for number, own in enumerate(members))
    (folder / "sets.gmt").write_text("\n".join(lines) + "\n")


def prepare_regions(folder, regions):
    rng = np.random.default_rng(regions)
    prepare_manifest(folder, 20_000)
    for number in range(REGION_FILES):
        start = 2 * rng.choice(5 * 10**7, regions, replace=False)
        chrom = np.char.add("chr", rng.integers(1, 23, regions).astype(str))
        bed = pd.DataFrame({"chrom": chrom, "start": start, "end": start + 2 * rng.integers(100, 2000, regions)})
        bed.to_csv(folder / f"set{number}.bed", sep="\t", header=False, index=False)


def prepare_expression(folder, listed):
    """The first `listed` genes are the list."""
    values = np.random.default_rng(listed).gamma(0.5, size=(20_000, 25)).round(4)
    genes = pd.Index([f"G{number:05d}" for number in range(len(values))], name="gene")
    pd.DataFrame(values, genes).add_prefix("type").to_csv(folder / "expression.csv")
    genes[:listed].to_series().to_csv(folder / "genes.csv", index=False)


def prepare_lists(folder, clocks):
    rng, sites = np.random.default_rng(clocks), np.array(site_names(20_000))
    lines = (",".join(rng.choice(sites, 500, replace=False)) for _ in range(clocks))
    (folder / "lists.txt").write_text("\n".join(lines) + "\n")


def on_manifest(analyse):
    def load(folder):
        manifest = pd.read_csv(folder / "manifest.csv", index_col=0)
        options = {"manifest": manifest, "background": manifest.index}
        return lambda: analyse(folder, manifest.index[manifest.hit == 1], options)

    return load


def gene_sets(folder, sites, options):
    table = ea.methylation.gene_set_enrichment(sites, folder / "sets.gmt", method="gometh", **options).table
    return table.set_index("set").p_value[[f"set{number}" for number in range(50)]]


def region_sets(folder, sites, options):
    files = {f"set{number}": folder / f"set{number}.bed" for number in range(REGION_FILES)}
    return ea.methylation.region_enrichment(sites, files, **options).details["data_sets"].p_value


def nearest(folder):
    sites, targets = (
        pd.read_csv(folder / f"set{number}.bed", sep="\t", names=["chrom", "start", "end"]) for number in range(2)
    )
    return lambda: ea.methylation.nearest(sites, targets).distance[:1000]


def cell_types(folder):
    expression, genes = pd.read_csv(folder / "expression.csv", index_col=0), pd.read_csv(folder / "genes.csv").gene
    return lambda: (
        ea.methylation.cell_type_enrichment(genes, expression).table.set_index("set").estimate[list(expression)]
    )


def overlap(folder):
    lists = {str(number): line.split(",") for number, line in enumerate((folder / "lists.txt").read_text().split())}
    return lambda: ea.methylation.overlap(lists).n_shared


CASES = [
    Case(
        "`gene_set_enrichment`",
        "GOmeth's steps, BiasedUrn",
        prepare_sets,
        SET_SIZES,
        on_manifest(gene_sets),
        "gene_sets",
        1e-5,
    ),
    Case(
        "`region_enrichment`, five files",
        "`fread`, `foverlaps`",
        prepare_regions,
        REGION_SIZES,
        on_manifest(region_sets),
        "region_sets",
    ),
    # Each side draws its own random lists, whose mean is the estimate's denominator.
    Case(
        "`cell_type_enrichment`",
        "EWCE's loop",
        prepare_expression,
        growing("listed", 20, 200),
        cell_types,
        "cell_types",
        0.02,
    ),
    Case("`nearest`", "data.table's rolling join", prepare_regions, REGION_SIZES, nearest, "nearest"),
    Case("`overlap`", "`intersect`", prepare_lists, growing("clocks", 3, 15), overlap, "overlap"),
    Case(
        "`read_gene_sets`",
        "`strsplit`, `unique`",
        prepare_sets,
        SET_SIZES,
        lambda folder: lambda: list(map(len, ea.read_gene_sets(folder / "sets.gmt").values())),
        "read_gene_sets",
    ),
    Case(
        "`read_manifest`",
        "`fread`",
        prepare_manifest,
        growing("genes", 500, 20_000),
        lambda folder: lambda: ea.read_manifest(folder / "manifest.csv").start[:1000],
        "read_manifest",
    ),
    Case(
        "`read_regions`",
        "`fread`, `paste`",
        prepare_regions,
        REGION_SIZES,
        lambda folder: lambda: ea.read_regions(folder / "set0.bed").end[:1000],
        "read_regions",
    ),
]
