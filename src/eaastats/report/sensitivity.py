"""How the shifts and hazard ratios move with the definition of acceleration, the adjustment and each cohort."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from eaastats.analysis.bias import bias_test
from eaastats.analysis.eaa import ACCELERATIONS
from eaastats.core.levels import levels
from eaastats.core.progress import progress
from eaastats.core.result import Result
from eaastats.core.table import JOINT
from eaastats.report.options import ADJUSTMENTS, Options
from eaastats.report.table import Table
from eaastats.survival.cox import cox

MOST_LEFT_OUT = 20
KEYS = ["by", "clock", "variable", "level", "baseline"]
NUMBERS = ["estimate", "conf_low", "conf_high", "p_value", "n"]
BARE: dict[str, Any] = {"covariates": (), "cohort": None}
GRID = (
    "The grid crosses three definitions of acceleration (difference, linear residual, GAM residual), three "
    "adjustments (none, age, full) and, where there are cohorts, all samples or each of up to 20 cohorts left out. "
    "p-values are not corrected for multiple testing."
)


def sensitivity_tables(options: Options) -> Iterator[Table]:
    if not options["groups"] and options["time"] is None:
        return
    grid = pd.concat(
        [rows for left_out, own in progress(list(_subsets(options)), "Sensitivity") for rows in _cells(own, left_out)]
    )
    grid = grid[grid.estimate.notna()]
    usual = (grid.acceleration == "residual") & (grid.adjustment == "full") & (grid.left_out == "")
    plain = (grid.acceleration == "difference") & (grid.adjustment == "none") & (grid.left_out == "")
    for measure, what, paper in (
        ("shift", "shifts, in each clock's own unit", "a Mann-Whitney test, with the difference of medians"),
        ("hazard_ratio_per_sd", "hazard ratios per SD", "an unadjusted Cox model of predicted minus chronological age"),
    ):
        own = grid.measure == measure
        if (own & usual).any():
            papers = _rank_tests(options) if measure == "shift" else grid[own & plain]
            summary = _summary(grid[own], grid[own & usual], papers, null=int(measure != "shift"))
            notes = (
                GRID,
                "Agreeing is the share of the grid with the default's direction and its side of p = 0.05. The breast "
                f"paper's procedure is {paper}.",
            )
            yield Table(f"sensitivity_{measure}", f"Sensitivity of the {what}", _used(summary), notes)
            frame = _used(grid[own][[*KEYS, "acceleration", "adjustment", "left_out", *NUMBERS]])
            yield Table(
                f"sensitivity_{measure}_grid",
                f"The whole sensitivity grid of the {what}",
                frame,
                (GRID,),
                confidence_level=options["confidence_level"],
                long=True,
            )


def _rank_tests(options: Options) -> pd.DataFrame:
    shifts = _shift_options(options, options["groups"])
    return _tidy(options.call(bias_test, ADJUSTMENTS, **shifts, method="mannwhitney"))


def _subsets(options: Options) -> Iterator[tuple[str, Options]]:
    yield "", options
    if options["cohort"] is not None and len((cohorts := levels(options.data, options["cohort"])).names) > 1:
        for code in np.sort((-cohorts.sizes).argsort(kind="stable")[:MOST_LEFT_OUT]):
            yield cohorts.names[code], options.changed(options.data[cohorts.codes != code])


def _cells(options: Options, left_out: str) -> Iterator[pd.DataFrame]:
    """Every definition of every clock is a column of one table, so that each model is fitted once."""
    columns = {
        (method, name): values.to_numpy()
        for method in ACCELERATIONS
        for name, values in options.accelerations(method, by=options["by"])[0].items()
    }
    names = {f"\0{place}": key for place, key in enumerate(columns)}
    data = pd.concat(
        [options.data, pd.DataFrame(dict(zip(names, columns.values(), strict=True)), options.data.index)], axis=1
    )
    stacked = options.changed(data, clocks=list(names), kinds="acceleration", acceleration="residual", margin=None)
    for adjustment, changes in {"none": BARE | {"age_adjustment": None}, "age": BARE, "full": {}}.items():
        own, groups = stacked.changed(data, **changes), options["groups"]
        sets = [groups] if groups and adjustment == "full" else [[name] for name in groups]
        results = [own.call(bias_test, **_shift_options(own, names)) for names in sets if _has_levels(own, names)]
        results += [own.call(cox, measures=["hazard_ratio_per_sd"])] if options["time"] is not None else []
        for rows in map(_tidy, results):
            methods, clocks = ([names[name][side] for name in rows.clock] for side in (0, 1))
            yield rows.assign(acceleration=methods, clock=clocks, adjustment=adjustment, left_out=left_out)


def _shift_options(options: Options, groups: list) -> dict[str, Any]:
    return {"groups": groups, "baseline": options.baselines(groups), "measures": ["shift"]}


def _has_levels(options: Options, groups: list) -> bool:
    """Leaving a cohort out can take a grouping's labels, or its baseline, with it."""
    found = {name: levels(options.data, name) for name in groups}
    return all(len(own.names) for own in found.values()) and all(
        found[name].has(level) for name, level in options.baselines(groups).items() if name in found
    )


def _tidy(result: Result) -> pd.DataFrame:
    rows = result.table.reindex(columns=[*KEYS, "measure", *NUMBERS])
    return rows[rows.level != JOINT].astype(dict.fromkeys(KEYS, object)).fillna(dict.fromkeys(KEYS, ""))


def _summary(grid: pd.DataFrame, usual: pd.DataFrame, papers: pd.DataFrame, null: int) -> pd.DataFrame:
    grid = grid.merge(usual[[*KEYS, "estimate", "p_value"]], on=KEYS, suffixes=("", "_default"))
    agreeing = ((grid.estimate > null) == (grid.estimate_default > null)) & (
        (grid.p_value < 0.05) == (grid.p_value_default < 0.05)
    )
    columns: Mapping[str, tuple[str, str]] = {
        "default": ("estimate_default", "first"),
        "default_p_value": ("p_value_default", "first"),
        "min": ("estimate", "min"),
        "max": ("estimate", "max"),
        "agreeing": ("agreeing", "mean"),
    }
    summary = grid.assign(agreeing=agreeing).groupby(KEYS, sort=False).agg(**columns).reset_index()
    return summary.merge(
        papers[[*KEYS, "estimate", "p_value"]].set_axis([*KEYS, "paper", "paper_p_value"], axis=1), "left", KEYS
    )


def _used(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.loc[:, ~(frame == "").all()].reset_index(drop=True)
