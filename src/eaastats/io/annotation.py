"""Annotation that users bring: gene sets, and manifests that place sites in genes and on the genome."""

from collections.abc import Iterable, Mapping
from functools import cache
from itertools import islice
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from eaastats.core.columns import MISSING_WORDS, fold
from eaastats.core.errors import InputError
from eaastats.core.levels import spelling
from eaastats.io.files import FilePath, open_bytes, read_text, reading
from eaastats.io.sites import site_table
from eaastats.io.tables import read_table

Manifest: TypeAlias = pd.DataFrame | pd.Series | FilePath
GeneSets: TypeAlias = Mapping[str, Iterable[object]] | FilePath
GENE_COLUMNS = ("genes", "gene", "ucsc_refgene_name", "genesuniq", "symbol", "gene_symbol", "gene_name")
# Chromosome, position, and the number of the first base.
POSITION_COLUMNS = (("chrom", "start", 0), ("cpg_chrm", "cpg_beg", 0), ("chr", "mapinfo", 1), ("chr", "pos", 1))
USED_COLUMNS = {"ilmnid", *GENE_COLUMNS, *(name for pair in POSITION_COLUMNS for name in pair[:2])}


def gene_key(gene: object) -> str:
    return spelling(gene).upper()


def read_gene_sets(source: GeneSets) -> dict[str, list[str]]:
    """Read a GMT file: a set's name, a description and its genes on each line, separated by tabs."""
    if isinstance(source, Mapping):
        sets = {str(name): list(genes) for name, genes in source.items()}
    else:
        sets = {}
        with reading(Path(source)):
            for number, line in enumerate(read_text(Path(source)).splitlines(), 1):
                name, *cells = line.replace('"', "").split("\t")
                name = name.strip()
                if name in sets:
                    raise InputError(f"Line {number} repeats the set {name!r}.")
                if name and any(cells[1:]):
                    sets[name] = [*cells[1:]]
                elif name and sets and not cells:
                    raise InputError(f"Line {number} has no tabs between a name, a description and genes.")
    if not sets:
        raise InputError("There are no gene sets; a GMT line is a name, a description and genes, separated by tabs.")
    # Some files give a weight after each gene.
    key = cache(lambda gene: gene_key(gene.partition(",")[0] if isinstance(gene, str) else gene))
    return {name: list(filter(None, dict.fromkeys(map(key, genes)))) for name, genes in sets.items()}


def read_manifest(source: Manifest) -> pd.DataFrame:
    """Read Illumina's or SeSAMe's manifest, or any table of sites with genes, positions or both.

    Returns
    -------
    DataFrame
        By site: ``genes``, separated by semicolons; and ``chrom`` and 0-based ``start``, where the source has them.
    """
    if isinstance(source, pd.Series | pd.DataFrame):
        table = site_table(source.rename("genes").to_frame() if isinstance(source, pd.Series) else source)
    else:
        with reading(Path(source)):
            table = site_table(_read_file(Path(source)))
    names, found = {fold(name): name for name in table}, {}
    if gene := next((names[name] for name in GENE_COLUMNS if name in names), None):
        found["genes"] = table[gene]
    for chrom, position, first in POSITION_COLUMNS:
        if chrom in names and position in names:
            found |= {
                "chrom": table[names[chrom]].map(spelling, na_action="ignore"),
                "start": pd.to_numeric(table[names[position]], errors="coerce") - first,
            }
            break
    if not found:
        raise InputError("The manifest needs a column 'gene', or 'chrom' and 'start', or Illumina's names for them.")
    return pd.DataFrame({name: values.to_numpy() for name, values in found.items()}, table.index)


def site_genes(manifest: Manifest, sites: pd.Index) -> pd.Series:
    """Each distinct gene of each of `sites`, indexed by site."""
    table = read_manifest(manifest)
    if "genes" not in table:
        raise InputError("The manifest has no column of genes.")
    cells = table.genes[table.index.isin(sites)].dropna()
    codes, distinct = pd.factorize(cells)
    lists = [
        [
            gene_key(gene)
            for gene in spelling(cell).replace(",", ";").split(";")
            if gene.strip().lower() not in MISSING_WORDS
        ]
        for cell in distinct
    ]
    genes = pd.Series([list(dict.fromkeys(own)) for own in lists], dtype=object)
    genes = genes.iloc[codes].set_axis(cells.index).explode().dropna()
    if genes.empty:
        raise InputError(f"The manifest has a gene for none of the {len(sites):,} sites, such as {sites[0]!r}.")
    # Replicate probes repeat a site, and with it its genes.
    return genes if cells.index.is_unique else genes[~pd.MultiIndex.from_arrays([genes.index, genes]).duplicated()]


def _read_file(path: Path) -> pd.DataFrame:
    """Illumina's file is large, and has sections of other shapes before and after the sites."""
    with open_bytes(path) as file:
        header = next((number for number, line in enumerate(islice(file, 20)) if line.startswith(b"IlmnID,")), None)
    if header is None:
        return read_table(path)
    table = pd.read_csv(
        path, skiprows=header, usecols=lambda name: fold(name) in USED_COLUMNS, dtype=str, index_col=False
    )
    if "IlmnID" not in table:
        raise InputError("The lines above the header 'IlmnID' have broken quotes or line ends.")
    return table[~table.IlmnID.eq("[Controls]").fillna(False).astype(bool).cummax()]
