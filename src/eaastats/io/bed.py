"""Regions of the genome, 0-based and without their end, as in BED."""

import re
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from eaastats.core.columns import numbers, resolve
from eaastats.core.errors import InputError, listed
from eaastats.core.options import check_count
from eaastats.core.text import spellings
from eaastats.io.files import FilePath, read_text, reading
from eaastats.numerics import Array

Regions: TypeAlias = pd.DataFrame | FilePath
# R writes 100000 as 1e+05, and pandas as 100000.0. A spreadsheet's 1.23E+08 has lost digits.
POSITION = r"^([0-9]+(\.0)?|[0-9](\.[0-9]+)?e\+[0-9]+)$"


def read_regions(source: Regions, *, window: int | None = None) -> pd.DataFrame:
    """Read a BED file, or check a frame with ``chrom``, ``start`` and perhaps ``end`` and ``strand``.

    Regions are indexed by their names where each has its own, and otherwise as ``chr1:100-200``.

    Parameters
    ----------
    window : int, optional
        Replace each region by this many bases centred on its start site, which on the minus strand is its last base.

    Examples
    --------
    >>> read_regions(pd.DataFrame({"chrom": ["chr1"], "start": [5000]}), window=2000).index.tolist()
    ['chr1:4000-6000']
    """
    table = source if isinstance(source, pd.DataFrame) else _read_bed(Path(source))
    start = numbers(table, "start")
    end = numbers(table, "end") if "end" in table else start + 1
    if not len(table) or not ((start >= 0) & (end >= start) & (end < 2**31)).all():
        raise InputError("There must be regions, each with a start from 0 and an end that is not before it.")
    if window is not None:
        check_count("window", window, 1, 10**8)
        centre = np.where(table["strand"] == "-", end - 1, start) if "strand" in table else start
        start = np.maximum(centre - window // 2, 0)
        end = centre + (window + 1) // 2
    chroms = pa.array(spellings(table[resolve(table, "chrom")]), pa.string())
    if chroms.null_count:
        raise InputError("Every region needs a chromosome.")
    regions = pa.table({"chrom": chroms, "start": start.astype(int), "end": end.astype(int)})
    names = pd.Index(table["name"]) if "name" in table else table.index
    if not (pd.api.types.is_numeric_dtype(names) or names.hasnans or (names == ".").any() or not names.is_unique):
        return regions.to_pandas().set_axis(names.rename(None))
    spans = pc.binary_join_element_wise(regions["start"].cast(pa.string()), regions["end"].cast(pa.string()), "-")
    places = pc.binary_join_element_wise(chroms, spans, ":")
    named = regions.to_pandas().set_axis(pd.Index(places.to_pandas()))
    return named if len(places.unique()) == len(places) else named[~named.index.duplicated()]


def require_shared_chromosomes(ours: set[str], theirs: set[str], our_name: str, their_name: str) -> None:
    if not ours & theirs:
        bare = [{re.sub("^chr", "", name.lower()) for name in names} for names in (ours, theirs)]
        cause = "are they of one genome?"
        if bare[0] & bare[1]:
            cause = "one writes a 'chr' prefix and the other does not; make them agree"
        raise InputError(
            f"No chromosome is in both {our_name} ({listed(sorted(ours), 3)}) and {their_name} "
            f"({listed(sorted(theirs), 3)}): {cause}"
        )


class Cover:
    """Tells which positions lie in any of the regions."""

    def __init__(self, regions: pd.DataFrame) -> None:
        start = regions.start.to_numpy(np.int32)
        end = regions.end.to_numpy(np.int32)
        self._spans = {}
        for chrom, rows in regions.groupby("chrom").indices.items():
            ordered = rows[start[rows].argsort()]
            self._spans[chrom] = start[ordered], np.maximum.accumulate(end[ordered])

    @property
    def chromosomes(self) -> set[str]:
        return set(self._spans)

    def __call__(self, chrom: str, positions: Array) -> Array:
        if chrom not in self._spans:
            return np.zeros(len(positions), bool)
        starts, reach = self._spans[chrom]
        return positions < np.append(reach, -1)[starts.searchsorted(positions, "right") - 1]


def _read_bed(path: Path) -> pd.DataFrame:
    with reading(path):
        lines = read_text(path).splitlines()
        chrom, start, end, name, _, strand = _first_cells(lines, 6)
        valid = _matches(start, POSITION) & _matches(end, POSITION)
        for row in np.flatnonzero(~valid).tolist():
            line = lines[row]
            ignored = not line.strip(' \t",;') or line.startswith(("#", "track", "browser"))
            numbered = all(cells[row].as_py()[:1].isdigit() for cells in (start, end))
            is_title = not numbered and row < (valid.argmax() if valid.any() else len(lines))
            if not (ignored or is_title):
                raise InputError(f"Line {row + 1} is not a chromosome, a start and an end: {line[:60]!r}.")
        if not valid.any():
            raise InputError("The file has no lines of chromosome, start and end.")
        name = pc.if_else(pc.equal(name, ""), ".", name)
        table = pa.table({"chrom": chrom, "start": start, "end": end, "name": name, "strand": strand}).filter(valid)
        numeric = {key: table[key].cast(pa.float64()).to_numpy() for key in ("start", "end")}
        return table.drop_columns(list(numeric)).to_pandas().assign(**numeric)


def _first_cells(lines: list[str], count: int) -> list[pa.Array]:
    """Columns of text. A line without tabs is split at spaces, commas and semicolons."""
    tabbed = [line if "\t" in line else re.sub(r'"?[\s,;]+"?', "\t", line.strip(' "')) for line in lines]
    padded = pc.binary_join_element_wise(pa.array(tabbed, pa.string()), "\t" * count, "")
    cells = pc.split_pattern(padded, "\t", max_splits=count)
    return [
        pc.ascii_trim(cells.values.take(np.arange(place, len(cells.values), count + 1)), ' "') for place in range(count)
    ]


def _matches(cells: pa.Array, pattern: str) -> Array:
    return pc.match_substring_regex(cells, pattern).to_numpy(zero_copy_only=False)
