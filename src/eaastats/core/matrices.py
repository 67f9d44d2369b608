"""Methylation matrices at the door: site ids, scales, and picking sites by label."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from eaastats.core.errors import InputError, listed
from eaastats.numerics import Array

PROBE = re.compile(r"(?:.*_)?(cg\d+|ch\.\w+\.\d+[FR]?|rs\d+)(?:_[TB][CO]\d+)?", re.IGNORECASE)
REGION = re.compile(r"(\d+|[XYM]):\d+([:_.-]\d+)?$|chr.+[:_.-]\d", re.IGNORECASE)
# Normalisation can leave a beta value slightly outside 0 to 1.
OVERSHOOT = 0.05
SCALES = {
    "beta": lambda values: values,
    "m": lambda values: 1 / (1 + np.exp2(-values)),
    "percent": lambda values: values / 100,
    "centred": lambda values: values + 0.5,
}
SCALE_NAMES = {"beta": "beta values", "m": "M-values", "percent": "percentages", "centred": "beta - 0.5"}


def site_id(label: object) -> str:
    """A probe's plain id, without a gene before it or EPICv2's suffix after it."""
    text = str(label).strip()
    if "_" not in text and not text.startswith(("CG", "Cg")):
        return text
    match = PROBE.fullmatch(text)
    return text if match is None else match[1][:2].lower() + match[1][2:]


def site_ids(labels: Iterable[object]) -> pd.Index:
    """Most lists are plain already, which one look at all their characters shows."""
    texts = labels.to_numpy(object) if isinstance(labels, pd.Index | pd.Series) else np.fromiter(labels, object)
    if pd.api.types.infer_dtype(texts, skipna=False) == "string":
        characters = "".join(texts.tolist())
        if characters.isascii() and not any(mark in characters for mark in "_C \t\r\n"):
            return pd.Index(texts, dtype=object, copy=False)
    return pd.Index([site_id(label) for label in texts], dtype=object)


def looks_like_site(label: object) -> bool:
    text = str(label).strip()
    return bool(PROBE.fullmatch(text) or REGION.match(text))


def as_matrix(matrix: pd.DataFrame) -> pd.DataFrame:
    """Floats, samples x sites, with plain site ids and replicate probes averaged. Clean values are not copied."""
    if not isinstance(matrix, pd.DataFrame):
        raise InputError(
            f"The matrix must be a DataFrame of samples x sites, not {type(matrix).__name__}; read_methylation "
            "reads files."
        )
    if matrix.empty:
        raise InputError(f"The matrix has {len(matrix)} samples and {matrix.shape[1]} sites.")
    if all(map(looks_like_site, matrix.index[:5])) and not any(map(looks_like_site, matrix.columns[:5])):
        raise InputError("The matrix has sites in its rows, but must be samples x sites; transpose it with .T.")
    if not matrix.index.is_unique:
        raise InputError(
            f"The matrix repeats sample {listed(map(repr, matrix.index[matrix.index.duplicated()].unique()), 3)}."
        )
    types = set(matrix.dtypes)
    if not all(map(pd.api.types.is_numeric_dtype, types)):
        name = next(name for name, dtype in matrix.dtypes.items() if not pd.api.types.is_numeric_dtype(dtype))
        raise InputError(f"Column {name!r} of the matrix is not numeric. If it holds sample ids, make it the index.")
    plain = all(dtype == np.float32 or dtype == np.float64 for dtype in types)
    values = matrix.to_numpy() if plain else matrix.to_numpy(float, na_value=np.nan)
    return with_replicates_averaged(values, matrix.index, site_ids(matrix.columns))


def with_replicates_averaged(values: Array, samples: pd.Index, sites: pd.Index) -> pd.DataFrame:
    if not sites.is_unique:
        first, repeated = ~sites.duplicated(), sites.duplicated(keep=False)
        means = pd.DataFrame(values[:, repeated].T).groupby(sites[repeated], sort=False).mean()
        values, sites = values[:, first], sites[first]
        values[:, sites.get_indexer(means.index)] = means.to_numpy().T
    return pd.DataFrame(values, index=samples, columns=sites, copy=False)


def likely_scale(values: Array) -> str | None:
    low = np.fmin.reduce(values, axis=None, initial=np.nan)
    high = np.fmax.reduce(values, axis=None, initial=np.nan)
    if not (low < -OVERSHOOT or high > 1 + OVERSHOOT):
        return "beta"
    if max(-low, high) <= 0.5 + OVERSHOOT:
        return "centred"
    if low >= 0:
        return "percent" if high <= 100 else None
    return "m" if max(-low, high) < 40 else None


def require_betas(values: Array, what: str = "The matrix") -> Array:
    scale = likely_scale(values)
    if scale != "beta":
        hint = "Are they intensities, or is there a code for missing?"
        if scale:
            hint = f"They look like {SCALE_NAMES[scale]}; convert them with read_methylation's scale={scale!r}."
        raise InputError(
            f"{what} must hold beta values, from 0 to 1, but runs from {np.nanmin(values):.4g} to "
            f"{np.nanmax(values):.4g}. {hint}"
        )
    return values


def take_sites(matrix: pd.DataFrame, sites: pd.Index) -> tuple[Array, Array]:
    """The values at `sites`, missing where the matrix lacks one, and which of them it has."""
    columns = matrix.columns.get_indexer(sites)
    values = matrix.to_numpy()[:, columns].astype(float, copy=False)
    values[:, columns < 0] = np.nan
    return values, columns >= 0


def m_values(betas: Array) -> Array:
    """Base-2 logits. Values of exactly 0 or 1 are moved just inside."""
    inside = np.clip(betas, 1e-4, 1 - 1e-4)
    return np.log2(inside / (1 - inside))


def betas_at(betas: pd.DataFrame, sites: pd.Index, least: int, owner: str) -> tuple[Array, Array]:
    """Checked beta values at those of `sites` that the matrix has, and which these are."""
    values, present = take_sites(as_matrix(betas), sites)
    if present.sum() < least:
        raise InputError(
            f"The matrix has only {present.sum():,} of the {len(sites):,} sites of {owner}, and {least:,} are needed. "
            f"Its {betas.shape[1]:,} sites are named like {betas.columns[0]!r}, and those wanted like {sites[0]!r}."
        )
    return require_betas(values if present.all() else values[:, present]), present


def side_by_side(matrix: pd.DataFrame, extras: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([matrix, extras.set_axis(matrix.index)], axis=1) if extras.shape[1] else matrix
