"""Per-site counts from sequencing: modkit's bedMethyl, and Bismark's coverage files and cytosine reports."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from eaastats.core.errors import InputError, listed
from eaastats.core.options import check_choice
from eaastats.io.files import FilePath, open_bytes, reading
from eaastats.numerics import Array

BYTES_PER_CHUNK = 2**23
MODIFICATIONS = ("5mC", "5mC+5hmC")
# By number of columns: where each field is.
LAYOUTS = {
    18: {"start": 1, "code": 3, "strand": 5, "coverage": 9, "modified": 11},
    7: {"start": 1, "strand": 2, "modified": 3, "plain": 4, "context": 5},
    6: {"start": 1, "modified": 4, "plain": 5},
}
WORDS = pa.dictionary(pa.int32(), pa.string())
Wanted = Callable[[str, Array], Array]


@dataclass(frozen=True)
class Counts:
    """One chromosome's sites, in order. `start` is the 0-based position of the CpG's C on the forward strand."""

    start: Array
    modified: Array
    coverage: Array


def read_bedmethyl(path: FilePath | Sequence[FilePath], *, modifications: str = "5mC") -> pd.DataFrame:
    """Read a bedMethyl or Bismark file as a row per CpG, with strands merged. Several files, as haplotypes, are added.

    Parameters
    ----------
    modifications : {"5mC", "5mC+5hmC"}
        Arrays and bisulfite see both. A file that was written with the two combined is used as it is.

    Returns
    -------
    DataFrame
        ``chrom``, ``start``, ``modified``, ``coverage`` and ``fraction``; ``.attrs`` says what was counted.
    """
    sample, counted = read_counts(path, modifications)
    table = pd.concat(
        [pd.DataFrame({"chrom": chrom, **vars(counts)}) for chrom, counts in sample.items()], ignore_index=True
    )
    table["fraction"] = table.modified / table.coverage.where(table.coverage > 0)
    table.attrs["modifications"] = listed(sorted(counted))
    return table


def read_counts(
    paths: FilePath | Sequence[FilePath], modifications: str, wanted: Wanted | None = None
) -> tuple[dict[str, Counts], set[str]]:
    """Each chromosome's `wanted` sites, and what the counts are of."""
    check_choice("modifications", modifications, MODIFICATIONS)
    pieces: dict[str, list[Counts]] = {}
    counted: set[str] = set()
    for path in map(Path, [paths] if isinstance(paths, str | PathLike) else paths):
        with reading(path):
            found = False
            for chunk in _chunks(path):
                for chrom, counts in _counts(chunk, modifications, counted, wanted):
                    pieces.setdefault(chrom, []).append(counts)
                    found = True
            if not found:
                raise InputError("The file has no calls of 5mC in CpGs.")
    return {chrom: _merged(pieces.pop(chrom)) for chrom in list(pieces)}, counted


def _chunks(path: Path) -> Iterator[pa.Table]:
    with open_bytes(path) as file:
        first = file.readline(2**16).removeprefix(b"\xef\xbb\xbf")
        while first and not (len(cells := first.split()) > 1 and cells[1].isdigit()):
            first = file.readline(2**16)
        if not first:
            return
        if len(cells) not in LAYOUTS:
            raise InputError(f"It has {len(cells)} columns, but bedMethyl has 18, and Bismark's files have 6 or 7.")
        fields = {"chrom": 0} | LAYOUTS[len(cells)]
        names = [
            next((name for name, own in fields.items() if own == place), str(place)) for place in range(len(cells))
        ]
        types = {name: WORDS if name in ("chrom", "code", "strand", "context") else pa.int32() for name in fields}
        options = csv.ConvertOptions(column_types=types, include_columns=list(fields), null_values=[])
        while text := b"".join([first, file.read(BYTES_PER_CHUNK), file.readline(2**16)]):
            first = b""
            try:
                # Older modkit puts spaces between the last columns.
                yield csv.read_csv(
                    pa.py_buffer(text.replace(b" ", b"\t")),
                    csv.ReadOptions(column_names=names),
                    csv.ParseOptions(delimiter="\t", quote_char=False),
                    options,
                )
            except pa.ArrowInvalid as error:
                raise InputError(f"The file is truncated or damaged: {str(error)[:160]}") from None


def _counts(
    chunk: pa.Table, modifications: str, counted: set[str], wanted: Wanted | None
) -> Iterator[tuple[str, Counts]]:
    chunk = chunk.unify_dictionaries().combine_chunks()

    def words(name: str) -> tuple[list[str], Array]:
        column = chunk[name].chunk(0)
        return column.dictionary.to_pylist(), column.indices.to_numpy()

    def where(name: str, *values: str) -> Array:
        distinct, codes = words(name)
        return np.isin(distinct, values).take(codes)

    start, modified = chunk["start"].to_numpy(), chunk["modified"].to_numpy()
    if "code" in chunk.column_names:
        methyl, hydroxy, both = (where("code", code, f"{code},CG,0") for code in "mhC")
        counted |= {name for name, rows in ((modifications, methyl), (MODIFICATIONS[1], both)) if rows.any()}
        # The rows of two modifications at one position share their reads.
        kept, coverage = methyl | both | (hydroxy & (modifications != "5mC")), chunk["coverage"].to_numpy() * ~hydroxy
    else:
        counted.add(MODIFICATIONS[1])
        start, coverage = start - 1, modified + chunk["plain"].to_numpy()
        kept = where("context", "CG") if "context" in chunk.column_names else np.ones(len(start), bool)
    if (modified < 0).any() or (coverage < 0).any() or ((modified > coverage) & (coverage > 0)).any():
        raise InputError("A site has more modified reads than reads, or a negative count.")
    start = start - where("strand", "-") if "strand" in chunk.column_names else start
    chroms, codes = words("chrom")
    rows = np.flatnonzero(kept)
    rows = rows[codes[rows].argsort(kind="stable")]
    for own in np.split(rows, np.flatnonzero(np.diff(codes[rows])) + 1) if len(rows) else ():
        chrom = chroms[codes[own[0]]]
        own = own if wanted is None else own[wanted(chrom, start[own])]
        yield chrom, _merged([Counts(start[own], modified[own], coverage[own])])


def _merged(pieces: list[Counts]) -> Counts:
    start, modified, coverage = (
        np.concatenate([getattr(piece, name) for piece in pieces]) for name in ("start", "modified", "coverage")
    )
    if (start[1:] > start[:-1]).all():
        return Counts(start, modified, coverage)
    order = start.argsort(kind="stable")
    opens = np.flatnonzero(np.diff(start[order], prepend=-2))
    return Counts(
        start[order[opens]], *(np.add.reduceat(values[order], opens, dtype=np.int32) for values in (modified, coverage))
    )
