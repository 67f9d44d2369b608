"""Follow-up columns, checked, and a part's rows as risk sets."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from eaastats.core.columns import numbers, refuse, resolve
from eaastats.core.errors import InputError
from eaastats.core.levels import Levels, binary
from eaastats.core.options import Column
from eaastats.core.part import Part
from eaastats.core.study import Study
from eaastats.numerics import Array
from eaastats.numerics.cox import RiskSets
from eaastats.numerics.linear import LinearModel

NO_EVENTS = "not estimable: there are no events"


@dataclass(frozen=True)
class FollowUp:
    time: Array
    event: Array
    needs: dict[Column, Array]

    @classmethod
    def read(cls, data: pd.DataFrame, time: Column, event: Column, event_value: Any) -> "FollowUp":
        times = numbers(data, time)
        refuse(data[resolve(data, time)], times < 0, "but follow-up cannot be negative; correct it, or leave it empty")
        events = binary(data[resolve(data, event)], event_value, "event_value")
        return cls(times, events, {time: times, event: events})

    def parts(self, study: Study, subject: Column) -> Iterator[Part]:
        """The study's parts, each sorted as its risk sets need and otherwise by the data alone."""
        subjects = None if subject is None else study.levels(subject, len(self.time))
        for part in study.parts(self.needs):
            refuse_repeats(subjects, part.rows)
            if not (part.problem or self.event[part.rows].any()):
                part = replace(part, problem=NO_EVENTS)
            keys = [study.row_keys, study.age, self.event, -self.time, *([study.cohort.codes] if study.cohort else [])]
            yield replace(part, rows=part.rows[np.lexsort([key[part.rows] for key in keys])])

    def risk_sets(self, part: Part) -> RiskSets:
        strata = np.zeros(len(part.rows), int) if part.study.cohort is None else part.study.cohort[part.rows].codes
        return RiskSets(self.time[part.rows], self.event[part.rows], strata, part.weights)


def refuse_repeats(subjects: Levels | None, rows: Array) -> None:
    if subjects is not None and (sizes := (present := subjects[rows]).sizes).max(initial=0) > 1:
        raise InputError(
            f"Subject {present.names[sizes.argmax()]!r} has {sizes.max()} rows, but can have the event only once. "
            "Keep one row per subject, or separate the samples with by=, such as by='tissue'."
        )


def within_strata(values: Array, strata: Array) -> Array:
    """Rows x columns, less each stratum's means. The rows are sorted by stratum."""
    sizes = np.bincount(strata)
    return values - (np.add.reduceat(values, sizes.cumsum() - sizes, axis=0) / sizes[:, None])[strata]


def adjustment_columns(part: Part, strata: Array) -> Array:
    """The age terms and covariates as uncorrelated columns of unit size, without what the strata explain."""
    raw = part.adjustment(cohort=False).matrix()
    centred = within_strata(raw, strata)
    varying = np.linalg.norm(centred, axis=0) > 1e-9 * np.linalg.norm(raw, axis=0)
    return LinearModel(centred[:, varying]).basis.T * np.sqrt(len(raw)) if varying.any() else centred[:, :0]


def is_redundant(column: Array, adjustment: Array, strata: Array) -> bool:
    centred = within_strata(column[:, None], strata)[:, 0]
    left = centred - adjustment @ (centred @ adjustment / len(column))
    return bool(left @ left <= 1e-12 * (column @ column))
