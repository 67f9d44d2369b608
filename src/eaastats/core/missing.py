"""Leaves rows out, and counts each under the first reason that applies to it."""

from collections.abc import Iterable, Mapping

import pandas as pd

from eaastats.core.levels import Variable, is_missing
from eaastats.core.options import Column
from eaastats.numerics import Array


def gaps_in(variables: Iterable[tuple[Column, Variable | None]]) -> dict[str, Array]:
    return {f"missing {name}": is_missing(values) for name, values in variables if values is not None}


def sift(rows: Array, reasons: Mapping[str, Array]) -> tuple[Array, dict[str, int]]:
    """The `rows` that no reason marks, and how many each reason took."""
    counts = {}
    for reason, wrong in reasons.items():
        kept = rows[~wrong[rows]] if wrong.any() else rows
        counts[reason], rows = len(rows) - len(kept), kept
    return rows, counts


def exclusions(counts: Mapping[str, int]) -> pd.DataFrame:
    return pd.DataFrame([(reason, n) for reason, n in counts.items() if n], columns=["reason", "n"])
