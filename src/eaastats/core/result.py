"""What an analysis returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from html import escape

import numpy as np
import pandas as pd

from eaastats.core.formatting import format_frame
from eaastats.core.options import Column

JOINT = "(all)"
KEYS = ("by", "clock", "variable", "level", "baseline", "measure")
VALUES = ("estimate", "std_error", "conf_low", "conf_high", "statistic", "df", "df2", "p_value", "q_value")
COUNTS = ("family_size", "n", "n_level", "n_baseline", "events")
PRINTED = (*KEYS, "site", "estimate", "conf_low", "conf_high", "p_value", "q_value", "n")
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


def finish_table(table: pd.DataFrame, keys: tuple[str, ...] = KEYS) -> pd.DataFrame:
    """Put estimates into the shared columns, and add q-values within their families."""
    present = [key for key in keys if key in table and table[key].notna().any()]
    extra = [column for column in table if column not in (*keys, *VALUES, *COUNTS, "family", "note")]
    table = table.reindex(columns=[*present, *VALUES, "family", *COUNTS, *extra, "note"])
    table = table.astype(dict.fromkeys((*VALUES, *COUNTS), float))
    tested = np.flatnonzero(table.p_value.notna())
    families = _family_names(table.iloc[tested])
    p, q, size = table.p_value.to_numpy(), np.full(len(table), np.nan), np.full(len(table), np.nan)
    names = np.full(len(table), "", dtype=object)
    for name, members in pd.Series(tested).groupby(families).indices.items():
        rows = tested[members]
        q[rows], size[rows], names[rows] = benjamini_hochberg(p[rows]), len(rows), name
    return table.assign(q_value=q, family=names, family_size=size, note=table.note.fillna("").astype(str))


def benjamini_hochberg(p: np.ndarray) -> np.ndarray:
    """q-values. A missing p stays missing and is not counted."""
    from scipy.stats import false_discovery_control

    q, tested = np.full(len(p), np.nan), ~np.isnan(p)
    q[tested] = false_discovery_control(p[tested])
    return q


def _family_names(table: pd.DataFrame) -> np.ndarray:
    names = table.measure.to_numpy(dtype=object)
    if "level" in table:
        names = np.where(table.level == JOINT, names + " (joint)", names)
    for key in ("variable", "by"):
        if key in table:
            names = np.where(table[key].notna(), table[key].to_numpy(dtype=str).astype(object) + ": " + names, names)
    return names
