"""What eaastats understands of a table, and the audit that follows from it."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from eaastats.core.columns import ages, has_fractions, resolve
from eaastats.core.errors import InputError, listed
from eaastats.core.kinds import find_clocks, kind_by_name
from eaastats.core.levels import Levels, as_levels
from eaastats.core.options import Column
from eaastats.core.text import fold
from eaastats.io.cells import ID_NAME

MOST_LEVELS_SHOWN = 30
ROLES = {
    "--groups": re.compile(r"race|ethnic|ancestry|^sex$|gender|^female$|preserv|ffpe"),
    "--bmi": re.compile(r"^(bmx)?bmi$"),
    "--cohort": re.compile(r"^(cohort|batch|study|data ?set)$"),
    "--by": re.compile(r"^(tissue|sample.type)$"),
    "--subject": re.compile(r"^(subject|patient|individual|donor|person)(.?id)?$"),
}


def describe_table(data: pd.DataFrame, command: Sequence[str], age: str = "age") -> str:
    """`command` is the audit's start: its files, and the options that read them."""
    lines = [f"{len(data):,} rows, {data.shape[1]:,} columns.", f"Ids: {listed(_ids(data)) or 'none found'}."]
    clocks: dict = {}
    try:
        years, age = ages(data, age), str(resolve(data, age))
        lines.append(f"Age: {age}, from {np.nanmin(years):g} to {np.nanmax(years):g}.")
        clocks = find_clocks(data, age=age)
    except InputError as error:
        lines.append(f"Not ready: {error} Name the age column with --age, or join it with --samples.")
    for kind, reading in {"age": "Clocks in years", "acceleration": "Accelerations", "score": "Scores"}.items():
        if names := [name for name in clocks if clocks[name] == kind]:
            lines.append(f"{reading}: {listed(names, 60)}.")
    if derived := [name for name in data if name not in clocks and kind_by_name(name) == "acceleration"]:
        lines.append(f"Derived, so not taken for clocks: {listed(derived, 12)}.")
    if groups := _groups(data.drop(columns=[*clocks, age], errors="ignore")):
        lines.append("Possible groups:")
        lines += [f"  {name}: {_counted(zip(own.names, own.sizes, strict=True), 6)}" for name, own in groups.items()]
    gaps = data.isna().sum()
    lines.append(f"Missing values: {_counted(gaps[gaps > 0].items(), 20) or 'none'}.")
    if clocks:
        lines.append(f"Run: {shlex.join(['eaastats', 'audit', *command, *_roles(data, list(groups))])}")
    return "\n".join(lines)


def _ids(data: pd.DataFrame) -> list[Column]:
    named = [name for name in data if name == data.columns[0] or ID_NAME.search(str(name))]
    return [name for name in named if not pd.api.types.is_float_dtype(data[name]) and data[name].is_unique]


def _groups(data: pd.DataFrame) -> dict[Column, Levels]:
    most = min(MOST_LEVELS_SHOWN, 0.6 * len(data))
    few = {name: as_levels(own) for name, own in data.items() if not has_fractions(own) and own.nunique() <= most}
    return {name: found for name, found in few.items() if len(found.names) > 1}


def _roles(data: pd.DataFrame, groups: list[Column]) -> Iterator[str]:
    """The options that the columns' names suggest."""
    for option, pattern in ROLES.items():
        pool = data.columns if option in ("--bmi", "--subject") else groups
        names = [name for name in pool if pattern.search(fold(name))]
        if option == "--subject":
            names = [name for name in names if not data[name].is_unique]
        for name in names if option == "--groups" else names[:1]:
            yield from (option, str(name))


def _counted(sizes: Iterable[tuple[object, int]], most: int) -> str:
    return listed((f"{name} ({size:,})" for name, size in sizes), most)
