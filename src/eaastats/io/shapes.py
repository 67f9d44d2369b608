"""Tables that are not yet a row per sample: transposed, long, or with their facts packed into GEO's columns."""

import csv
import io
import re
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from eaastats.core.columns import AGE_NAME
from eaastats.core.errors import InputError, listed
from eaastats.core.levels import as_levels
from eaastats.core.text import fold, spelling
from eaastats.io.cells import ID_NAME
from eaastats.io.files import open_bytes
from eaastats.io.layout import MOST_COLUMNS, column_names

TRANSPOSED_CORNERS = ("hybridization ref", "attrib_name")
SAMPLE_FACT = re.compile(rf"{AGE_NAME.pattern}|sex|gender|vital.status", re.IGNORECASE)
CLOCK_COLUMNS = ("clock", "clock_id", "clock_name")
UNNAMED_VALUES = ("score", "value", "predicted", "prediction", "estimate", "predicted_age", "mage", "dnamage")
SENTRIX_COLUMNS = (
    ("sentrixid", "sentrixposition"),
    ("sentrixbarcode", "sentrixposition"),
    ("sentrixbarcodea", "sentrixpositiona"),
    ("slide", "array"),
)
Cells = dict[str, pa.ChunkedArray]


def is_series_matrix(path: Path) -> bool:
    with open_bytes(path) as file:
        return file.read(20).lstrip(b"\xef\xbb\xbf").startswith(b"!Series_")


def series_samples(path: Path) -> Cells:
    """The sample lines of a GEO series matrix. The matrix below them, which may be huge, is not read."""
    with io.TextIOWrapper(open_bytes(path), "utf-8", errors="replace") as file:
        lines = takewhile(lambda line: not line.startswith("!series_matrix_table_begin"), file)
        records = list(csv.reader((line for line in lines if line.startswith("!Sample_")), delimiter="\t"))
    if len({len(record) for record in records}) != 1:
        raise InputError("Its !Sample lines are missing, or differ in length. Is the file truncated?")
    cells: Cells = {}
    for name, *values in sorted(records, key=lambda record: record[0] != "!Sample_geo_accession"):
        name = name.removeprefix("!Sample_")
        cells[f"{name}.{len(cells)}" if name in cells else name] = _text(values)
    return cells


def with_characteristics(cells: Cells) -> Cells:
    """GEO's 'age: 32' cells become columns by their keys, which need not be in one order for all samples."""
    packed = {name: values for name, values in cells.items() if name.startswith("characteristics_ch")}
    facts, columns = _unpacked(packed), {}
    for name, values in cells.items():
        # GEOquery adds the same facts again, as columns like "age:ch1".
        bare = name.removesuffix(":ch1")
        if name not in packed and (bare in cells or bare not in facts):
            columns[name if bare in cells else bare] = values
    return columns | {f"{key}:ch1" if key in columns else key: _text(values) for key, values in facts.items()}


def _unpacked(packed: Cells) -> dict[str, list[str | None]]:
    facts: dict[str, list[str | None]] = {}
    first_spellings: dict[str, str] = {}
    for name, cells in packed.items():
        for row, cell in enumerate(cells.to_pylist()):
            key, colon, value = (cell or "").partition(":")
            key, value = (key.strip(), value.strip()) if colon else (name, key)
            if value:
                key = first_spellings.setdefault(fold(key), key)
                if key not in facts:
                    facts[key] = [None] * len(cells)
                own = facts[key]
                own[row] = value if own[row] is None else f"{own[row]}; {value}"
    return facts


def _text(values: Sequence[str | None]) -> pa.ChunkedArray:
    return pa.chunked_array([values], pa.string())


def upright(cells: Cells) -> Cells:
    """Turn a table that has a column per sample, known by its corner or by age or sex heading a row."""
    corner, *others = cells
    known = fold(corner) in TRANSPOSED_CORNERS
    if len(cells[corner]) > MOST_COLUMNS or not others or (not known and any(map(SAMPLE_FACT.fullmatch, cells))):
        return cells
    labels = pc.utf8_trim_whitespace(cells[corner]).fill_null("").to_pylist()
    if not (known or (any(map(SAMPLE_FACT.fullmatch, labels)) and len(set(labels)) == len(labels))):
        return cells
    rows = zip(*(cells[name].to_pylist() for name in others), strict=True)
    turned = zip(column_names(["", *labels]), [others, *rows], strict=True)
    return {name: _text(values) for name, values in turned if fold(name) != "composite element ref"}


def widened(table: pd.DataFrame) -> pd.DataFrame:
    """A long table, with a row per sample and clock, becomes a column per clock."""
    clock = next((name for name in table if fold(name) in CLOCK_COLUMNS), None)
    if clock is None or pd.to_numeric(table[clock], errors="coerce").notna().any() or table[clock].isna().any():
        return table
    others = [name for name in table if name != clock]
    if not others:
        return table
    # R's row numbers, which have no name, come in as "id" or "row" and are unique.
    candidates = [name for name in others if ID_NAME.search(str(name))] or others[:1]
    ids = min(candidates, key=lambda name: table[name].nunique())
    table = table.assign(**{clock: as_levels(table[clock], MOST_COLUMNS).labels})
    if (repeated := table.duplicated([ids, clock])).any():
        raise InputError(f"Sample {listed(map(repr, table[ids][repeated].unique()), 3)} has the same {clock} twice.")
    by_sample = table.groupby(ids, sort=False, dropna=False)
    varying = [
        name
        for name in others
        if name != ids and (fold(name) in UNNAMED_VALUES or "acc" in fold(name) or by_sample[name].nunique().max() > 1)
    ]
    wide = by_sample[[name for name in others if name not in (ids, *varying)]].first()
    for name in [name for name in varying if name not in ("id", "row")]:
        values = table.pivot(index=ids, columns=clock, values=name)[table[clock].unique()]
        is_the_clock = fold(name) in UNNAMED_VALUES or (len(varying) == 1 and "acc" not in fold(name))
        wide = wide.join(values if is_the_clock else values.add_suffix(f" {name}"))
    return wide.reset_index()


def with_sentrix_ids(table: pd.DataFrame) -> pd.DataFrame:
    """Matrices name an Illumina sample by its chip and position together."""
    names = {re.sub(r"[\W_]", "", fold(name)): name for name in table}
    for pair in SENTRIX_COLUMNS:
        if set(pair) <= names.keys() and "sentrix" not in table:
            chips, positions = (table[names[key]].map(spelling, na_action="ignore").astype(object) for key in pair)
            return table.assign(sentrix=chips + "_" + positions)
    return table
