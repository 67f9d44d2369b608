"""The one table model that every format renders."""

import re
from dataclasses import dataclass, field
from itertools import count, product
from string import ascii_lowercase

import pandas as pd

from eaastats.core.formatting import format_frame
from eaastats.core.vocabulary import heading

MOST_ROWS_ON_PAGE = 400
NOT_ON_PAGE = ("family", "family_size")
CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@dataclass(frozen=True)
class Page:
    """A table as text, for the formats that people read rather than compute with."""

    headings: list[str]
    rows: list[list[str]]
    numeric: list[bool]
    footnotes: list[str]


@dataclass(frozen=True)
class Table:
    """Unrounded numbers and their description. `verbatim` columns are named by the user, and keep their names."""

    name: str
    caption: str
    frame: pd.DataFrame
    footnotes: tuple[str, ...] = ()
    verbatim: frozenset[object] = field(default_factory=frozenset)
    confidence_level: float = 0.95
    data_only: bool = False
    number: str = ""

    @property
    def title(self) -> str:
        return f"Table {self.number}. {self.caption}"

    def heading(self, column: object) -> str:
        interval = f"{100 * self.confidence_level:g}% CI"
        special = {"conf_low": f"{interval}, lower", "conf_high": f"{interval}, upper", "interval": interval}
        return str(column) if column in self.verbatim else special.get(str(column)) or heading(str(column))

    def page(self) -> Page:
        """Intervals share a cell, notes become lettered footnotes, and a very long table is cut short."""
        most = 0 if self.data_only else MOST_ROWS_ON_PAGE
        frame = self.frame.head(most)
        frame = frame.drop(columns=[name for name in NOT_ON_PAGE if name in frame and name not in self.verbatim])
        text, footnotes = format_frame(frame), list(self.footnotes)
        if {"conf_low", "conf_high"} <= set(text) - self.verbatim:
            text["conf_low"] = [
                f"{a} to {b}" if a or b else "" for a, b in zip(text.conf_low, text.conf_high, strict=True)
            ]
            text = text.drop(columns="conf_high").rename(columns={"conf_low": "interval"})
        if "note" in set(text) - self.verbatim:
            letters = ("".join(mark) for width in count(1) for mark in product(ascii_lowercase, repeat=width))
            marks = dict(zip(filter(None, text.note.unique()), letters, strict=False))
            text["note"] = [marks.get(note, "") for note in text.note]
            footnotes = [f"({mark}) {note[0].upper()}{note[1:]}." for note, mark in marks.items()] + footnotes
        if len(self.frame) > most:
            shown = f"The first {most} rows are shown. " if most else ""
            footnotes.insert(0, f"{shown}All {len(self.frame):,} rows are in the spreadsheet and CSV versions.")
        numeric = [name not in frame or pd.api.types.is_numeric_dtype(frame[name]) for name in text]
        return Page([self.heading(name) for name in text], text.to_numpy().tolist(), numeric, footnotes)


def printable(text: object) -> str:
    """Without the control characters that document formats forbid."""
    return CONTROL_CHARACTERS.sub(" ", str(text))
