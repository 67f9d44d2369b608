"""Recipes for site tests and enrichment. Sites or sets take the place of clocks."""

from functools import partial

import numpy as np
import pandas as pd

import eaastats as ea
from calibration import Recipe, with_clocks


def repeated_subjects(rng, count):
    """Sites differ widely in how alike a subject's samples are."""
    subject = np.repeat(np.arange(40), rng.integers(1, 5, 40))
    alike = rng.random((count, 1))
    values = np.sqrt(alike) * rng.normal(size=(count, 40))[:, subject] + np.sqrt(1 - alike) * rng.normal(
        size=(count, len(subject))
    )
    return with_clocks(
        values / np.sqrt(rng.chisquare(8, (count, 1))), subject=subject, group=np.where(subject % 2, "a", "b")
    )


def site_tests(data, sites, rng, **options):
    return ea.methylation.site_tests(data[sites], data, variable="group", **options).table


def annotation(rng, count):
    """3,000 genes with very unequal numbers of sites, a tenth of which lie in a second gene too."""
    gene = np.repeat(np.arange(3000), np.ceil(rng.lognormal(1.8, 1, 3000)).astype(int))
    genes = [
        f"G{own};G{own + 1}" if twice else f"G{own}"
        for own, twice in zip(gene, rng.random(len(gene)) < 0.1, strict=True)
    ]
    return pd.DataFrame(
        {"gene": genes, "chrom": "1", "start": 100 * np.arange(len(gene))}, [f"cg{n:08d}" for n in range(len(gene))]
    )


def rich_sets(manifest, _, rng, **options):
    """Sets of genes that have many sites, against sites drawn at random."""
    sizes = manifest.gene.str.split(";").str[0].value_counts()
    sets = {f"set {n}": rng.choice(sizes.index, 80, replace=False, p=sizes / sizes.sum()) for n in range(40)}
    sites = rng.choice(manifest.index, 400, replace=False)
    return ea.methylation.gene_set_enrichment(
        sites, sets, manifest=manifest, background=manifest.index, **options
    ).table


def gene_families(manifest, _, rng, **options):
    """Sets of whole families, whose ten genes share all their sites, as the protocadherins do. The list is long."""
    number = manifest.gene.str.extract(r"(\d+)")[0].astype(int)
    families = [[f"G{10 * family + member}" for member in range(10)] for family in range(90)]
    shared = (number // 10).map(dict(enumerate(map(";".join, families))))
    manifest = manifest.assign(gene=shared.fillna(manifest.gene))
    sets = {f"set {n}": rng.choice(families, 30, replace=False).ravel() for n in range(40)}
    sites = rng.choice(manifest.index, 3000, replace=False)
    return ea.methylation.gene_set_enrichment(
        sites, sets, manifest=manifest, background=manifest.index, **options
    ).table


def with_the_papers(analyse):
    return {"default": analyse, "gometh": partial(analyse, method="gometh"), "plain": partial(analyse, method="plain")}


def alike_data_sets(manifest, _, rng):
    """Each factor's four data sets share most of their regions."""

    def factor():
        starts = rng.choice(manifest.start, 300)
        return [
            pd.DataFrame({"chrom": "chr1", "start": own, "end": own + 900})
            for own in (rng.choice(starts, 240, replace=False) for _ in range(4))
        ]

    sets, sites = {f"factor {n}": factor() for n in range(40)}, rng.choice(manifest.index, 400, replace=False)
    return ea.methylation.region_enrichment(sites, sets, manifest=manifest, background=manifest.index).table


RECIPES = [
    Recipe(
        "sites",
        "repeated subjects",
        repeated_subjects,
        {"default": partial(site_tests, subject="subject"), "paper": partial(site_tests, method="mannwhitney")},
        truth=0,
        clocks_per_table=100,
    ),
    Recipe("enrichment", "sets of genes rich in sites", annotation, with_the_papers(rich_sets), clocks_per_table=40),
    Recipe(
        "enrichment", "genes that share their sites", annotation, with_the_papers(gene_families), clocks_per_table=40
    ),
    Recipe(
        "enrichment", "overlapping data sets of regions", annotation, {"default": alike_data_sets}, clocks_per_table=40
    ),
]
