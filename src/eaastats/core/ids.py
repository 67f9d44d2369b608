"""Matches samples between files by id, never by position."""

import re
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pandas as pd

from eaastats.core.columns import fold, resolve
from eaastats.core.errors import InputError, listed, warn
from eaastats.core.levels import spelling
from eaastats.core.options import Column
from eaastats.numerics import Array

# What commonly happens to ids on the way through another program, each with its undoing.
MANGLINGS: dict[str, Callable[[str], str]] = {
    "R put an X before ids that begin with a digit": lambda text: re.sub(r"^x(?=\d)", "", text),
    "the punctuation differs, as when R turns dashes into dots": lambda text: re.sub(r"\W|_", ".", text),
    "a spreadsheet dropped leading zeros": lambda text: text.lstrip("0"),
}


def id_keys(ids: Iterable[object], loose: bool = False) -> pd.Index:
    keys = [None if pd.isna(value) else fold(spelling(value)) for value in ids]
    for undo in MANGLINGS.values() if loose else ():
        keys = [key and undo(key) for key in keys]
    return pd.Index(keys, dtype=object)


def id_candidates(table: pd.DataFrame) -> Iterator[tuple[str, pd.Index]]:
    """The columns that could hold ids, the likeliest first. Row numbers come last."""
    numbered = table.index.name is None and pd.api.types.is_integer_dtype(table.index)
    if not numbered:
        yield "the index", table.index.to_flat_index()
    for name, column in table.items():
        fractional = pd.api.types.is_float_dtype(column) and (column % 1 > 0).any()
        if not fractional and column.nunique() > 0.3 * column.count():
            yield f"column {name!r}", pd.Index(column)
    if numbered:
        yield "the index", table.index


def locate(ids: pd.Index, table: pd.DataFrame, column: Column = None, loose: bool = False) -> Array:
    """For each id, its row in `table`, or -1. The table's ids are in `column`, or wherever most of them are found."""
    wanted = id_keys(ids, loose)
    candidates = (
        list(id_candidates(table))
        if column is None
        else [(f"column {column!r}", pd.Index(table[resolve(table, column)]))]
    )
    if isinstance(ids, pd.RangeIndex) and ids.name is None and column is None:
        candidates = [candidate for candidate in candidates if candidate[0] == "the index"]
    likeness = id_keys(ids, loose=True).dropna()
    source, theirs = max(candidates, key=lambda candidate: likeness.isin(id_keys(candidate[1], loose=True)).sum())
    known = id_keys(theirs, loose)
    if len(repeats := theirs[known.duplicated() & known.isin(wanted.dropna())]):
        raise InputError(
            f"In the sample table, {source} repeats {listed(map(repr, repeats.unique()), 3)}; give each sample one row."
        )
    rows = np.flatnonzero(~known.duplicated() & known.notna())
    found = np.append(rows, -1)[known[rows].get_indexer(wanted)]
    if (found < 0).any():
        _explain(ids[found < 0], len(ids), theirs[~known.isin(wanted)], source)
    return found


def align_samples(matrix: pd.DataFrame, samples: pd.DataFrame) -> Array:
    """For each row of `samples`, its row in the matrix, or -1."""
    if not isinstance(samples, pd.DataFrame):
        raise InputError(f"The samples must be a pandas DataFrame, not {type(samples).__name__}.")
    if matrix.index.equals(samples.index) and not isinstance(samples.index, pd.RangeIndex):
        return np.arange(len(samples))
    found, rows = locate(matrix.index, samples), np.full(len(samples), -1)
    rows[found[found >= 0]] = np.flatnonzero(found >= 0)
    if (rows < 0).any():
        warn(f"{(rows < 0).sum():,} of {len(rows):,} samples are not in the matrix.")
    return rows


def _explain(unmatched: pd.Index, total: int, spare: pd.Index, source: str) -> None:
    """Ids that differ only by a known accident are an error: going on would quietly analyse a subset."""
    counts = f"{len(unmatched):,} of {total:,} ids, such as {unmatched[0]!r}, are not in the sample table ({source})."
    ours, theirs = id_keys(unmatched).dropna(), id_keys(spare).dropna()
    if id_keys(ours, loose=True).isin(id_keys(theirs, loose=True)).any():
        causes = [cause for cause, undo in MANGLINGS.items() if ours.map(undo).isin(theirs.map(undo)).any()] or list(
            MANGLINGS
        )[:2]
        raise InputError(
            f"{counts} Likely cause: {listed(causes)}. Make them agree, or join with loose ids (--loose-ids)."
        )
    if any(min(len(a), len(b)) > 5 and (a in b or b in a) for a in ours[:20] for b in theirs[:5000]):
        counts += " Likely cause: one file's ids are a part of the other's, as a patient's is of a sample's barcode."
    elif len(spare):
        counts += f" It has others, such as {spare[0]!r}."
    if len(unmatched) == total:
        raise InputError(f"No ids match: {counts}")
    warn(counts)
