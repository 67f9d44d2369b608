"""Streams a delimited matrix of numbers, keeping only the wanted rows or columns.

Lines that are not wanted are never parsed, which is what makes picking a few sites from a large file quick.
"""

import csv
import io
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from eaastats.core.errors import InputError
from eaastats.core.progress import progress
from eaastats.core.text import MISSING_NUMBER_WORDS
from eaastats.io.files import open_bytes, read_text
from eaastats.io.layout import SUMMARY_ROW, UNIT
from eaastats.io.parquet import ParquetGrid
from eaastats.io.tables import PARQUET, read_table
from eaastats.io.workbooks import WORKBOOKS
from eaastats.numerics import Array
from eaastats.numerics.threads import thread_map

LARGEST_DECODED = 2**24
BYTES_PER_BATCH = 2**21
GAPS = sorted({spelling for word in MISSING_NUMBER_WORDS for spelling in (word, word.upper(), word.title(), "NaN")})


def _as_utf8(path: Path) -> IO[bytes]:
    """A small file may be in any encoding. One too large for a spreadsheet to have saved is read as UTF-8."""
    if path.stat().st_size < LARGEST_DECODED // (8 if path.suffix.lower() == ".gz" else 1):
        return io.BytesIO(read_text(path).replace("\r\n", "\n").replace("\r", "\n").encode())
    return open_bytes(path)


class Row(NamedTuple):
    """`cells` follow the label, and are None if nothing does."""

    number: int
    label: str
    cells: bytes | None


class Grid:
    """`columns` and `first_rows` are the labels along the two edges; `corner` is the cell where they meet."""

    def __init__(self, file: IO[bytes]) -> None:
        self._lines = self._content(file)
        head = list(islice(self._lines, 3))
        head += islice(self._lines, 30 if head and len(head[-1][1]) < 2**16 else 0)
        if len(head) < 2:
            raise InputError("The file holds no matrix.")
        body = head[len(head) // 2][1] + head[-1][1]
        self._separator = next((mark for mark in (b"\t", b";", b",", b"|") if mark in body), b" ")
        records = [self._cells(line) for _, line in head]
        filled = [sum(map(bool, record)) for record in records]
        widest = max(filled)
        full = (
            row for row, count in enumerate(filled) if count >= widest - 1 and (widest == 2 or any(records[row][1:]))
        )
        start = next(full, None)
        if start is None:
            raise InputError("The file holds no matrix: its lines are not separated into the same columns.")
        header, first = records[start], start + 1
        if first < len(records) and all(UNIT.fullmatch(cell) for cell in records[first] if cell):
            first += 1
        if not (below := records[first:]):
            raise InputError("The matrix has a header but no rows.")
        # R leaves the corner out.
        self.corner, *self.columns = ["", *header] if len(header) == len(below[0]) - 1 else header
        self.first_rows = [record[0] for record in below]
        self._head = head[first:]

    def _content(self, file: IO[bytes]) -> Iterator[tuple[int, bytes]]:
        for number, line in enumerate(file, 1):
            line = line.removeprefix(b"\xef\xbb\xbf") if number == 1 else line
            if not line.startswith((b"!", b"# ", b"##")) and (line[:1].isalnum() or line.strip(b' \t,;"\r\n')):
                yield number, line

    def _cells(self, line: bytes) -> list[str]:
        text = line.decode(errors="replace").strip("\r\n")
        separator = self._separator.decode()
        try:
            return [cell.strip() for cell in next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])]
        except csv.Error as error:
            raise InputError(f"A line cannot be split into cells ({error}); save the file as UTF-8 text.") from None

    def read(self, wanted_row: Callable[[str], bool] | None, columns: Array) -> tuple[list[str], Array]:
        """The labels and values of the wanted rows, at the given positions among `self.columns`."""
        labels: list[str] = []
        # It grows in place, so the matrix is never held twice.
        numbers = bytearray()
        for own, values in thread_map(partial(self._parse, columns=columns), self._batches(wanted_row)):
            labels += own
            numbers += values.data
        return labels, np.frombuffer(numbers).reshape(len(labels), len(columns))

    def _rows(self) -> Iterator[tuple[int, str, bytes, int]]:
        """Each line's number, label, text and end of label, without closing totals or notes."""
        doubtful = []
        for number, line in progress(chain(self._head, self._lines), "Reading lines"):
            end = line.find(self._separator, line.find(b'"', 1) if line.startswith(b'"') else 0)
            label = line[:end].decode(errors="replace").strip(' "\r')
            doubtful.append((number, label, line, end))
            if not SUMMARY_ROW.fullmatch(label):
                yield from doubtful
                doubtful.clear()

    def _batches(self, wanted_row: Callable[[str], bool] | None) -> Iterator[list[Row]]:
        batch, size, last = [], 0, None
        for last in self._rows():
            if wanted_row is None or wanted_row(last[1]):
                batch.append(self._row(*last))
                size += len(last[2])
            if size > BYTES_PER_BATCH:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch
        # A cut in the last line is the only sign that a file is incomplete, so it is checked even if not wanted.
        if last is not None:
            self._one_per_line([self._row(*last)], np.zeros(0, int))

    def _row(self, number: int, label: str, line: bytes, end: int) -> Row:
        cells = line[end + 1 :].rstrip(b"\r\n")
        if b'"' in cells:
            # Within quotes a comma can mark decimals; any other separator there is no part of a number.
            separator = self._separator.decode()
            stand_in = "." if self._separator == b"," else "/"
            cells = separator.join(cell.replace(separator, stand_in) for cell in self._cells(cells)).encode()
        return Row(number, label, cells if end >= 0 else None)

    def _one_per_line(self, batch: list[Row], columns: Array) -> bytes:
        """The wanted cells of rows that are all whole. `columns` are in rising order."""
        texts = [row.cells for row in batch if row.cells is not None]
        characters = np.frombuffer(bytearray(self._separator).join([*texts, b""]), np.uint8)
        ends = np.flatnonzero(characters == ord(self._separator))
        lengths = [0 if row.cells is None else len(row.cells) + 1 for row in batch]
        counts = np.diff(ends.searchsorted(np.cumsum(lengths)), prepend=0)
        for place in np.flatnonzero(counts != len(self.columns)):
            raise InputError(
                f"Line {batch[place].number} has {counts[place]:,} values, but the header names "
                f"{len(self.columns):,}. Is the file truncated?"
            )
        characters[ends] = ord("\n")
        if len(columns) < len(self.columns):
            wanted = np.tile(np.bincount(columns, minlength=len(self.columns)) > 0, len(batch))
            characters = characters[wanted.repeat(np.diff(ends, prepend=-1))]
        return characters.tobytes()

    def _parse(self, batch: list[Row], columns: Array) -> tuple[list[str], Array]:
        """As one long column, which Arrow reads at the same speed whatever the matrix's shape."""
        text = self._one_per_line(batch, columns).replace(b",", b".")
        text = text if text.isascii() else text.replace("\N{MINUS SIGN}".encode(), b"-")
        text = b"\n".join(cell.strip() for cell in text.split(b"\n")) if b" " in text else text
        try:
            values = arrow_csv.read_csv(
                pa.py_buffer(text),
                arrow_csv.ReadOptions(column_names=["value"], use_threads=False),
                arrow_csv.ParseOptions(ignore_empty_lines=False, quote_char=False),
                arrow_csv.ConvertOptions(column_types={"value": pa.float64()}, null_values=GAPS),
            )["value"]
        except pa.ArrowInvalid:
            for place, cell in enumerate(text.decode(errors="replace").split("\n")):
                if cell not in GAPS and not _is_number(cell):
                    row, column = divmod(place, len(columns))
                    where = f"Row {batch[row].label!r}, column {self.columns[columns[column]]!r}"
                    raise InputError(f"{where} holds {cell[:40]!r}, which is not a number.") from None
            raise
        return [row.label for row in batch], values.to_numpy().reshape(len(batch), len(columns))


@contextmanager
def open_grid(path: Path) -> Iterator[Grid | ParquetGrid]:
    if path.suffix.lower() in PARQUET:
        with closing(ParquetGrid(path)) as grid:
            yield grid
    elif path.suffix.lower() in WORKBOOKS:
        yield Grid(io.BytesIO(read_table(path).to_csv(index=False).encode()))
    else:
        with _as_utf8(path) as file:
            yield Grid(file)


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
