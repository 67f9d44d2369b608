"""Methylation matrices, in either orientation and on any common scale."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from eaastats.core.errors import InputError, listed, warn
from eaastats.core.matrices import (
    SCALE_NAMES,
    SCALES,
    likely_scale,
    looks_like_site,
    require_betas,
    site_id,
    site_ids,
    with_replicates_averaged,
)
from eaastats.core.options import check_choice
from eaastats.io.files import FilePath, reading
from eaastats.io.grid import Grid, open_grid
from eaastats.io.parquet import ParquetGrid
from eaastats.io.signals import from_signals
from eaastats.io.sites import Sites, site_list
from eaastats.numerics import Array

SITE_CORNER = re.compile(r"id.?ref|probe|cpg|site|gene|region|target.?id|ilmn|attrib", re.IGNORECASE)
SAMPLE_CORNER = re.compile(r"sample|subject|patient|^id$", re.IGNORECASE)


def read_methylation(
    path: FilePath, sites: Sites | None = None, *, scale: str | None = "beta", sites_in: str | None = None
) -> pd.DataFrame:
    """Read a matrix as beta values, samples x sites: delimited text (also gzipped), Parquet or a GEO series matrix.

    Ids such as ``GENE_cg00000029`` and ``cg00000029_TC21`` become plain, and replicate probes are averaged. Columns
    of methylated and unmethylated signal become beta values, and columns of detection p-values mask them.

    Parameters
    ----------
    sites : list of ids, or a table or file that has them, optional
        Keep only those of these sites that the file has. The rest is never held in memory.
    scale : {"beta", "m", "percent", "centred", None}
        What the file holds; ``"centred"`` is beta - 0.5. None takes any numbers as they are, such as expression.
    sites_in : {"rows", "columns"}, optional
        Needed only when the ids do not show it.
    """
    scale = scale.lower().replace("centered", "centred") if isinstance(scale, str) else scale
    check_choice("scale", scale, [*SCALES, None])
    check_choice("sites_in", sites_in, ["rows", "columns", None])
    path, wanted = Path(path), None if sites is None else site_list(sites)
    with reading(path):
        with open_grid(path) as grid:
            samples, found, values = _read_sites(grid, wanted, sites_in)
        samples, values = from_signals(samples, values)
        ids = pd.Index(samples, name="sample")
        if not ids.is_unique:
            raise InputError(f"The matrix repeats sample {listed(map(repr, ids[ids.duplicated()].unique()), 3)}.")
        matrix = with_replicates_averaged(values if scale is None else _to_betas(values, scale), ids, site_ids(found))
    return matrix if wanted is None else matrix[wanted[wanted.isin(matrix.columns)]]


def _read_sites(
    grid: Grid | ParquetGrid, wanted: pd.Index | None, sites_in: str | None
) -> tuple[list[str], list[str], Array]:
    """Sample ids, site ids and values."""
    known = set() if wanted is None else set(wanted)
    named = np.flatnonzero([bool(name) for name in grid.columns])
    if (sites_in or _orientation(grid, known)) == "rows":
        sites, values = grid.read(None if wanted is None else lambda label: site_id(label) in known, named)
        samples = [grid.columns[column] for column in named]
        values = values.T
        example = grid.first_rows[0]
    elif looks_like_site(grid.corner):
        raise InputError(f"The first column, {grid.corner!r}, is a site; it must hold the samples' ids.")
    else:
        if wanted is None:
            columns = _site_columns(grid.columns, named)
        else:
            columns = np.flatnonzero(site_ids(grid.columns).isin(known))
        sites = [grid.columns[column] for column in columns]
        example = grid.columns[0]
        samples, values = grid.read(None, columns) if sites else ([], np.empty(0))
    if not sites and wanted is not None:
        raise InputError(
            f"The file has none of the {len(known):,} sites wanted, such as {wanted[0]!r}; it has {example!r}."
        )
    if not values.size:
        raise InputError("The file holds no matrix.")
    if "" in samples or "" in sites:
        raise InputError("A row has values but no id.")
    return samples, sites, values


def _site_columns(labels: list[str], named: Array) -> Array:
    """Among probes, a few columns such as age or sex are not sites."""
    odd = [place for place in {*named[:30], *named[-30:]} if not looks_like_site(labels[place])]
    if len(odd) > min(len(named), 60) / 2 or not any(looks_like_site(labels[place]) for place in named[:30]):
        return named
    if odd:
        warn(f"Left out of the matrix, as they are not sites: {listed(labels[place] for place in sorted(odd))}.")
    return np.setdiff1d(named, odd)


def _orientation(grid: Grid | ParquetGrid, wanted: set[str]) -> str:
    def share(labels: list[str]) -> float:
        return float(
            np.mean([looks_like_site(label) or site_id(label) in wanted for label in labels[:1000]] or [False])
        )

    across, down = share(grid.columns), share(grid.first_rows)
    if across != down:
        return "columns" if across > down else "rows"
    if SITE_CORNER.search(grid.corner) or SAMPLE_CORNER.search(grid.corner):
        return "rows" if SITE_CORNER.search(grid.corner) else "columns"
    raise InputError(
        "The ids do not show which way the matrix lies; say so with sites_in='rows' or sites_in='columns'."
    )


def _to_betas(values: Array, scale: str) -> Array:
    if scale != "beta" and values.size > 100 and likely_scale(values) == "beta" and np.nanmax(values, initial=0) > 0.55:
        raise InputError(f"The values lie between 0 and 1, so they look like beta values and not {SCALE_NAMES[scale]}.")
    with np.errstate(over="ignore"):
        return require_betas(SCALES[scale](values))
