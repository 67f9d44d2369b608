"""Manifests, which place sites in genes and on the genome."""

from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import TypeAlias

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from eaastats.core.columns import as_numbers
from eaastats.core.errors import InputError
from eaastats.core.options import Column
from eaastats.core.text import MISSING_WORDS, fold, spellings
from eaastats.io.files import FilePath, open_bytes, reading
from eaastats.io.genes import GeneLists, gene_key
from eaastats.io.sites import site_table
from eaastats.io.tables import read_table

Manifest: TypeAlias = pd.DataFrame | pd.Series | FilePath
GENE_COLUMNS = ("genes", "gene", "ucsc_refgene_name", "genesuniq", "symbol", "gene_symbol", "gene_name")
# Chromosome, position, and the number of the first base.
POSITION_COLUMNS = (("chrom", "start", 0), ("cpg_chrm", "cpg_beg", 0), ("chr", "mapinfo", 1), ("chr", "pos", 1))
USED_COLUMNS = {"ilmnid", *GENE_COLUMNS, *(name for pair in POSITION_COLUMNS for name in pair[:2])}


def read_manifest(source: Manifest) -> pd.DataFrame:
    """Read Illumina's or SeSAMe's manifest, or any table of sites with genes, positions or both.

    Returns
    -------
    DataFrame
        By site: ``genes``, separated by semicolons; and ``chrom`` and 0-based ``start``, where the source has them.
    """
    table, names = _manifest_table(source)
    found = {}
    if (genes := _gene_column(names)) is not None:
        found["genes"] = table[genes].array
    for chrom, position, first in POSITION_COLUMNS:
        if chrom in names and position in names:
            found["chrom"] = spellings(table[names[chrom]])
            found["start"] = as_numbers(table[names[position]]) - first
            break
    if not found:
        raise InputError("The manifest needs a column 'gene', or 'chrom' and 'start', or Illumina's names for them.")
    return pd.DataFrame(found, table.index)


def site_genes(manifest: Manifest, sites: pd.Index) -> GeneLists:
    """The genes of each of `sites`, which are distinct. Replicate probes repeat a site, and their genes are pooled."""
    table, names = _manifest_table(manifest)
    if (column := _gene_column(names)) is None:
        raise InputError("The manifest has no column of genes.")
    owners = sites.get_indexer(table.index)
    cells = pa.array(spellings(table[column][owners >= 0]), pa.string())
    lists = pc.split_pattern(pc.replace_substring(cells, ",", ";"), ";")
    found = GeneLists.of(sites, owners[owners >= 0], lists, _gene_or_gap)
    if not len(found.genes):
        raise InputError(f"The manifest has a gene for none of the {len(sites):,} sites, such as {sites[0]!r}.")
    return found


def _manifest_table(source: Manifest) -> tuple[pd.DataFrame, dict[str, Column]]:
    """The table by site, and its columns by their folded names."""
    if isinstance(source, pd.Series | pd.DataFrame):
        table = site_table(source.rename("genes").to_frame() if isinstance(source, pd.Series) else source)
    else:
        with reading(Path(source)):
            table = site_table(_read_file(Path(source)))
    return table, {fold(name): name for name in table}


def _gene_or_gap(cell: str) -> str | None:
    return None if cell.strip().lower() in MISSING_WORDS else gene_key(cell)


def _gene_column(names: Mapping[str, Column]) -> Column:
    return next((names[name] for name in GENE_COLUMNS if name in names), None)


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
