"""Which figures a supplement has, and how their panels are arranged."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas

from eaastats import plots
from eaastats.core.levels import levels
from eaastats.core.options import Column
from eaastats.core.result import Result
from eaastats.core.table import JOINT
from eaastats.plots.style import MOST_LEGEND_ENTRIES, label, only
from eaastats.report.document import Figure
from eaastats.report.sheet import Sheet, small_multiples
from eaastats.survival.curves import kaplan_meier

PANELS_ACROSS = 3
MOST_SUBSETS_DRAWN = 12
MOST_LINES_HIGH = 500
MOST_PANELS = 60
PANEL_PER_CLOCK: dict[str, tuple[Callable[..., Axes], str]] = {
    "lines": (
        plots.reference_lines,
        "Each reference's line of the clock on age, over its own ages, beside the grey identity line",
    ),
    "means": (plots.adjusted_means, "Mean age acceleration of each level, with its interval"),
    "agreement": (plots.bland_altman, "Differences between replicates, with the limits of agreement"),
}


def figures_of(result: Result, key: str) -> Iterator[Figure]:
    """The figures that need only the result."""
    if result.name == "bias_test":
        yield from _forests(result, key, "Shift between levels of", "shift", "shift_sd")
    if result.name == "cox":
        yield from _forests(result, key, "Hazard ratios", "hazard_ratio", "hazard_ratio_per_sd")
    if "scan" in result.details:
        yield from _scans(result, key)
    if "curves" in result.details:
        draw = _panels(_subsets(result.details["curves"]), partial(_curves, result))
        yield Figure(key, "Kaplan-Meier curves, with their intervals and the numbers at risk", draw)
    if "roc" in result.details:
        draw = _panels(_subsets(result.details["roc"]), lambda by, ax: plots.roc(result, by=by, ax=ax))
        yield Figure(f"{key}_roc", "ROC curves", draw)
    for by, means in _subsets_of(result, "composition").items():
        draw = _panels([by], lambda by, ax: plots.composition(result, by=by, ax=ax), means.level.unique())
        yield Figure(f"{key}_composition", f"Mean cell composition of each level{_within(by)}", draw)
    yield from _of_sites(result, key)
    yield from _of_each_clock(result, key)


def _panels(
    items: Iterable[object], draw: Callable[..., object], row_labels: Iterable[object] = ()
) -> Callable[[], Canvas]:
    return partial(small_multiples, list(items)[:MOST_PANELS], draw, list(row_labels))


def _of_sites(result: Result, key: str) -> Iterator[Figure]:
    if result.name == "site_tests":
        draw = _panels([plots.volcano, plots.qq], lambda plot, ax: plot(result, ax=ax))
        yield Figure(key, f"{result.title}: volcano and QQ plots", draw)
    if result.name == "attribution":
        estimated = result.table[result.table.measure == "contribution"].dropna(subset="estimate")
        for level, rows in estimated.groupby("level", sort=False):
            draw = _panels([level], lambda level, ax: plots.leading_sites(result, level=level, ax=ax), rows.site[:20])
            yield Figure(key, f"{result.title}: the largest contributions for {level}", draw)
    if result.name == "age_signal":
        draw = _panels(["mean", "r"], partial(plots.signal_by_tissue, result))
        yield Figure(key, "The sites' mean methylation and correlation with age, in each tissue", draw)


def _of_each_clock(result: Result, key: str) -> Iterator[Figure]:
    for name, (plot, caption) in PANEL_PER_CLOCK.items():
        for by, rows in _subsets_of(result, name).items():
            row_labels = rows.level.unique() if "level" in rows else []
            if len(row_labels) <= MOST_LEGEND_ENTRIES:
                draw = _panels(rows.clock.unique(), partial(plot, result, by=by), row_labels)
                yield Figure(f"{key}_{name}", f"{caption}{_within(by)}", draw)


def _scans(result: Result, key: str) -> Iterator[Figure]:
    resamples = ", the cutoffs and p-values of the bootstrap resamples," if "bootstrap" in result.details else ""
    for by, rows in _subsets(result.table[result.table.p_value.notna()]).items():
        clock = rows.clock[rows.statistic.idxmax()]
        caption = (
            f"Exploratory cutoff scan for {clock}{_within(by)}, the clock with the largest statistic: the scan"
            f"{resamples} and unadjusted curves at the cutoff, whose gap the search exaggerates"
        )
        yield Figure(key, caption, partial(_scan, result, clock, by))


def sample_figures(
    data: pd.DataFrame, eaa: pd.DataFrame, kinds: Mapping[Column, str], age: Column, by: Column, groups: list[Column]
) -> Iterator[Figure]:
    """The figures that show the samples themselves."""
    clocks = [name for name in eaa if eaa[name].notna().any()]
    if ages := [name for name in clocks if kinds[name] == "age"]:
        draw = _panels(ages, partial(plots.predicted_against_age, data, age=age, group=by))
        yield Figure("predicted_against_age", "Predicted against chronological age, with the identity line", draw)
    scaled = eaa / [eaa[name].std() if kinds[name] == "score" else 1 for name in eaa]
    subsets: dict[object, Any] = {None: slice(None)}
    if by is not None:
        found = levels(data, by)
        subsets = {name: found.codes == code for code, name in enumerate(found.names)}
    for group in groups:
        found = levels(data, group)
        labels = pd.Series(pd.Categorical.from_codes(found.codes, found.names, ordered=True), data.index, name=group)
        present = [name for name, rows in subsets.items() if labels[rows].notna().any()]

        def panel(subset: Any, names: list[Column], scores: bool, ax: Axes, labels: pd.Series = labels) -> None:
            rows = subsets[subset]
            plots.acceleration_by_group(scaled.loc[rows, names], labels[rows], ax=ax)
            ax.set_xlabel(f"Age acceleration ({'SD' if scores else 'years'})")

        if _fits(clocks, len(found.names)) and present:
            draw = partial(_clock_rows, panel, {name: kinds[name] for name in clocks}, present, len(found.names))
            caption = f"Age acceleration by {group}, without further adjustment: median, quartiles and 5-95% range"
            yield Figure(f"acceleration_by_{group}", caption, draw)


def _curves(result: Result, by: object, ax: Axes) -> None:
    plots.survival_curves(result, by=by, ax=ax).set_title("" if by is None else label(by))


def _scan(result: Result, clock: Column, by: object) -> Canvas:
    panels = [plots.scan_statistic]
    if "bootstrap" in result.details:
        panels += [plots.bootstrap_cutoffs, plots.bootstrap_p_values]
    sheet = Sheet([1.9] * ((len(panels) + 1) // 2), 2)
    for place, panel in enumerate(panels):
        panel(result, clock, by=by, ax=sheet.panel(*divmod(place, 2)))
    samples = only(result.details["groups"], {"by": by, "clock": clock})
    sides = samples.assign(side=samples.high.map({False: "low", True: "high"}))
    curves = kaplan_meier(sides, time="time", event="event", group="side", confidence_level=result.confidence_level)
    plots.survival_curves(curves, ax=sheet.panel(*divmod(len(panels), 2)))
    return sheet.finish()


def _forests(result: Result, key: str, caption: str, in_years: str, per_sd: str) -> Iterator[Figure]:
    table = result.table[result.table.measure.isin([in_years, per_sd]) & result.table.conf_low.notna()]
    for variable, rows in table.groupby("variable", sort=False) if "variable" in table else [(None, table)]:

        def panel(by: Any, names: list[Column], scores: bool, ax: Axes, variable: Column = variable) -> None:
            plots.forest(result, per_sd if scores else in_years, variable=variable, by=by, clocks=names, ax=ax)

        kinds = {name: result.kinds[name] for name in rows.clock.unique()}
        count = rows.level[rows.level != JOINT].nunique() if "level" in rows else 1
        if _fits(list(kinds), count):
            draw = partial(_clock_rows, panel, kinds, list(_subsets(rows)), count)
            words = caption if variable is None else f"{caption} {variable}"
            yield Figure(key if variable is None else f"{key}_{variable}", f"{words}, adjusted as in the table", draw)


def _clock_rows(panel: Callable[..., None], kinds: Mapping[Column, str], subsets: list[Any], per_clock: int) -> Canvas:
    """Subsets side by side; within each, clocks in years above the scores."""
    subsets = subsets[:MOST_SUBSETS_DRAWN]
    blocks = {scores: [name for name, kind in kinds.items() if (kind == "score") == scores] for scores in (False, True)}
    blocks = {scores: names for scores, names in blocks.items() if names}
    heights = [max(len(names) * max(0.1 * per_clock + 0.06, 0.19), 0.45) for names in blocks.values()]
    columns = min(len(subsets), PANELS_ACROSS)
    sheet = Sheet(heights * -(-len(subsets) // columns), columns, list(kinds))
    for place, subset in enumerate(subsets):
        for block, (scores, names) in enumerate(blocks.items()):
            ax = sheet.panel(place // columns * len(blocks) + block, place % columns)
            panel(subset, names, scores, ax)
            ax.set_title("" if subset is None or block else label(subset))
    return sheet.finish()


def _fits(clocks: list[Column], per_clock: int) -> bool:
    """Past this a figure cannot be read, and the table serves better."""
    return 0 < len(clocks) * per_clock <= MOST_LINES_HIGH and per_clock <= MOST_LEGEND_ENTRIES


def _subsets(frame: pd.DataFrame) -> dict[Any, pd.DataFrame]:
    subsets = frame.groupby("by", sort=False) if "by" in frame else [(None, frame)]
    return dict(list(subsets)[:MOST_SUBSETS_DRAWN])


def _subsets_of(result: Result, detail: str) -> dict[Any, pd.DataFrame]:
    return _subsets(result.details[detail]) if detail in result.details else {}


def _within(by: object) -> str:
    return "" if by is None else f" ({by})"
