"""What an analysis returns."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from html import escape
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import eaastats
from eaastats.core.formatting import format_frame
from eaastats.core.options import Column
from eaastats.numerics import Array

JOINT = "(all)"
KEYS = ("by", "clock", "site", "set", "variable", "level", "baseline", "measure")
VALUES = ("estimate", "std_error", "conf_low", "conf_high", "statistic", "df", "df2", "p_value", "q_value")
COUNTS = ("family_size", "n", "n_level", "n_baseline", "events")
PRINTED = (*KEYS, "estimate", "conf_low", "conf_high", "p_value", "q_value", "n")
MOST_PRINTED_ROWS = 40


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """The estimates of one analysis, with what a paper needs to report them.

    Attributes
    ----------
    table : DataFrame
        A row per estimate, unrounded.
    details : dict of DataFrame
        Further tables, each described in `captions`.
    methods : str
        A paragraph for a paper, true of the options used.
    excluded : DataFrame
        Rows left out, counted by reason.
    kinds : dict
        How each clock was read: ``"age"``, ``"acceleration"`` or ``"score"``.
    notes : tuple of str
        What was decided from the data, such as a covariate taken as numeric.
    unit : str
        What hazard and odds ratios are per, such as ``"5 years"``.
    """

    name: str
    title: str
    table: pd.DataFrame
    methods: str
    details: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    captions: Mapping[str, str] = field(default_factory=dict)
    excluded: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=["reason", "n"]))
    kinds: Mapping[Column, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    confidence_level: float = 0.95
    unit: str = ""

    def save(self, folder: str | PathLike[str], formats: Iterable[str] | None = None) -> Path:
        """Write this result alone, as `Supplement.save` would."""
        # Through the package's front, which loads the writers only now: core itself depends on none of them.
        return eaastats.Supplement(self, title=self.title).save(folder, formats)

    def __repr__(self) -> str:
        shown, remarks = self._summary()
        return "\n".join([self.title, shown.to_string(index=False), *remarks])

    def _repr_html_(self) -> str:
        shown, remarks = self._summary()
        return f"<b>{escape(self.title)}</b>{shown.to_html(index=False)}{'<br>'.join(map(escape, remarks))}"

    def _summary(self) -> tuple[pd.DataFrame, list[str]]:
        head = self.table.head(MOST_PRINTED_ROWS)
        shown = format_frame(head[[column for column in head if column in PRINTED]].dropna(axis=1, how="all"))
        marks = {note: f"[{number}]" for number, note in enumerate(filter(None, head.note.unique()), 1)}
        if marks:
            shown["note"] = head.note.map(marks).fillna("")
        hidden = len(self.table) - len(head)
        more = [f"... and {hidden:,} more rows in .table"] if hidden else []
        return shown, [*more, *(f"{mark} {note}" for note, mark in marks.items()), *self.notes]


def finish_table(columns: Mapping[str, Any]) -> pd.DataFrame:
    """Put estimates into the shared columns, and add q-values within their families. A scalar fills its column."""
    length = max(len(values) for values in columns.values() if isinstance(values, np.ndarray))
    numbers = {key: np.full(length, columns.get(key, np.nan), dtype=float) for key in (*VALUES, *COUNTS)}
    tested, family = ~np.isnan(numbers["p_value"]), np.full(length, "", dtype=object)
    for name, rows in _families(columns, np.flatnonzero(tested)):
        numbers["q_value"][rows] = benjamini_hochberg(numbers["p_value"][rows])
        numbers["family_size"][rows], family[rows] = len(rows), name
    note = columns.get("note")
    return typed_frame(
        {key: columns[key] for key in KEYS if key in columns}
        | {key: numbers[key] for key in VALUES}
        | {"family": family}
        | {key: numbers[key] for key in COUNTS}
        | {key: values for key, values in columns.items() if key not in (*KEYS, *numbers, "note")}
        | {"note": "" if note is None else np.where(pd.isna(note), "", note)}
    )


def typed_frame(columns: Mapping[str, Any]) -> pd.DataFrame:
    """Object arrays take their natural types, and a key that does not apply is dropped."""
    used = {key: values for key, values in columns.items() if key not in KEYS or np.any(pd.notna(values))}
    return pd.DataFrame(used, copy=False).infer_objects()


def benjamini_hochberg(p: Array) -> Array:
    """q-values. A missing p stays missing and is not counted, which SciPy's and statsmodels' versions cannot do."""
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))][::-1]
    q = np.full(len(p), np.nan)
    q[order] = np.minimum(np.minimum.accumulate(p[order] * len(order) / np.arange(len(order), 0, -1)), 1)
    return q


def _families(columns: Mapping[str, Any], rows: Array) -> Iterator[tuple[str, Array]]:
    keys = [columns.get("by"), columns.get("variable"), columns["measure"], columns.get("level", "") == JOINT]
    codes = np.zeros(len(rows), int)
    for values in (key for key in keys if isinstance(key, np.ndarray)):
        codes = pd.factorize(codes * len(values) + pd.factorize(values[rows], use_na_sentinel=False)[0])[0]
    for code in range(codes.max(initial=-1) + 1):
        members = rows[codes == code]
        *names, joint = (key[members[0]] if isinstance(key, np.ndarray) else key for key in keys)
        yield ": ".join(str(name) for name in names if pd.notna(name)) + " (joint)" * bool(joint), members
