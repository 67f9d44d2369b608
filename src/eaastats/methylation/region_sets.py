"""Overlap of a list of sites with sets of regions, such as where transcription factors bind."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from eaastats.core.errors import InputError
from eaastats.core.progress import progress
from eaastats.core.result import Result
from eaastats.io.annotation import Manifest, read_manifest
from eaastats.io.bed import Cover, Regions, read_regions, require_shared_chromosomes
from eaastats.io.sites import Sites
from eaastats.methylation.enrichment import enrichment_result, site_lists
from eaastats.numerics import Array
from eaastats.numerics.urns import lancaster

CAPTIONS = {"data_sets": "Each data set's own overlap, before combination"}


def region_enrichment(
    sites: Any, region_sets: Mapping[str, Regions | Sequence[Regions]], *, manifest: Manifest, background: Sites
) -> Result:
    """Test whether `sites` lie in each set of regions more often than the `background` sites do.

    Parameters
    ----------
    region_sets : dict
        From a name to a BED file or frame, or to a list of them, such as one factor's data sets. Those are combined by
        Lancaster's method, allowing for how much they overlap each other.
    manifest : file or table
        The sites' positions, on the same genome build as the regions.
    """
    from scipy.stats import hypergeom

    lists, universe = site_lists(sites, background)
    places = read_manifest(manifest).reindex(columns=["chrom", "start"]).dropna()
    places = places[places.index.isin(universe) & ~places.index.duplicated()]
    chosen = {sign: mask for sign, own in lists.items() if (mask := places.index.isin(own)).any()}
    if not chosen or not region_sets:
        raise InputError(
            f"There are {len(region_sets)} sets of regions, and the manifest has a position for "
            f"{places.index.isin(lists['all']).sum()} of the sites."
        )
    chromosomes, combined, each = places.groupby("chrom").indices, [], []
    for name, sources in progress(region_sets.items(), "Region sets", len(region_sets)):
        inside = sparse.vstack(
            [
                _inside(places, chromosomes, own, name)
                for own in (sources if isinstance(sources, list | tuple) else [sources])
            ]
        ).tocsr()
        sizes, total = inside.sum(axis=1), len(places)
        covariance = (inside @ inside.T).toarray() / total - np.outer(sizes, sizes) / total**2
        used = np.diag(covariance) > 0
        correlation = covariance[np.ix_(used, used)] / np.sqrt(np.outer(*[np.diag(covariance)[used]] * 2))
        for sign, mask in chosen.items():
            observed, expected = inside @ mask.astype(float), sizes * mask.mean()
            p_value, keys = (
                hypergeom.sf(observed - 1, total, sizes, mask.sum()),
                {"set": name, "variable": f"{sign} sites"},
            )
            each.append(
                pd.DataFrame(
                    keys
                    | {
                        "data_set": np.arange(len(sizes)) + 1,
                        "observed": observed,
                        "expected": expected,
                        "p_value": p_value,
                    }
                )
            )
            fields = {"p_value": np.nan, "note": "not estimable: the regions hold none, or all, of the background"}
            if used.any():
                fields = {
                    "estimate": observed.sum() / expected.sum(),
                    "p_value": lancaster(p_value[used], np.sqrt(sizes[used]), correlation),
                }
            combined.append(
                keys
                | {"measure": "fold_enrichment", "statistic": observed.mean(), "n": total, "n_level": sizes.mean()}
                | fields
            )
    notes = [
        f"{chosen['all'].sum():,} of {len(lists['all']):,} sites and {len(places):,} of {len(universe):,} background "
        "sites have a position."
    ]
    methods = (
        "Overlap with each data set of regions was tested against the background sites by a one-sided Fisher "
        "test, which "
        "takes sites as independent. A set's data sets were combined by Lancaster's method, weighted by the root "
        "of their "
        f"size and allowing for their correlation. {notes[0]} q-values are Benjamini-Hochberg's across sets."
    )
    tables = [own for _, own in pd.DataFrame(combined).groupby("variable", sort=False)]
    return enrichment_result(
        "region_enrichment",
        "Enrichment in regions",
        tables,
        methods,
        notes,
        details={"data_sets": pd.concat(each, ignore_index=True)},
        captions=CAPTIONS,
    )


def _inside(places: pd.DataFrame, chromosomes: Mapping[Any, Array], source: Any, name: str) -> sparse.csr_array:
    """Illumina's manifests write chromosomes without the prefix that BED files have."""
    regions = read_regions(source)
    regions["chrom"] = regions.chrom.str.removeprefix("chr")
    bare = {chrom.removeprefix("chr"): rows for chrom, rows in chromosomes.items()}
    require_shared_chromosomes(set(bare), set(regions.chrom), "the manifest", f"set {name!r}")
    cover, starts, inside = Cover(regions), places.start.to_numpy(np.int32), np.zeros((1, len(places)))
    for chrom, rows in bare.items():
        inside[0, rows] = cover(chrom, starts[rows])
    return sparse.csr_array(inside)
