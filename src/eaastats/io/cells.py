"""From cells of text to typed columns: missing values, numbers as people write them, and ids that stay text."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from eaastats.core.errors import InputError
from eaastats.core.text import MISSING_NUMBER_WORDS, MISSING_WORDS
from eaastats.numerics.threads import thread_map

ID_NAME = re.compile(
    r"(^|[\W_])ids?$|(?-i:[a-z]I[Dd]$)|^(sample|subject|patient|barcode|donor)([\W_]?(id|name))?$", re.I
)
GROUPING = "[ '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]"
NUMBER = {
    mark: rf"^[-+]?((\d+|[1-9]\d{{0,2}}(([{other}]|{GROUPING})\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?$"
    for mark, other in ((".", ","), (",", "."))
}
HEAD = 20
FEWEST_CELLS_THREADED = 100_000
# Leading zeros, or more digits than a float holds.
CODE = r"^(0\d+|\d{16,})$"


def typed_columns(cells: Mapping[str, pa.ChunkedArray], usual_mark: str | None) -> pd.DataFrame:
    """`usual_mark` is the decimal mark to assume where the cells allow both; with None that is an error."""
    large = sum(map(len, cells.values())) > FEWEST_CELLS_THREADED
    found = (thread_map if large else map)(lambda name: _read(name, cells[name], usual_mark), cells)
    readings = dict(zip(cells, found, strict=True))
    certain = {mark for _, marks in readings.values() if len(marks) == 1 for mark in marks}
    if any(pa.types.is_floating(column.type) and not _all_whole(column) for column, _ in readings.values()):
        certain.add(".")
    columns = {}
    for name, (column, marks) in readings.items():
        typed = _parse(column, _decimal_mark(name, column, marks, certain, usual_mark)) if marks else column
        columns[name] = _whole_if_possible(typed)
    return pa.table(columns).to_pandas()


def _read(name: str, raw: pa.ChunkedArray, usual_mark: str | None) -> tuple[pa.ChunkedArray, set[str]]:
    """Numbers or text; or else digits that are still to be parsed, with the decimal marks that they allow."""
    if usual_mark != "," and (plain := _plain_numbers(name, raw)) is not None:
        return plain, set()
    text = pc.utf8_trim_whitespace(raw)
    if _marks(_digits(text[:HEAD])):
        digits = _digits(text)
        if (marks := _marks(digits)) and not _is_code(name, digits):
            return digits, marks
    return _without(text, MISSING_WORDS), set()


def _digits(text: pa.ChunkedArray) -> pa.ChunkedArray:
    return _without(pc.replace_substring(text, "\N{MINUS SIGN}", "-"), MISSING_NUMBER_WORDS)


def _marks(digits: pa.ChunkedArray) -> set[str]:
    return {mark for mark, pattern in NUMBER.items() if _all_match(digits, pattern)}


def _plain_numbers(name: str, raw: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """The quick way, for a column that is clean already."""
    try:
        # Arrow is slow to fail on a long column of text.
        raw[:HEAD].cast(pa.float64())
        values = raw.cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    return None if (ID_NAME.search(name) or _all_whole(values)) and _is_code(name, raw) else values


def _decimal_mark(name: str, digits: pa.ChunkedArray, marks: set[str], certain: set[str], usual: str | None) -> str:
    for candidates in (marks, certain, {usual} - {None}):
        if len(candidates) == 1:
            return str(next(iter(candidates)))
    doubtful = digits.filter(pc.match_substring(digits, ","))
    if len(doubtful):
        raise InputError(
            f"Column {name!r} holds {doubtful[0].as_py()!r}, where the comma could mark decimals or thousands. "
            "Save the file with decimal points and no thousands separators."
        )
    return "."


def _parse(digits: pa.ChunkedArray, mark: str) -> pa.ChunkedArray:
    bare = pc.replace_substring_regex(digits, f"[{',' if mark == '.' else '.'}]|{GROUPING}", "")
    return pc.cast(pc.replace_substring(bare, mark, "."), pa.float64())


def _is_code(name: str, digits: pa.ChunkedArray) -> bool:
    if ID_NAME.search(name) and not _all_match(digits, r"^\d+(\.0)?$"):
        return True
    lengths = pc.binary_length(digits)
    suspects = pc.or_(pc.and_(pc.starts_with(digits, "0"), pc.greater(lengths, 1)), pc.greater(lengths, 15))
    return bool(pc.any(pc.match_substring_regex(digits.filter(suspects), CODE)).as_py())


def _without(text: pa.ChunkedArray, words: frozenset[str]) -> pa.ChunkedArray:
    return pc.if_else(pc.is_in(pc.utf8_lower(text), pa.array(words)), None, text)


def _all_match(text: pa.ChunkedArray, pattern: str) -> bool:
    return all(pc.all(pc.match_substring_regex(part, pattern), min_count=0).as_py() for part in (text[:HEAD], text))


def _all_whole(values: pa.ChunkedArray) -> bool:
    if not pa.types.is_floating(values.type):
        return False
    parts = (part.drop_null().to_numpy() for part in (values[:HEAD], values))
    return all((np.isfinite(part) & (part == np.floor(part))).all() for part in parts)


def _whole_if_possible(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if len(column) and not column.null_count and _all_whole(column):
        return pc.cast(column, pa.int64()) if pc.max(pc.abs(column)).as_py() < 2**53 else column
    return column
