"""Gathers an analysis's rows, part by part, into a Result."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from eaastats.core.errors import InputError
from eaastats.core.fields import Fields
from eaastats.core.methods import describe_reading
from eaastats.core.result import Result
from eaastats.core.study import Part, Study
from eaastats.core.table import finish_table, typed_frame
from eaastats.numerics import Array

NO_RESIDUAL_DF = "not estimable: the model leaves no residual degrees of freedom"


class Estimates:
    """Rows of the main table and of the details named in `captions`."""

    def __init__(self, study: Study, captions: Mapping[str, str]) -> None:
        self.study, self.captions = study, captions
        self._blocks: dict[str | None, list[tuple[int, Fields]]] = {}

    def add(self, part: Part, detail: str | None = None, /, **fields: Any) -> None:
        """One row for each clock of `part`. An array holds a value per row; anything else is shared.

        A part of one clock can be given longer arrays, for as many rows.
        """
        clocks = np.fromiter(part.clocks, dtype=object)
        block = {"by": part.by, "clock": clocks} | ({"n": len(part.rows)} if detail is None else {}) | fields
        length = max(len(value) for value in block.values() if isinstance(value, np.ndarray) and value.ndim)
        self._blocks.setdefault(detail, []).append((length, block))

    def add_blank(self, part: Part, measures: Iterable[str], note: Any, **fields: Any) -> None:
        for measure in measures:
            self.add(part, **fields, measure=measure, note=note)

    def result(
        self,
        name: str,
        title: str,
        methods: str,
        confidence_level: float = 0.95,
        unit: str = "",
        **frames: pd.DataFrame,
    ) -> Result:
        """`frames` are details that were built whole."""
        study = self.study
        table = finish_table(self._columns(self._blocks[None]))
        if table.estimate.isna().all() and table.statistic.isna().all() and (table.note == NO_RESIDUAL_DF).any():
            raise InputError(
                f"{table.n.max():.0f} usable rows leave no residual degrees of freedom; use fewer terms or more rows."
            )
        details = {
            key: typed_frame(self._columns(blocks)) for key, blocks in self._blocks.items() if key is not None
        } | frames
        details = {key: details[key] for key in self.captions if key in details}
        lines = study.excluded
        keys = {
            key: np.fromiter((line[key] for line in lines), object) for key in ("by", "clock", "variable", "reason")
        }
        excluded = typed_frame(keys | {"n": np.array([line["n"] for line in lines], dtype=int)})
        return Result(
            name=name,
            title=title,
            table=table,
            methods=" ".join([methods, *study.notes]),
            details=details,
            captions={key: self.captions[key] for key in details},
            excluded=excluded,
            kinds=study.kinds,
            notes=(*describe_reading(study), *study.notes),
            confidence_level=confidence_level,
            unit=unit,
        )

    def _columns(self, blocks: list[tuple[int, Fields]]) -> dict[str, Array]:
        """Rows in the caller's order of clocks, whatever parts they were fitted in."""
        by = {name: place for place, name in enumerate([None] if self.study.by is None else self.study.by.names)}
        clocks = {name: place for place, name in enumerate(self.study.values)}
        ends = np.cumsum([length for length, _ in blocks])
        places = np.empty(ends[-1], int)
        cells: dict[str, list[tuple[slice, Any]]] = {}
        for end, (length, block) in zip(ends, blocks, strict=True):
            span = slice(end - length, end)
            places[span] = [by[block["by"]] * len(clocks) + clocks[name] for name in block["clock"]]
            for key, value in block.items():
                cells.setdefault(key, []).append((span, value))
        order = places.argsort(kind="stable")
        return {key: _column(pieces, ends[-1], len(pieces) == len(blocks))[order] for key, pieces in cells.items()}


def _column(pieces: list[tuple[slice, Any]], length: int, complete: bool) -> Array:
    kinds = {np.asarray(value).dtype.kind for _, value in pieces} | (set() if complete else {"f"})
    dtype = bool if kinds == {"b"} else int if kinds <= set("iu") else float if kinds <= set("iuf") else object
    column = np.empty(length, dtype) if complete else np.full(length, np.nan, dtype)
    for span, value in pieces:
        column[span] = value
    return column
