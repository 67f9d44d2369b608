"""What eaastats understands of a table, and the audit that follows from it."""

import re
import shlex
from collections.abc import Sequence

import pandas as pd

from eaastats.core.columns import ages, resolve
from eaastats.core.errors import InputError, listed
from eaastats.core.kinds import find_clocks, kind_by_name
from eaastats.core.levels import as_levels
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
    ids = [
        name
        for name, column in data.items()
        if column.is_unique
        and (name == data.columns[0] or ID_NAME.search(str(name)))
        and not pd.api.types.is_float_dtype(column)
    ]
    lines, words = (
        [f"{len(data):,} rows, {data.shape[1]:,} columns.", f"Ids: {listed(ids) or 'none found'}."],
        list(command),
    )
    clocks: dict = {}
    try:
        years, age = ages(data, age), str(resolve(data, age))
        lines.append(f"Age: {age}, from {pd.Series(years).min():g} to {pd.Series(years).max():g}.")
        clocks = find_clocks(data, age=age)
    except InputError as error:
        lines.append(f"Not ready: {error} Name the age column with --age, or join it with --samples.")
    for kind, reading in {"age": "Clocks in years", "acceleration": "Accelerations", "score": "Scores"}.items():
        if names := [name for name in clocks if clocks[name] == kind]:
            lines.append(f"{reading}: {listed(names, 60)}.")
    if derived := [name for name in data if name not in clocks and kind_by_name(name) == "acceleration"]:
        lines.append(f"Derived, so not taken for clocks: {listed(derived, 12)}.")
    groups = {
        name: as_levels(column)
        for name, column in data.items()
        if name not in clocks and name != age and column.nunique() <= min(MOST_LEVELS_SHOWN, 0.6 * len(data))
    }
    groups = {
        name: found
        for name, found in groups.items()
        if len(found.names) > 1 and not (data[name].dtype == float and (data[name] % 1 > 0).any())
    }
    lines += ["Possible groups:"] * bool(groups)
    lines += [
        f"  {name}: {listed((f'{level} ({size:,})' for level, size in zip(found.names, found.sizes, strict=True)), 6)}"
        for name, found in groups.items()
    ]
    gaps = data.isna().sum()
    lines.append(
        f"Missing values: {listed((f'{name} ({count:,})' for name, count in gaps[gaps > 0].items()), 20) or 'none'}."
    )
    for option, pattern in ROLES.items():
        pool = data.columns if option in ("--bmi", "--subject") else groups
        names = [
            name for name in pool if pattern.search(fold(name)) and not (option == "--subject" and data[name].is_unique)
        ]
        words += [word for name in names[: None if option == "--groups" else 1] for word in (option, str(name))]
    return "\n".join([*lines, f"Run: {shlex.join(['eaastats', 'audit', *words])}"] if clocks else lines)
