"""Per-site counts from sequencing: modkit's bedMethyl, and Bismark's coverage files and cytosine reports."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from eaastats.core.errors import InputError, listed
from eaastats.core.options import check_choice
from eaastats.io.files import FilePath, open_bytes, reading
from eaastats.numerics import Array
from eaastats.numerics.threads import thread_map

BYTES_PER_CHUNK = 2**22
LONGEST_LINE = 2**16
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
    sizes = [len(counts.start) for counts in sample.values()]
    chroms = pd.Series(list(sample)).repeat(sizes).array
    table = pd.DataFrame({"chrom": chroms, **vars(_joined(list(sample.values())))}, copy=False)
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
            found = list(_read_file(path, modifications, wanted))
            if not any(chunk for chunk, _ in found):
                raise InputError("The file has no calls of 5mC in CpGs.")
        for chunk, kinds in found:
            counted |= kinds
            for chrom in list(chunk):
                pieces.setdefault(chrom, []).append(chunk.pop(chrom))
    return {chrom: _merged(pieces.pop(chrom)) for chrom in list(pieces)}, counted


def _read_file(path: Path, modifications: str, wanted: Wanted | None) -> Iterator[tuple[dict[str, Counts], set[str]]]:
    """What `read_counts` gives, for each chunk of lines."""
    with open_bytes(path) as file:
        first = file.readline(LONGEST_LINE).removeprefix(b"\xef\xbb\xbf")
        while first and not (len(cells := first.split()) > 1 and cells[1].isdigit()):
            first = file.readline(LONGEST_LINE)
        if not first:
            return
        if len(cells) not in LAYOUTS:
            raise InputError(f"It has {len(cells)} columns, but bedMethyl has 18, and Bismark's files have 6 or 7.")
        chunks = _whole_lines(file, first)
        yield from thread_map(lambda text: _counts(_parse(text, len(cells)), modifications, wanted), chunks)


def _whole_lines(file: IO[bytes], first: bytes) -> Iterator[bytes]:
    while text := b"".join([first, file.read(BYTES_PER_CHUNK), file.readline(LONGEST_LINE)]):
        first = b""
        yield text


def _parse(text: bytes, width: int) -> pa.Table:
    fields = {0: "chrom"} | {place: name for name, place in LAYOUTS[width].items()}
    types = {name: WORDS if name in ("chrom", "code", "strand", "context") else pa.int32() for name in fields.values()}
    names = [fields.get(place, str(place)) for place in range(width)]
    # Older modkit puts spaces between the last columns.
    if b" " in text:
        text = b"\n".join([*map(bytes.rstrip, text.splitlines()), b""]).replace(b" ", b"\t")
    try:
        return csv.read_csv(
            pa.py_buffer(text),
            csv.ReadOptions(column_names=names, use_threads=False),
            csv.ParseOptions(delimiter="\t", quote_char=False),
            csv.ConvertOptions(column_types=types, include_columns=list(types), null_values=[]),
        )
    except pa.ArrowInvalid as error:
        raise InputError(f"The file is truncated or damaged: {str(error)[:160]}") from None


def _counts(chunk: pa.Table, modifications: str, wanted: Wanted | None) -> tuple[dict[str, Counts], set[str]]:
    if not len(chunk):
        return {}, set()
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
        counted = {name for name, rows in ((modifications, methyl), (MODIFICATIONS[1], both)) if rows.any()}
        # The rows of two modifications at one position share their reads.
        kept = methyl | both | (hydroxy & (modifications != "5mC"))
        coverage = chunk["coverage"].to_numpy() * ~hydroxy
    else:
        counted = {MODIFICATIONS[1]}
        start, coverage = start - 1, modified + chunk["plain"].to_numpy()
        kept = where("context", "CG") if "context" in chunk.column_names else np.ones(len(start), bool)
    if (modified < 0).any() or (coverage < 0).any() or ((modified > coverage) & (coverage > 0)).any():
        raise InputError("A site has more modified reads than reads, or a negative count.")
    start = start - where("strand", "-") if "strand" in chunk.column_names else start
    chroms, codes = words("chrom")
    rows = np.flatnonzero(kept)
    rows = rows[codes[rows].argsort(kind="stable")]
    found = {}
    for own in np.split(rows, np.flatnonzero(np.diff(codes[rows])) + 1) if len(rows) else ():
        chrom = chroms[codes[own[0]]]
        own = own if wanted is None else own[wanted(chrom, start[own])]
        found[chrom] = _merged([Counts(start[own], modified[own], coverage[own])])
    return found, counted


def _joined(pieces: list[Counts]) -> Counts:
    return Counts(*map(np.concatenate, zip(*(vars(piece).values() for piece in pieces), strict=True)))


def _merged(pieces: list[Counts]) -> Counts:
    """In order, with the counts at one position added."""
    whole = _joined(pieces)
    if (whole.start[1:] > whole.start[:-1]).all():
        return whole
    order = whole.start.argsort(kind="stable")
    opens = np.flatnonzero(np.diff(whole.start[order], prepend=-2))
    totals = (np.add.reduceat(values[order], opens, dtype=np.int32) for values in (whole.modified, whole.coverage))
    return Counts(whole.start[order[opens]], *totals)
