"""Methylation matrices, in either orientation and on any common scale."""

import re
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from eaastats.core.errors import InputError, listed, warn
from eaastats.core.matrices import (
    SCALE_NAMES,
    SCALES,
    as_matrix,
    likely_scale,
    looks_like_site,
    require_betas,
    site_id,
    site_ids,
    take_sites,
    with_replicates_averaged,
)
from eaastats.core.options import as_list, check_choice
from eaastats.io.grid import Grid, ParquetGrid, open_grid
from eaastats.io.tables import FilePath, read_table, reading
from eaastats.numerics import Array

SITE_CORNER = re.compile(r"id.?ref|probe|cpg|site|gene|region|target.?id|ilmn|attrib", re.IGNORECASE)
SAMPLE_CORNER = re.compile(r"sample|subject|patient|^id$", re.IGNORECASE)
SIGNAL = re.compile(
    r"(?P<sample>.*?)[\W_]*(?:(?P<unmethylated>unmethylated([\W_]?signal)?|signal[\W_]?a)"
    r"|(?P<methylated>methylated([\W_]?signal)?|signal[\W_]?b)|(?P<detection>detection[\W_]*p[\W_]?val(ue)?(\.\d+)?))",
    re.IGNORECASE,
)
DETECTION_LIMIT, OFFSET = 0.01, 100
Sites: TypeAlias = FilePath | pd.DataFrame | Iterable[object]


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
        samples, values = _from_signals(samples, values)
        ids = pd.Index(samples, name="sample")
        if not ids.is_unique:
            raise InputError(f"The matrix repeats sample {listed(map(repr, ids[ids.duplicated()].unique()), 3)}.")
        matrix = with_replicates_averaged(values if scale is None else _to_betas(values, scale), ids, site_ids(found))
    return matrix if wanted is None else matrix[wanted[wanted.isin(matrix.columns)]]


def betas_from_intensities(
    methylated: pd.DataFrame,
    unmethylated: pd.DataFrame,
    detection: pd.DataFrame | None = None,
    *,
    offset: float = OFFSET,
    limit: float = DETECTION_LIMIT,
) -> pd.DataFrame:
    """Compute M / (M + U + offset), missing where the detection p-value exceeds `limit`. Frames are matched by label.

    Examples
    --------
    >>> m, u, p = (pd.DataFrame({"cg1": pair}) for pair in ([600, 10], [300, 10], [0.001, 0.2]))
    >>> betas_from_intensities(m, u, p).cg1.tolist()
    [0.6, nan]
    """
    others = [unmethylated] if detection is None else [unmethylated, detection]
    for other in others:
        if set(other.index) != set(methylated.index) or set(other.columns) != set(methylated.columns):
            raise InputError("The intensities and detection p-values must have the same samples and sites.")
    m, u, *p = (frame.loc[methylated.index, methylated.columns].to_numpy(float) for frame in (methylated, *others))
    betas = _masked(_share(m, u, offset), p[0] if p else 0, limit)
    return as_matrix(pd.DataFrame(betas, methylated.index, methylated.columns))


def site_table(source: Sites) -> pd.DataFrame:
    """A table with its plain site ids as the index, from a file, a frame or a list."""
    table: Any = source
    if isinstance(source, str | PathLike):
        table = read_table(source)
        # A bare list has no header, so its first site was taken for one.
        if table.shape[1] == 1 and looks_like_site(table.columns[0]):
            table = [table.columns[0], *table.iloc[:, 0]]
    if not isinstance(table, pd.DataFrame):
        return pd.DataFrame(index=site_ids(table if isinstance(table, pd.Index) else as_list(table)).unique())
    if pd.api.types.is_integer_dtype(table.index):
        texts = [name for name, column in table.items() if not pd.api.types.is_numeric_dtype(column)]
        if not texts:
            raise InputError("The table has no column of site ids.")
        table = table.set_index(max(texts, key=lambda name: sum(map(looks_like_site, table[name][:50]))))
    table = table[table.index.notna()]
    return table.set_axis(site_ids(table.index))


def site_list(source: Sites) -> pd.Index:
    sites = site_table(source).index.unique()
    if not len(sites):
        raise InputError("The list of sites is empty.")
    return sites


def betas_at(betas: pd.DataFrame, sites: pd.Index, least: int, owner: str) -> tuple[Array, Array]:
    """Checked beta values at those of `sites` that the matrix has, and which these are."""
    values, present = take_sites(as_matrix(betas), sites)
    if present.sum() < least:
        raise InputError(
            f"The matrix has only {present.sum():,} of the {len(sites):,} sites of {owner}, and {least:,} are needed. "
            f"Its {betas.shape[1]:,} sites are named like {betas.columns[0]!r}, and those wanted like {sites[0]!r}."
        )
    return require_betas(values[:, present]), present


def _read_sites(
    grid: Grid | ParquetGrid, wanted: pd.Index | None, sites_in: str | None
) -> tuple[list[str], list[str], Array]:
    """Sample ids, site ids and values."""
    known = set() if wanted is None else set(wanted)
    named = np.flatnonzero([bool(name) for name in grid.columns])
    if (sites_in or _orientation(grid, known)) == "rows":
        sites, values = grid.read(None if wanted is None else lambda label: site_id(label) in known, named)
        samples, values, example = [grid.columns[column] for column in named], values.T, grid.first_rows[0]
    else:
        columns = (
            _site_columns(grid.columns, named) if wanted is None else np.flatnonzero(site_ids(grid.columns).isin(known))
        )
        sites, example = [grid.columns[column] for column in columns], grid.columns[0]
        samples, values = grid.read(None, columns) if sites else ([], np.empty(0))
    if not sites and wanted is not None:
        raise InputError(
            f"The file has none of the {len(known):,} sites wanted, such as {wanted[0]!r}; it has {example!r}."
        )
    if not values.size:
        raise InputError("The file holds no matrix.")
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


def _from_signals(labels: list[str], values: Array) -> tuple[list[str], Array]:
    """Combine each sample's signal and detection columns. A nameless detection column belongs to the sample before."""
    parts: dict[str, dict[str, Array]] = {}
    matches, sample = [SIGNAL.fullmatch(label) for label in labels], ""
    if not any(matches):
        return labels, values
    for label, match, row in zip(labels, matches, values, strict=True):
        sample = re.sub(r"(?i)[\W_]avg[\W_]?beta$", "", label) if match is None else match["sample"] or sample
        role = next((key for key in ("methylated", "unmethylated", "detection") if match and match[key]), "beta")
        if role in parts.setdefault(sample, {}):
            raise InputError(f"The matrix repeats sample {sample!r}.")
        parts[sample][role] = row
    for sample, own in parts.items():
        if "beta" not in own:
            if not {"methylated", "unmethylated"} <= own.keys():
                raise InputError(f"Sample {sample!r} needs both a methylated and an unmethylated signal.")
            own["beta"] = _share(own["methylated"], own["unmethylated"], OFFSET)
    return list(parts), np.stack(
        [_masked(own["beta"], own.get("detection", 0), DETECTION_LIMIT) for own in parts.values()]
    )


def _share(methylated: Array, unmethylated: Array, offset: float) -> Array:
    methylated = np.maximum(methylated, 0)
    total = methylated + np.maximum(unmethylated, 0) + offset
    return methylated / np.where(total > 0, total, np.nan)


def _masked(betas: Array, detection: Array | float, limit: float) -> Array:
    return np.where(detection > limit, np.nan, betas)


def _to_betas(values: Array, scale: str) -> Array:
    if scale != "beta" and values.size > 100 and likely_scale(values) == "beta" and np.nanmax(values, initial=0) > 0.55:
        raise InputError(f"The values lie between 0 and 1, so they look like beta values and not {SCALE_NAMES[scale]}.")
    with np.errstate(over="ignore"):
        return require_betas(SCALES[scale](values))
