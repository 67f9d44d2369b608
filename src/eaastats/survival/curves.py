"""Kaplan-Meier curves and the log-rank test, on lifelines."""

from typing import Any

import numpy as np
import pandas as pd

from eaastats.core.errors import InputError
from eaastats.core.fields import Fields
from eaastats.core.levels import Levels, Variable, is_missing, levels
from eaastats.core.options import MOST_COHORTS, MOST_GROUP_LEVELS, Column, check_resampling
from eaastats.core.result import Result
from eaastats.core.table import JOINT, finish_table
from eaastats.numerics import Array
from eaastats.survival.follow_up import NO_EVENTS, FollowUp, refuse_repeats

CAPTIONS = {"curves": "Kaplan-Meier curves", "at_risk": "Numbers at risk"}


def kaplan_meier(
    data: pd.DataFrame,
    *,
    time: Column,
    event: Column,
    group: Column = None,
    event_value: Any = None,
    by: Column = None,
    subject: Column = None,
    confidence_level: float = 0.95,
) -> Result:
    """Estimate each group's survival curve and median, and compare the groups by the log-rank test.

    The median is the first time at which the curve is at or below one half. The log-rank p-value is not valid for
    groups that `cutoff_scan` chose; report the scan's own.

    Examples
    --------
    >>> data = pd.DataFrame({"years": [1, 2, 3, 4, 5], "died": [1, 0, 1, 1, 0]})
    >>> kaplan_meier(data, time="years", event="died").table.estimate.tolist()
    [4.0]
    """
    check_resampling(confidence_level)
    follow_up = FollowUp.read(data, time, event, event_value)
    everyone = Levels(np.zeros(len(data), int), np.array([None], dtype=object))
    groups = everyone if group is None else levels(data, group, MOST_GROUP_LEVELS)
    subsets = everyone if by is None else levels(data, by, MOST_COHORTS)
    subjects, usable, excluded = None if subject is None else levels(data, subject), np.ones(len(data), bool), []
    needs: list[tuple[Column, Variable]] = [(by, subsets), *follow_up.needs.items(), (group, groups)]
    for name, values in needs:
        if lost := int((usable & is_missing(values)).sum()):
            excluded.append({"reason": f"missing {name}", "n": lost})
        usable &= ~is_missing(values)
    if not usable.any():
        raise InputError(f"No row has all of {time!r}, {event!r} and its group.")
    estimates, frames = [], {name: list[pd.DataFrame]() for name in CAPTIONS}
    for code in np.unique(subsets.codes[usable]):
        rows = np.flatnonzero(usable & (subsets.codes == code))
        refuse_repeats(subjects, rows)
        times, events, present = follow_up.time[rows], follow_up.event[rows], groups[rows]
        keys = {"by": subsets.names[code], "variable": group, "n": len(rows)}
        for member, level in zip(present.indicators().T, present.names, strict=True):
            curve, grid = _curve(times[member], events[member], confidence_level), _round_times(times.max())
            at_risk = pd.DataFrame({"time": grid, "at_risk": (times[member] >= grid[:, None]).sum(axis=1)})
            for name, frame in zip(CAPTIONS, (curve, at_risk), strict=True):
                frames[name].append(pd.DataFrame({"by": keys["by"], "level": level, **frame}))
            sizes = {"level": level, "n_level": member.sum(), "events": events[member].sum()}
            estimates.append(keys | sizes | _median(curve))
        if group is not None:
            estimates.append(
                keys
                | {"level": JOINT, "measure": "logrank", "events": events.sum()}
                | _log_rank(times, events, present)
            )
    compared = f" by {group}, and compared by the log-rank test" if group is not None else ""
    unused = [key for key, column in (("by", by), ("level", group)) if column is None]
    return Result(
        name="kaplan_meier",
        title="Survival: Kaplan-Meier curves",
        table=finish_table({str(key): column.to_numpy() for key, column in pd.DataFrame(estimates).items()}),
        methods=f"Survival ({time}, {event}) was estimated by the Kaplan-Meier method{compared}. Intervals use "
        "Greenwood's variance on the log-log scale.",
        details={name: pd.concat(parts, ignore_index=True).drop(columns=unused) for name, parts in frames.items()},
        captions=CAPTIONS,
        excluded=pd.DataFrame(excluded, columns=["reason", "n"]),
        confidence_level=confidence_level,
    )


def _curve(time: Array, event: Array, confidence_level: float) -> pd.DataFrame:
    from lifelines import KaplanMeierFitter

    fit = KaplanMeierFitter(alpha=1 - confidence_level).fit(time, event)
    survival, (low, high) = fit.survival_function_.to_numpy()[:, 0], fit.confidence_interval_.to_numpy().T
    counts = fit.event_table
    return pd.DataFrame(
        {
            "time": fit.timeline,
            "survival": survival,
            "conf_low": np.where(survival > 0, low, np.nan),
            "conf_high": np.where(survival > 0, high, np.nan),
            "at_risk": counts.at_risk.to_numpy(),
            "events": counts.observed.to_numpy(),
            "censored": counts.censored.to_numpy(),
        }
    )


def _median(curve: pd.DataFrame) -> Fields:
    columns = {"estimate": "survival", "conf_low": "conf_low", "conf_high": "conf_high"}
    times = {key: curve.time[curve[column] <= 0.5 + 1e-12].min() for key, column in columns.items()}
    unreached = (
        "the median" if np.isnan(times["estimate"]) else "the upper limit" if np.isnan(times["conf_high"]) else ""
    )
    return times | {"measure": "median_survival", "note": unreached and f"{unreached} was not reached"}


def _log_rank(time: Array, event: Array, groups: Levels) -> Fields:
    from lifelines.statistics import multivariate_logrank_test

    if not event.any():
        return {"note": NO_EVENTS}
    # A group that is gone before the first event adds nothing, and must not add a degree of freedom.
    rows = np.flatnonzero(time >= time[event > 0].min())
    if len(groups[rows].names) < 2:
        return {"note": "not estimable: only one group is at risk"}
    test = multivariate_logrank_test(time[rows], groups.codes[rows], event[rows])
    return {"statistic": test.test_statistic, "df": test.degrees_of_freedom, "p_value": test.p_value}


def _round_times(longest: float) -> Array:
    """Up to six round times that span the follow-up."""
    steps = 10 ** np.floor(np.log10(max(longest, 1e-9) / 6)) * np.array([1, 2, 5, 10, 20])
    step = steps[longest / steps < 6][0]
    return np.arange(longest // step + 1) * step
