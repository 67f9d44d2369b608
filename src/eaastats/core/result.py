"""What an analysis returns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from html import escape
from os import PathLike
from pathlib import Path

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


def finish_table(columns: Mapping[str, Array]) -> pd.DataFrame:
    """Put estimates into the shared columns, and add q-values within their families."""
    length = len(columns["measure"])
    numbers = {
        key: columns[key].astype(float) if key in columns else np.full(length, np.nan) for key in (*VALUES, *COUNTS)
    }
    tested, family = np.flatnonzero(~np.isnan(numbers["p_value"])), np.full(length, "", dtype=object)
    codes, names = pd.factorize(_family_names(columns, tested))
    for code, name in enumerate(names):
        rows = tested[codes == code]
        numbers["q_value"][rows] = benjamini_hochberg(numbers["p_value"][rows])
        numbers["family_size"][rows], family[rows] = len(rows), name
    note = columns.get("note", np.full(length, None))
    return typed_frame(
        {key: columns[key] for key in KEYS if key in columns}
        | {key: numbers[key] for key in VALUES}
        | {"family": family}
        | {key: numbers[key] for key in COUNTS}
        | {key: values for key, values in columns.items() if key not in (*KEYS, *numbers, "note")}
        | {"note": np.where(pd.isna(note), "", note)}
    )


def typed_frame(columns: Mapping[str, Array]) -> pd.DataFrame:
    """Object arrays take their natural types, and a key that does not apply is dropped."""
    used = {key: values for key, values in columns.items() if key not in KEYS or pd.notna(values).any()}
    return pd.DataFrame({key: values.tolist() if values.dtype == object else values for key, values in used.items()})


def benjamini_hochberg(p: Array) -> Array:
    """q-values. A missing p stays missing and is not counted."""
    from scipy.stats import false_discovery_control

    q, tested = np.full(len(p), np.nan), ~np.isnan(p)
    q[tested] = false_discovery_control(p[tested])
    return q


def _family_names(columns: Mapping[str, Array], rows: Array) -> Array:
    names = columns["measure"][rows].astype(object)
    if "level" in columns:
        names = np.where(columns["level"][rows] == JOINT, names + " (joint)", names)
    for key in ("variable", "by"):
        if key in columns:
            values = columns[key][rows]
            names = np.where(pd.notna(values), values.astype(str).astype(object) + ": " + names, names)
    return names
