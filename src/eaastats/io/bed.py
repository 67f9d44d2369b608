"""Regions of the genome, 0-based and without their end, as in BED."""

import re
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from eaastats.core.columns import numbers, resolve
from eaastats.core.errors import InputError, listed
from eaastats.core.levels import spelling
from eaastats.core.options import check_count
from eaastats.io.files import FilePath, read_text, reading
from eaastats.numerics import Array

Regions: TypeAlias = pd.DataFrame | FilePath
# R writes 100000 as 1e+05, and pandas as 100000.0. A spreadsheet's 1.23E+08 has lost digits.
POSITION = re.compile(r"[0-9]+(\.0)?|[0-9](\.[0-9]+)?e\+[0-9]+")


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
        start, end = np.maximum(centre - window // 2, 0), centre + (window + 1) // 2
    regions = pd.DataFrame(
        {
            "chrom": [spelling(name) for name in table[resolve(table, "chrom")]],
            "start": start.astype(int),
            "end": end.astype(int),
        }
    )
    names = pd.Index(table["name"]) if "name" in table else table.index
    if pd.api.types.is_numeric_dtype(names) or not names.is_unique or names.hasnans or "." in names:
        names = pd.Index(regions.chrom + ":" + regions.start.astype(str) + "-" + regions.end.astype(str))
    return regions.set_axis(names.rename(None))[~names.duplicated()]


def require_shared_chromosomes(ours: set[str], theirs: set[str], our_name: str, their_name: str) -> None:
    if not ours & theirs:
        bare = [{re.sub("^chr", "", name.lower()) for name in names} for names in (ours, theirs)]
        cause = (
            "one writes a 'chr' prefix and the other does not; make them agree"
            if bare[0] & bare[1]
            else "are they of one genome?"
        )
        raise InputError(
            f"No chromosome is in both {our_name} ({listed(sorted(ours), 3)}) and {their_name} "
            f"({listed(sorted(theirs), 3)}): {cause}"
        )


class Cover:
    """Tells which positions lie in any of the regions."""

    def __init__(self, regions: pd.DataFrame) -> None:
        ordered = regions.sort_values("start").groupby("chrom")
        self._spans = {
            chrom: (own.start.to_numpy(np.int32), np.maximum.accumulate(own.end.to_numpy(np.int32)))
            for chrom, own in ordered
        }

    def __call__(self, chrom: str, positions: Array) -> Array:
        if chrom not in self._spans:
            return np.zeros(len(positions), bool)
        starts, reach = self._spans[chrom]
        return positions < np.append(reach, -1)[starts.searchsorted(positions, "right") - 1]


def _read_bed(path: Path) -> pd.DataFrame:
    with reading(path):
        rows: list[list[str]] = []
        for number, line in enumerate(read_text(path).splitlines(), 1):
            cells = (
                [cell.strip(' "') for cell in line.split("\t")]
                if "\t" in line
                else re.split(r'"?[\s,;]+"?', line.strip(' "'))
            )
            if len(cells) > 2 and POSITION.fullmatch(cells[1]) and POSITION.fullmatch(cells[2]):
                rows.append([*cells, "", "", ""][:6])
            elif any(cells) and not line.startswith(("#", "track", "browser")):
                if not rows and not (len(cells) > 2 and cells[1][:1].isdigit() and cells[2][:1].isdigit()):
                    continue  # A title or a header.
                raise InputError(f"Line {number} is not a chromosome, a start and an end: {line[:60]!r}.")
        if not rows:
            raise InputError("The file has no lines of chromosome, start and end.")
        return pd.DataFrame(rows, columns=["chrom", "start", "end", "name", "score", "strand"]).replace(
            {"name": {"": "."}}
        )
