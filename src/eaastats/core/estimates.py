"""Gathers an analysis's rows, part by part, into a Result."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from eaastats.core.errors import InputError, listed
from eaastats.core.result import Result, finish_table, typed_frame
from eaastats.core.study import Part, Study, describe_reading
from eaastats.numerics import Array

Fields = dict[str, Any]
TEST_FIELDS = ("std_error", "conf_low", "conf_high", "statistic", "p_value")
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


def t_fields(estimate: Array, std_error: Array, df: Array | float, confidence_level: float) -> Fields:
    """An estimate with its t interval and two-sided test. An infinite df gives the normal ones."""
    distinct, which = np.unique(df, return_inverse=True)
    reach = special.stdtrit(distinct, (1 + confidence_level) / 2)[which] * std_error
    statistic = estimate / np.where(std_error > 0, std_error, np.nan)
    return {
        "estimate": estimate,
        "std_error": std_error,
        "conf_low": estimate - reach,
        "conf_high": estimate + reach,
        "statistic": statistic,
        "df": np.nan if np.all(np.isinf(df)) else df,
        "p_value": 2 * special.stdtr(df, -np.abs(statistic)),
    }


def rescaled(fields: Fields, factor: Array | float) -> Fields:
    """The same test with the estimate in another unit."""
    return fields | {key: fields[key] * factor for key in ("estimate", *TEST_FIELDS[:3]) if key in fields}


def ratio_fields(log_ratio: Any, std_error: Any, confidence_level: float, df: float = np.inf) -> Fields:
    """A ratio with its interval. The standard error stays on the log scale."""
    fields = t_fields(log_ratio, std_error, df, confidence_level)
    with np.errstate(over="ignore"):
        return fields | {key: np.exp(fields[key]) for key in ("estimate", "conf_low", "conf_high")}


def withheld(fields: Fields, clocks: Array, note: Any, keep: tuple[str, ...] = ()) -> Fields:
    """Blank the numbers of some clocks, other than those to `keep`, and say why."""
    if not clocks.any():
        return fields
    keys = [key for key in ("estimate", *TEST_FIELDS, "df", "df2") if key in fields and key not in keep]
    blanked = {key: np.where(clocks, np.nan, fields[key]) for key in keys}
    return fields | blanked | {"note": np.where(clocks, note, fields.get("note", ""))}


def describe_adjustment(study: Study, *others: str, cohort: str | None = "fixed effects") -> str:
    age = {
        "spline": "a natural cubic spline in age (knots at the 5, 35, 65 and 95% quantiles)",
        "linear": "linear age",
    }.get(study.age_adjustment or "")
    cohorts = f"{study.cohort_name} ({cohort})" if cohort and study.cohort is not None else None
    terms = list(filter(None, [age, *map(str, study.covariates), cohorts, *others]))
    return f"adjusted for {listed(terms, 40)}" if terms else "without adjustment"


def describe_errors(study: Study) -> str:
    errors = (
        "heteroskedasticity-robust (HC2)"
        if study.cluster is None
        else f"robust to clustering by {study.cluster_name} (CR2)"
    )
    return f"{describe_weights(study)}Standard errors were {errors}, with Bell-McCaffrey degrees of freedom."


def describe_weights(study: Study) -> str:
    return "" if study.weights is None else f"Samples were weighted by {study.weights_name}. "


def describe_families(study: Study, family: str = "variable and measure, across clocks and levels") -> str:
    within = "" if study.by is None else f" The analysis was repeated within each level of {study.by_name}."
    return f"Benjamini-Hochberg q-values were computed within each {family}.{within}"
