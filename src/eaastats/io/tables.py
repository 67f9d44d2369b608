"""Tables of predictions and samples, from whatever wrote them."""

import re
import struct
import warnings
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from eaastats.core.errors import InputError
from eaastats.io.cells import typed_columns
from eaastats.io.files import FilePath, check_size, read_text, reading
from eaastats.io.layout import LINES_INSPECTED, SUMMARY_ROW, UNIT, column_names, find_header, find_layout
from eaastats.io.shapes import (
    is_series_matrix,
    series_samples,
    upright,
    widened,
    with_characteristics,
    with_sentrix_ids,
)
from eaastats.io.workbooks import WORKBOOKS, workbook_records

PARQUET = (".parquet", ".pq")
STATISTICAL = {".sas7bdat": "sas7bdat", ".xpt": "xport", ".dta": "stata"}
LINE = re.compile(r"[^\r\n]*(\r\n|\r|\n)|[^\r\n]+")


def read_table(path: FilePath, *, sheet: str | None = None) -> pd.DataFrame:
    """Read a table with a row per sample: delimited text (also gzipped), a workbook, Parquet, SAS or Stata.

    The separator, decimal mark, encoding and header row are found from the file. Empty rows are dropped, words such
    as ``NA`` and ``[Not Available]`` are missing, and ids such as ``007`` stay text. A long table of clocks
    becomes wide, a table with a column per sample is turned, and a GEO series matrix gives its samples.

    Parameters
    ----------
    sheet : str, optional
        Needed only when several sheets of a workbook hold tables.
    """
    path = Path(path)
    with reading(path):
        suffix = path.suffix.lower()
        if sheet is not None and suffix not in WORKBOOKS:
            raise InputError("Only a workbook has sheets.")
        if is_series_matrix(path):
            return with_sentrix_ids(typed_columns(with_characteristics(series_samples(path)), "."))
        check_size(path.stat().st_size)
        if suffix in WORKBOOKS:
            table = _read_workbook(path, sheet)
        else:
            table = _read_typed(path) if suffix in (*PARQUET, *STATISTICAL) else _read_text(path)
        if table.empty:
            raise InputError("The table has no rows.")
        return with_sentrix_ids(widened(table))


def _read_typed(path: Path) -> pd.DataFrame:
    """Formats that store their columns' types."""
    suffix = path.suffix.lower()
    if suffix in PARQUET:
        table = pd.read_parquet(path)
        return table if isinstance(table.index, pd.RangeIndex) else table.reset_index()
    with warnings.catch_warnings(action="ignore", category=pd.errors.PerformanceWarning), np.errstate(all="ignore"):
        try:
            if suffix == ".dta":
                table = pd.read_stata(path)
            else:
                table = pd.read_sas(path, format=STATISTICAL[suffix], encoding="latin-1")
        except (struct.error, IndexError, KeyError, TypeError, StopIteration) as error:
            raise EOFError(error) from error
    # pandas reads a zero in a SAS transport file as 2^-260.
    return table.replace(2.0**-260, 0.0).replace("", None).copy()


def _read_text(path: Path) -> pd.DataFrame:
    text = read_text(path)
    head = [line[0].rstrip("\r\n") + "\n" for line in islice(LINE.finditer(text, 0, 2**23), LINES_INSPECTED)]
    layout = find_layout(head)
    names = column_names(layout.names)
    if layout.separator != "\t" and ' "' in "".join(head):
        text = re.sub(rf'{re.escape(layout.separator)} +"', layout.separator + '"', text)

    def skip_or_refuse(row: csv.InvalidRow) -> str:
        blank = not row.text.strip(" \t" + layout.separator)
        return "skip" if blank or SUMMARY_ROW.fullmatch(row.text.strip()) else "error"

    quoted = '"' in text
    body = text.encode() if len(head) > layout.first_data_line else b""
    if not body:
        raise InputError("The table has a header but no rows.")
    del text
    cells = csv.read_csv(
        pa.py_buffer(body),
        csv.ReadOptions(column_names=names, skip_rows=layout.first_data_line, use_threads=False, block_size=2**24),
        csv.ParseOptions(delimiter=layout.separator, newlines_in_values=quoted, invalid_row_handler=skip_or_refuse),
        csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), null_values=["", "NA"], strings_can_be_null=True
        ),
    )
    del body
    return _tidy(cells, layout.names, {";": ",", ",": "."}.get(layout.separator))


def _read_workbook(path: Path, sheet: str | None) -> pd.DataFrame:
    records = workbook_records(path, sheet)
    header = find_header(records[:LINES_INSPECTED])
    names, body = column_names(records[header]), records[header + 1 :]
    columns = [pa.array([record[place] for record in body], pa.string()) for place in range(len(names))]
    return _tidy(pa.table(columns, names), records[header], ".")


def _tidy(cells: pa.Table, header: list[str], usual_mark: str | None) -> pd.DataFrame:
    """Drop empty rows, nameless empty columns, a row of units and closing totals or notes; then type the columns."""
    kept = np.zeros(len(cells), bool)
    for column in cells.columns:
        if not kept.all():
            kept |= _filled(column)
    rows = kept.nonzero()[0]
    if len(rows) and all(UNIT.fullmatch(text) for text in _texts(cells, rows[0])):
        kept[rows[0]] = False
    for row in rows[::-1]:
        if not SUMMARY_ROW.fullmatch(_texts(cells, row)[0]):
            break
        kept[row] = False
    cells = cells if kept.all() else cells.filter(kept)
    wanted = [
        name for name, given in zip(cells.column_names, header, strict=True) if given or _filled(cells[name]).any()
    ]
    return typed_columns(with_characteristics(upright({name: cells[name] for name in wanted})), usual_mark)


def _texts(cells: pa.Table, row: int) -> list[str]:
    return [text for column in cells.columns if (text := (column[row].as_py() or "").strip())]


def _filled(column: pa.ChunkedArray) -> np.ndarray:
    return pc.fill_null(pc.not_equal(pc.utf8_trim_whitespace(column), ""), False).to_numpy()
