"""Each reference's line of a clock on age, and how well it corrects the other cohorts."""

from dataclasses import replace

import numpy as np

from eaastats.analysis.eaa import not_in_years
from eaastats.core.estimates import Estimates
from eaastats.core.levels import Levels
from eaastats.core.part import Part
from eaastats.numerics import Array
from eaastats.numerics.error_measures import Median
from eaastats.numerics.linear import LinearModel

CAPTIONS = {
    "lines": "Each reference's line of the clock on age",
    "fitted": "Each reference's expected value at the quartiles of age",
    "transfer": "Error on each cohort after correction by each reference's line, beside the raw error",
}


def add_reference_lines(rows: Estimates, part: Part, y: Array, cohorts: Levels) -> None:
    members = [np.flatnonzero(cohorts.codes == code) for code in range(len(cohorts.names))]
    weights = part.weights_or_ones
    lines = np.full((len(members), len(y), 2), np.nan)
    quartiles = np.unique(np.quantile(part.study.age[part.eligible], [0.25, 0.5, 0.75]))
    for name, inside, line in zip(cohorts.names, members, lines, strict=True):
        age = part.age[inside]
        if np.ptp(age) > 0:
            line[:] = LinearModel(np.column_stack([np.ones(len(age)), age]), weights[inside]).coefficients(y[:, inside])
        span = {"n": len(age), "age_min": age.min(), "age_max": age.max()}
        rows.add(part, "lines", reference=name, **span, intercept=line[:, 0], slope=line[:, 1])
        for at in quartiles:
            beyond = not age.min() <= at <= age.max()
            rows.add(part, "fitted", reference=name, age=at, fitted=line @ [1, at], extrapolated=beyond)
    for name, reason, values, own in zip(part.clocks, not_in_years(part), y, lines.swapaxes(0, 1), strict=True):
        if not reason:
            # The identity line comes first: its residuals are the raw errors.
            corrections = np.vstack([[0, 1], own])
            errors = np.stack([_errors(corrections, values[at], part.age[at], weights[at]) for at in members], axis=2)
            count = len(members)
            rows.add(
                replace(part, clocks=[name]),
                "transfer",
                reference=cohorts.names.repeat(count),
                cohort=np.tile(cohorts.names, count),
                n=np.tile(cohorts.sizes, count),
                rmse=errors[0, 1:].ravel(),
                raw_rmse=np.tile(errors[0, 0], count),
                median_abs_error=errors[1, 1:].ravel(),
                raw_median_abs_error=np.tile(errors[1, 0], count),
            )


def _errors(lines: Array, predicted: Array, age: Array, weights: Array) -> Array:
    """RMSE and median absolute error about each line."""
    absolute = np.abs(predicted - lines[:, :1] - lines[:, 1:] * age)
    equal = np.ptp(weights) == 0
    median = np.median(absolute, axis=1) if equal else np.concatenate([Median(row)(weights[None]) for row in absolute])
    return np.stack([np.sqrt(absolute**2 @ weights / weights.sum()), median])
