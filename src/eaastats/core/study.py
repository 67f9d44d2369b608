"""A table checked once and turned into arrays, then cut into the parts that are fitted together."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from eaastats.core.columns import ages, numbers, resolve, sampling_weights
from eaastats.core.design import AGE_ADJUSTMENTS, Design, redundant_covariates
from eaastats.core.errors import InputError
from eaastats.core.kinds import Kinds, infer_kind, stated_kinds
from eaastats.core.levels import Levels, Variable, covariate, is_missing, levels
from eaastats.core.options import MOST_CLOCKS, MOST_COHORTS, Column, Columns, as_list, check_choice
from eaastats.numerics import Array
from eaastats.numerics.splines import curvature, spline_knots

CELLS_PER_PART = 2**22


class Study:
    """The columns that an analysis uses, and the record of what it left out or decided."""

    def __init__(
        self,
        data: pd.DataFrame,
        clocks: Columns,
        *,
        age: Column = "age",
        by: Column = None,
        covariates: Columns = (),
        categorical: Columns = (),
        cohort: Column = None,
        subject: Column = None,
        cluster: Column = None,
        weights: Column = None,
        age_adjustment: str | None = None,
        kinds: Kinds = None,
    ) -> None:
        check_choice("age_adjustment", age_adjustment, AGE_ADJUSTMENTS)
        self.data, self.age_adjustment, self._stated_kinds = data, age_adjustment, kinds
        self.age_name = None if age is None and kinds == "score" else resolve(data, age)
        self.age = np.zeros(len(data)) if self.age_name is None else ages(data, self.age_name)
        self.values = {name: numbers(data, name) for name in self.resolve(clocks)}
        if not self.values:
            raise InputError("No clock was named. find_clocks(data) lists the columns that look like clocks.")
        if len(self.values) > MOST_CLOCKS:
            raise InputError(
                f"{len(self.values):,} clocks are past the limit of {MOST_CLOCKS:,}; site_tests is for matrices."
            )
        if self.age_name in self.values:
            raise InputError(f"Column {self.age_name!r} cannot be both chronological age and a clock.")
        named_categorical = self.resolve(categorical)
        self.covariates = {name: covariate(data[name], name in named_categorical) for name in self.resolve(covariates)}
        self.by_name, self.cohort_name, self.weights_name = by, cohort, weights
        self.cluster_name = subject if cluster is None else cluster
        self.by = None if by is None else self.levels(by)
        self.cohort = None if cohort is None else self.levels(cohort)
        self.cluster = None if self.cluster_name is None else levels(data, self.cluster_name)
        self.subject = self.cluster if cluster is None else None if subject is None else levels(data, subject)
        self.weights = None if weights is None else sampling_weights(data, weights)
        self.excluded: list[dict[str, object]] = []
        self.notes: dict[str, None] = {}

    def resolve(self, columns: Columns) -> list[Column]:
        return as_list([resolve(self.data, name) for name in as_list(columns)])

    def levels(self, column: Column, most: int = MOST_COHORTS) -> Levels:
        found = levels(self.data, column, most)
        if not len(found.names):
            raise InputError(f"Column {column!r} holds no labels.")
        return found

    @cached_property
    def kinds(self) -> dict[Column, str]:
        stated = self.stated_kinds()
        return {name: infer_kind(name, values, self.age, stated.get(name)) for name, values in self.values.items()}

    @cached_property
    def row_keys(self) -> Array:
        """Stand-ins for the index labels, to break ties without regard to the order of rows."""
        return pd.util.hash_pandas_object(self.data.index).to_numpy()

    def stated_kinds(self) -> dict[Column, str]:
        return stated_kinds(self.data, list(self.values), self._stated_kinds)

    def note(self, text: str) -> None:
        self.notes[text] = None

    def parts(
        self,
        needs: Mapping[Column, Variable] | None = None,
        *,
        within: Array | None = None,
        drop_alone: Sequence[Levels] | None = None,
        variable: Column = None,
        clocks: Sequence[Column] | None = None,
    ) -> Iterator["Part"]:
        """Each `by` level's clocks, grouped by their missing values.

        Rows must be `within` and have all of `needs`. `drop_alone` also leaves out the rows that are alone in one of
        those levels, a cohort or a categorical covariate's level.
        """
        reasons = self._reasons(needs or {}, within)
        factors = [] if drop_alone is None else [*drop_alone, self.cohort, *self.covariates.values()]
        if self.by is not None:
            self._exclude(None, [None], variable, {f"missing {self.by_name}": int((self.by.codes < 0).sum())})
        for level, rows in self._by_levels(within):
            counts = {}
            for reason, wrong in reasons.items():
                kept = rows[~wrong[rows]]
                counts[reason], rows = len(rows) - len(kept), kept
            patterns: dict[bytes, list[Column]] = {}
            for name in self.values if clocks is None else clocks:
                patterns.setdefault(np.packbits(np.isnan(self.values[name])[rows]).tobytes(), []).append(name)
            for names in patterns.values():
                present = rows[~np.isnan(self.values[names[0]])[rows]]
                kept = _without_singletons(present, [factor for factor in factors if isinstance(factor, Levels)])
                own = {"missing clock value": len(rows) - len(present), "alone in its level": len(present) - len(kept)}
                self._exclude(level, names, variable, counts | own)
                yield from self._split(Part(self, level, names, kept, rows))

    def _reasons(self, needs: Mapping[Column, Variable], within: Array | None) -> dict[str, Array]:
        optional = [
            (self.cohort_name, self.cohort),
            (self.cluster_name, self.cluster),
            (self.weights_name, self.weights),
        ]
        required = [(self.age_name, self.age), *needs.items(), *self.covariates.items(), *optional]
        reasons = {} if within is None else {"outside the reference": ~within}
        reasons |= {f"missing {name}": is_missing(values) for name, values in required if values is not None}
        if self.weights is not None:
            reasons["weight of zero"] = self.weights == 0
        return reasons

    def _by_levels(self, within: Array | None) -> Iterator[tuple[str | None, Array]]:
        if self.by is None:
            yield None, np.arange(len(self.age))
            return
        for code, level in enumerate(self.by.names):
            rows = np.flatnonzero(self.by.codes == code)
            if within is None or within[rows].any():
                yield level, rows
            else:
                self._exclude(level, [None], None, {"outside the reference": len(rows)})

    def _split(self, part: "Part") -> Iterator["Part"]:
        """Set constant clocks apart, and bound the memory of the rest."""
        if not len(part.rows):
            yield replace(part, problem="not estimable: no rows have all the values needed")
            return
        constant = [name for name in part.clocks if _is_constant(self.values[name], part.rows)]
        if constant:
            yield replace(part, clocks=constant, problem="not estimable: the clock is constant")
        clocks, step = [name for name in part.clocks if name not in constant], max(CELLS_PER_PART // len(part.rows), 10)
        for start in range(0, len(clocks), step):
            yield replace(part, clocks=clocks[start : start + step])

    def _exclude(self, by: str | None, clocks: Sequence[Column], variable: Column, counts: dict[str, int]) -> None:
        self.excluded += [
            {"by": by, "clock": clock, "variable": variable, "reason": reason, "n": n}
            for clock in clocks
            for reason, n in counts.items()
            if n
        ]


@dataclass(frozen=True)
class Part:
    """Clocks that share their rows. `eligible` holds the rows before any clock's gaps were taken out."""

    study: Study
    by: str | None
    clocks: list[Column]
    rows: Array
    eligible: Array
    problem: str = ""

    def read(self) -> Array:
        """Clocks x rows."""
        y = np.empty((len(self.clocks), len(self.rows)))
        for name, row in zip(self.clocks, y, strict=True):
            self.study.values[name].take(self.rows, out=row, mode="clip")
        return y

    def differences(self) -> Array:
        """The values, less age for the clocks that are ages."""
        y = self.read()
        return np.subtract(y, self.age, out=y, where=self.is_kind("age")[:, None])

    def each(self) -> Iterator["Part"]:
        """One part for each clock."""
        return (replace(self, clocks=[name]) for name in self.clocks)

    def is_kind(self, kind: str) -> Array:
        return np.array([self.study.kinds[name] == kind for name in self.clocks])

    @cached_property
    def age(self) -> Array:
        return self.study.age[self.rows]

    @cached_property
    def weights(self) -> Array | None:
        return None if self.study.weights is None else self.study.weights[self.rows]

    @cached_property
    def clusters(self) -> Array | None:
        return None if self.study.cluster is None else self.study.cluster[self.rows].codes

    @cached_property
    def covariates(self) -> dict[Column, Variable]:
        covariates = {name: values[self.rows] for name, values in self.study.covariates.items()}
        for name, reason in redundant_covariates(covariates).items():
            self.note(f"{name} was dropped: {reason}")
            del covariates[name]
        return covariates

    @cached_property
    def age_columns(self) -> Array | None:
        if self.study.age_adjustment is None:
            return None
        knots = spline_knots(self.age) if self.study.age_adjustment == "spline" else None
        if knots is not None:
            return np.column_stack([self.age, curvature(self.age, knots)])
        if self.study.age_adjustment == "spline":
            self.note("Age is linear, because the ages are too few or too tied for a spline")
        return self.age[:, None]

    def note(self, text: str) -> None:
        self.study.note(f"{text}{'' if self.by is None else f' (in {self.by})'}.")

    def terms(self, cohort: bool = True) -> dict[Column, Variable]:
        """What every model adjusts for, by column."""
        study = self.study
        terms: dict[Column, Variable] = {} if self.age_columns is None else {study.age_name: self.age_columns}
        terms |= {name: values for name, values in self.covariates.items() if name not in terms}
        if cohort and study.cohort is not None:
            terms[study.cohort_name] = study.cohort[self.rows]
        return terms

    def adjustment(self, cohort: bool = True) -> Design:
        design = Design(len(self.rows))
        for term in self.terms(cohort).values():
            design.add(term)
        return design

    def independent_sizes(self, groups: Levels) -> Array:
        """The number of rows in each level, or of clusters where there are any."""
        if self.clusters is None:
            return groups.sizes
        count = len(groups.names)
        return np.bincount(np.unique(self.clusters * count + groups.codes) % count, minlength=count)

    def in_fixed_order(self) -> tuple["Part", Array]:
        """The part and its values in an order set by the data alone, so that resampling ignores the order of rows."""
        study = self.study
        terms = [study.cluster, study.weights, *study.covariates.values(), study.cohort, study.age]
        columns = np.stack(
            [(term.codes if isinstance(term, Levels) else term)[self.rows] for term in terms if term is not None]
        )
        order = np.lexsort([study.row_keys[self.rows], *columns])
        part = replace(self, rows=self.rows[order])
        y = part.read()
        # Rows that agree in every other column are interchangeable, so each clock can be sorted among them.
        ties = np.concatenate([[0], np.diff(columns[:, order]).any(axis=0).cumsum()])
        if ties[-1] < len(ties) - 1:
            ties = ties.astype(np.min_scalar_type(ties[-1]))
            for row in y:
                by_value = row.argsort()
                row[:] = row[by_value[ties[by_value].argsort(kind="stable")]]
        return part, y


def _is_constant(values: Array, rows: Array) -> bool:
    return len(rows) > 1 and values[rows[0]] == values[rows[-1]] and np.ptp(values[rows]) == 0


def _without_singletons(rows: Array, factors: Sequence[Levels]) -> Array:
    """A row alone in its level is fitted exactly, and so says nothing about its error."""
    while True:
        alone = np.zeros(len(rows), bool)
        for factor in factors:
            codes = factor.codes[rows]
            alone |= np.bincount(codes)[codes] == 1
        if not alone.any():
            return rows
        rows = rows[~alone]
