"""Streams a delimited matrix of numbers, keeping only the wanted rows or columns.

Lines that are not wanted are never parsed, which is what makes picking a few sites from a large file quick.
"""

import csv
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv
from pyarrow import parquet

from eaastats.core.errors import InputError
from eaastats.core.progress import progress
from eaastats.core.text import MISSING_NUMBER_WORDS
from eaastats.io.files import open_bytes, read_text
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
    number: int
    label: str
    line: bytes
    end_of_label: int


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
        header, below = records[start], records[start + 1 :]
        if not below:
            raise InputError("The matrix has a header but no rows.")
        # R leaves the corner out.
        self.corner, *self.columns = ["", *header] if len(header) == len(below[0]) - 1 else header
        self.first_rows, self._head = [record[0] for record in below], head[start + 1 :]

    def _content(self, file: IO[bytes]) -> Iterator[tuple[int, bytes]]:
        for number, line in enumerate(file, 1):
            line = line.removeprefix(b"\xef\xbb\xbf") if number == 1 else line
            if not line.startswith((b"!", b"# ", b"##")) and (line[:1].isalnum() or line.strip(b' \t,;"\r\n')):
                yield number, line

    def _cells(self, line: bytes) -> list[str]:
        text, separator = line.decode(errors="replace").strip("\r\n"), self._separator.decode()
        try:
            return [cell.strip() for cell in next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])]
        except csv.Error as error:
            raise InputError(f"A line cannot be split into cells ({error}); save the file as UTF-8 text.") from None

    def read(self, wanted_row: Callable[[str], bool] | None, columns: Array) -> tuple[list[str], Array]:
        """The labels and values of the wanted rows, at the given positions among `self.columns`."""
        labels: list[str] = []
        blocks = []
        for own, values in thread_map(partial(self._parse, columns=columns), self._batches(wanted_row)):
            labels += own
            blocks.append(values)
        return labels, _stack(blocks, len(labels), len(columns))

    def _batches(self, wanted_row: Callable[[str], bool] | None) -> Iterator[list[Row]]:
        batch, size = [], 0
        for number, line in progress(chain(self._head, self._lines), "Reading lines"):
            end = line.find(self._separator, line.find(b'"', 1) if line.startswith(b'"') else 0)
            label = line[:end].decode(errors="replace").strip(' "')
            if wanted_row is None or wanted_row(label):
                batch.append(Row(number, label, line, end))
                size += len(line)
            if size > BYTES_PER_BATCH:
                yield batch
                batch, size = [], 0
        # A cut in the last line is the only sign that a file is incomplete, so it is checked even if not wanted.
        self._one_per_line(Row(number, label, line, end), np.zeros(0, int))
        yield from [batch] if batch else []

    def _one_per_line(self, row: Row, columns: Array) -> bytes:
        text = row.line[row.end_of_label + 1 :].rstrip(b"\r\n")
        text = "\n".join(self._cells(text)).encode() if b'"' in text else text.replace(self._separator, b"\n")
        breaks = np.frombuffer(text, np.uint8) == ord("\n")
        count = np.count_nonzero(breaks) + 1 if row.end_of_label >= 0 else 0
        if count != len(self.columns):
            raise InputError(
                f"Line {row.number} has {count:,} values, but the header names {len(self.columns):,}. "
                "Is the file truncated?"
            )
        if len(columns) == count:
            return text
        if 8 * len(columns) > count:
            cells = text.split(b"\n")
            return b"\n".join([cells[column] for column in columns.tolist()])
        edges = np.concatenate([[-1], np.flatnonzero(breaks), [len(text)]])
        starts, stops = (edges[columns] + 1).tolist(), edges[columns + 1].tolist()
        return b"\n".join([text[start:stop] for start, stop in zip(starts, stops, strict=True)])

    def _parse(self, batch: list[Row], columns: Array) -> tuple[list[str], Array]:
        """As one long column, which Arrow reads at the same speed whatever the matrix's shape."""
        text = b"\n".join([*(self._one_per_line(row, columns) for row in batch), b""]).replace(b",", b".")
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


class ParquetGrid:
    """A Parquet file, with the interface of a Grid. Its labels are the stored index, or else the first column."""

    def __init__(self, file: parquet.ParquetFile) -> None:
        self._file, schema = file, file.schema_arrow
        stored = [name for name in (schema.pandas_metadata or {}).get("index_columns", []) if isinstance(name, str)]
        self.corner = (stored or schema.names)[0]
        if pa.types.is_floating(schema.field(self.corner).type) or not file.metadata.num_rows:
            raise InputError("The file has no rows, or no ids for them in its index or first column.")
        self.columns = [name for name in schema.names if name != self.corner]
        self.first_rows = list(map(str, next(file.iter_batches(30, columns=[self.corner]))[0].to_pylist()))

    def read(self, wanted_row: Callable[[str], bool] | None, columns: Array) -> tuple[list[str], Array]:
        labels = list(map(str, self._file.read([self.corner])[0].to_pylist()))
        kept = np.flatnonzero([wanted_row is None or wanted_row(label) for label in labels])
        values, step = np.empty((len(columns), len(kept))), max(2**23 // len(labels), 1)
        for start in range(0, len(columns), step):
            table = self._file.read([self.columns[column] for column in columns[start : start + step]])
            values[start : start + step] = [column.cast(pa.float64()).to_numpy()[kept] for column in table.columns]
        return [labels[row] for row in kept], values.T


@contextmanager
def open_grid(path: Path) -> Iterator[Grid | ParquetGrid]:
    if path.suffix.lower() in PARQUET:
        with parquet.ParquetFile(path, thrift_string_size_limit=2**30, thrift_container_size_limit=2**30) as stored:
            yield ParquetGrid(stored)
    elif path.suffix.lower() in WORKBOOKS:
        yield Grid(io.BytesIO(read_table(path).to_csv(index=False).encode()))
    else:
        with _as_utf8(path) as file:
            yield Grid(file)


def _stack(blocks: list[Array], rows: int, columns: int) -> Array:
    """Each block is let go once copied, so the matrix is never held twice."""
    values = np.empty((rows, columns))
    while blocks:
        block = blocks.pop()
        values[rows - len(block) : rows] = block
        rows -= len(block)
    return values


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
