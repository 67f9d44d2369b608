"""Whether a list of genes is expressed specifically in any cell type: EWCE (Skene and Grant 2016)."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from eaastats.core.columns import as_numbers, numbers
from eaastats.core.errors import InputError
from eaastats.core.options import Seed, as_list, as_seed, check_resampling
from eaastats.core.result import Result
from eaastats.io.annotation import gene_key
from eaastats.methylation.enrichment import enrichment_result
from eaastats.numerics import Array
from eaastats.numerics.resampling import block_sizes, resampling_p
from eaastats.numerics.urns import subset_sums

FEWEST_GENES = 4


def cell_type_enrichment(
    genes: Iterable[object],
    expression: pd.DataFrame,
    *,
    background: Iterable[object] | None = None,
    gene_features: pd.DataFrame | None = None,
    n_resamples: int = 9999,
    rng: Seed = 0,
) -> Result:
    """Compare the genes' summed specificity for each cell type with that of random lists.

    Parameters
    ----------
    expression : DataFrame
        Mean expression, genes x cell types, not logged.
    background : list, optional
        The genes that could have been listed. Default: all in `expression`.
    gene_features : DataFrame, optional
        ``length`` and ``gc`` by gene. Each random gene then matches a listed one in the deciles of both.
    """
    check_resampling(n_resamples=n_resamples)
    table = _by_gene(expression).pipe(
        lambda own: pd.DataFrame({name: as_numbers(column) for name, column in own.items()}, own.index)
    )
    if table.shape[1] < 2 or not (table >= 0).all(axis=None) or not (table.sum() > 0).all():
        raise InputError(
            "Expression needs two or more cell types, and values that are neither missing, negative nor all zero."
        )
    shares = table / table.sum()
    specificity, listed_genes = (
        shares.div(shares.sum(axis=1) + 1e-12, axis=0),
        {gene_key(gene) for gene in as_list(genes)},
    )
    if background is not None:
        specificity = specificity[specificity.index.isin(listed_genes | {gene_key(gene) for gene in background})]
    cells = (
        pd.Series(0, specificity.index)
        if gene_features is None
        else _size_classes(_by_gene(gene_features).reindex(specificity.index))
    )
    values, hit = specificity.loc[cells.index].to_numpy(), cells.index.isin(listed_genes)
    counts = (
        f"{hit.sum():,} of {len(listed_genes):,} genes are among the {len(cells):,} with "
        f"expression{' and features' * (gene_features is not None)}."
    )
    if hit.sum() < FEWEST_GENES or hit.all():
        raise InputError(
            f"{counts} It takes {FEWEST_GENES}, and others to compare with; the table's genes are like "
            f"{table.index[0]!r}."
        )
    random = np.random.default_rng(as_seed(rng))
    classes = [(values[cells == cell], int(hit[cells == cell].sum())) for cell in np.unique(cells[hit])]
    null: Array = np.vstack(
        [
            np.sum([subset_sums(*own, size, random) for own in classes], axis=0)
            for size in block_sizes(n_resamples, max(len(own) for own, _ in classes) // 8)
        ]
    )
    observed, spread = values[hit].sum(axis=0), null.std(axis=0)
    fields = {
        "set": list(map(str, table)),
        "measure": "fold_enrichment",
        "estimate": observed / np.maximum(null.mean(axis=0), 1e-300),
        "statistic": (observed - null.mean(axis=0)) / np.where(spread > 1e-12, spread, np.nan),
        "p_value": resampling_p(null.T, observed),
        "n": len(cells),
        "n_level": hit.sum(),
    }
    matched = ", matched on deciles of gene length and GC content" * (gene_features is not None)
    methods = (
        f"The genes' summed specificity for each cell type (EWCE) was compared with {n_resamples:,} random "
        f"lists{matched}. {counts} q-values are Benjamini-Hochberg's across cell types."
    )
    return enrichment_result(
        "cell_type_enrichment", "Enrichment in cell types", [pd.DataFrame(fields)], methods, [counts]
    )


def _by_gene(table: pd.DataFrame) -> pd.DataFrame:
    """Genes are the index, or else the first column. A repeated gene keeps its first row."""
    table = table.set_index(table.columns[0]) if isinstance(table.index, pd.RangeIndex) else table
    table = table.set_axis([gene_key(gene) for gene in table.index])
    return table[~table.index.duplicated()].sort_index()


def _size_classes(features: pd.DataFrame) -> pd.Series:
    known = pd.DataFrame({name: numbers(features, name) for name in ("length", "gc")}, features.index).dropna()
    return np.ceil(10 * known.rank(pct=True, method="max")).astype(int) @ np.array([11, 1])
