"""Tables that are not yet a row per sample: transposed, long, or with their facts packed into GEO's columns."""

import csv
import io
import re
from itertools import takewhile
from pathlib import Path

import pandas as pd
import pyarrow as pa

from eaastats.core.columns import AGE_NAME, fold
from eaastats.core.errors import InputError, listed
from eaastats.core.levels import as_levels, spelling
from eaastats.io.cells import ID_NAME
from eaastats.io.files import open_bytes
from eaastats.io.layout import MOST_COLUMNS, column_names

TRANSPOSED_CORNERS = ("hybridization ref", "attrib_name")
SAMPLE_FACT = re.compile(rf"{AGE_NAME.pattern}|sex|gender|vital.status", re.IGNORECASE)
CLOCK_COLUMNS = ("clock", "clock_id", "clock_name")
UNNAMED_VALUES = ("score", "value", "predicted", "prediction", "estimate", "predicted_age", "mage", "dnamage")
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
        cells[f"{name}.{len(cells)}" if name in cells else name] = pa.chunked_array([values], pa.string())
    return cells


def with_characteristics(cells: Cells) -> Cells:
    """GEO's 'age: 32' cells become columns by their keys, which need not be in one order for all samples."""
    packed = [name for name in cells if name.startswith("characteristics_ch")]
    facts: dict[str, list[str | None]] = {}
    for name in packed:
        for row, cell in enumerate(cells[name].to_pylist()):
            key, colon, value = (cell or "").partition(":")
            key, value = (key.strip(), value.strip()) if colon else (name, key)
            if value:
                own = facts.setdefault(
                    next((known for known in facts if fold(known) == fold(key)), key), [None] * len(cells[name])
                )
                own[row] = value if own[row] is None else f"{own[row]}; {value}"
    kept = {
        name: values
        for name, values in cells.items()
        if name not in packed and name.removesuffix(":ch1") not in facts.keys() - cells.keys()
    }
    kept = {
        name.removesuffix(":ch1") if name.removesuffix(":ch1") not in cells else name: values
        for name, values in kept.items()
    }
    return kept | {
        f"{key}:ch1" if key in kept else key: pa.chunked_array([values], pa.string()) for key, values in facts.items()
    }


def upright(cells: Cells) -> Cells:
    """Turn a table that has a column per sample, known by its corner or by age or sex heading a row."""
    corner, *others = cells
    if len(cells[corner]) > MOST_COLUMNS or not others:
        return cells
    labels = [(label or "").strip() for label in cells[corner].to_pylist()]
    down, across = (any(map(SAMPLE_FACT.fullmatch, names)) for names in (labels, cells))
    if fold(corner) not in TRANSPOSED_CORNERS and (across or not down or len(set(labels)) < len(labels)):
        return cells
    names, rows = column_names(["", *labels]), zip(*(cells[name].to_pylist() for name in others), strict=True)
    turned = {
        name: pa.chunked_array([values], pa.string()) for name, values in zip(names, [others, *rows], strict=True)
    }
    return {name: values for name, values in turned.items() if fold(name) != "composite element ref"}


def widened(table: pd.DataFrame) -> pd.DataFrame:
    """A long table, with a row per sample and clock, becomes a column per clock."""
    clock = next((name for name in table if fold(name) in CLOCK_COLUMNS), None)
    if clock is None or pd.to_numeric(table[clock], errors="coerce").notna().any() or table[clock].isna().any():
        return table
    others = [name for name in table if name != clock]
    # R's row numbers, which have no name, come in as "id" or "row" and are unique.
    ids = min(
        [name for name in others if ID_NAME.search(str(name))] or others[:1],
        key=lambda name: table[name].nunique(),
        default=None,
    )
    if ids is None:
        return table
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
        wide = wide.join(
            values
            if fold(name) in UNNAMED_VALUES or (len(varying) == 1 and "acc" not in fold(name))
            else values.add_suffix(f" {name}")
        )
    return wide.reset_index()


def with_sentrix_ids(table: pd.DataFrame) -> pd.DataFrame:
    """Matrices name an Illumina sample by its chip and position together."""
    names = {re.sub(r"[\W_]", "", fold(name)): name for name in table}
    for pair in (
        ("sentrixid", "sentrixposition"),
        ("sentrixbarcode", "sentrixposition"),
        ("sentrixbarcodea", "sentrixpositiona"),
        ("slide", "array"),
    ):
        if set(pair) <= names.keys() and "sentrix" not in table:
            chips, positions = (table[names[key]].map(spelling, na_action="ignore").astype(object) for key in pair)
            return table.assign(sentrix=chips + "_" + positions)
    return table
