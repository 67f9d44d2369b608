"""From cells of text to typed columns: missing values, numbers as people write them, and ids that stay text."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from eaastats.core.columns import MISSING_NUMBER_WORDS, MISSING_WORDS
from eaastats.core.errors import InputError

ID_NAME = re.compile(
    r"(^|[\W_])ids?$|(?-i:[a-z]I[Dd]$)|^(sample|subject|patient|barcode|donor)([\W_]?(id|name))?$", re.I
)
GROUPING = "[ '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]"
NUMBER = {
    mark: rf"^[-+]?((\d+|[1-9]\d{{0,2}}(([{other}]|{GROUPING})\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?$"
    for mark, other in ((".", ","), (",", "."))
}
# Leading zeros, or more digits than a float holds.
CODE = r"^(0\d+|\d{16,})$"


def typed_columns(cells: Mapping[str, pa.ChunkedArray], usual_mark: str | None) -> pd.DataFrame:
    """`usual_mark` is the decimal mark to assume where the cells allow both; with None that is an error."""
    columns, written = {}, {}
    for name, raw in cells.items():
        plain = _plain_numbers(name, raw)
        if plain is not None and usual_mark != ",":
            columns[name] = plain
            continue
        text = pc.utf8_trim_whitespace(raw)
        columns[name] = _without(text, MISSING_WORDS)
        digits = _without(pc.replace_substring(text, "\N{MINUS SIGN}", "-"), MISSING_NUMBER_WORDS)
        marks = {mark for mark, pattern in NUMBER.items() if _all_match(digits, pattern)}
        if marks and not _is_code(name, digits):
            written[name] = digits, marks
    certain = {mark for _, marks in written.values() if len(marks) == 1 for mark in marks}
    if any(pa.types.is_floating(column.type) and not _all_whole(column) for column in columns.values()):
        certain.add(".")
    for name, (digits, marks) in written.items():
        columns[name] = _parse(digits, _decimal_mark(name, digits, marks, certain, usual_mark))
    return pa.table({name: _whole_if_possible(column) for name, column in columns.items()}).to_pandas()


def _plain_numbers(name: str, raw: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """The quick way, for a column that is clean already."""
    try:
        values = pc.cast(raw, pa.float64())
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
    return bool(pc.any(pc.match_substring_regex(digits, CODE)).as_py())


def _without(text: pa.ChunkedArray, words: frozenset[str]) -> pa.ChunkedArray:
    return pc.if_else(pc.is_in(pc.utf8_lower(text), pa.array(words)), None, text)


def _all_match(text: pa.ChunkedArray, pattern: str) -> bool:
    return all(pc.all(pc.match_substring_regex(part, pattern), min_count=0).as_py() for part in (text[:20], text))


def _all_whole(values: pa.ChunkedArray) -> bool:
    parts = (part.drop_null().to_numpy() for part in (values[:20], values))
    return all((np.isfinite(part) & (part == np.floor(part))).all() for part in parts)


def _whole_if_possible(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_floating(column.type) and len(column) and not column.null_count and _all_whole(column):
        return pc.cast(column, pa.int64()) if pc.max(pc.abs(column)).as_py() < 2**53 else column
    return column
