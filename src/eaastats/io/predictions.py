"""One table from the files that clock tools write and the sample sheets that go with them."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import pandas as pd

from eaastats.core.columns import resolve
from eaastats.core.errors import InputError
from eaastats.core.ids import MANGLINGS, id_candidates, id_keys
from eaastats.core.options import Column
from eaastats.core.text import fold
from eaastats.io.files import FilePath, reading
from eaastats.io.samples import join_samples
from eaastats.io.tables import read_table

Files = FilePath | Sequence[FilePath]
# What tools that write one clock to a file call it.
UNNAMED = {"predicted": "{}", "mage": "{}", "age_acceleration": "{} acceleration"}


def read_predictions(
    files: Files,
    samples: Files = (),
    *,
    on: Column = None,
    samples_on: Column = None,
    loose: bool = False,
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read one or several files of predictions, and join the `samples` files to them by id.

    Among several files, a clock that is only called ``Predicted`` or ``mAge`` takes its file's name. The keywords are
    those of `join_samples`; `sheet` is for the predictions' workbook.
    """
    paths = as_paths(files)
    if not paths:
        raise InputError("No file of predictions was given.")
    table = read_table(paths[0], sheet=sheet) if len(paths) == 1 else _combined(paths, on, loose, sheet)
    for path in as_paths(samples):
        sheet_of_samples = read_table(path)
        with reading(path):
            table = join_samples(
                table, sheet_of_samples, on=on if len(paths) == 1 else "id", samples_on=samples_on, loose=loose
            )
    return table


def as_paths(files: Files) -> list[Path]:
    return [Path(path) for path in ([files] if isinstance(files, str | PathLike) else files)]


def _combined(paths: list[Path], on: Column, loose: bool, sheet: str | None) -> pd.DataFrame:
    """Every sample of any file gets a row."""
    tables = []
    for path in paths:
        table = read_table(path, sheet=sheet)
        with reading(path):
            names = [ids.name for _, ids in id_candidates(table) if ids.name is not None and ids.is_unique]
            if on is None and not names:
                raise InputError("There is no column of distinct ids, and rows are never matched by position.")
            # R's row numbers come first, and are not ids.
            named = [name for name in names if not table[name].equals(pd.Series(range(1, len(table) + 1)))] or names
            own = named[0] if on is None else resolve(table, on)
        table = table.drop(columns=["id"] if own != "id" and "id" in table else []).rename(columns={own: "id"})
        stem = path.name.removesuffix(".gz").rpartition(".")[0] or path.name
        tables.append(
            table.rename(columns={name: UNNAMED[fold(name)].format(stem) for name in table if fold(name) in UNNAMED})
        )
    ids = pd.concat([table.id for table in tables]).dropna()
    if not loose and id_keys(ids).nunique() > id_keys(ids, MANGLINGS).nunique():
        raise InputError(
            "The files spell some ids differently, as when R turns dashes into dots. Make them agree, or use loose "
            "ids (--loose-ids)."
        )
    combined = pd.DataFrame({"id": ids[~id_keys(ids, MANGLINGS if loose else ()).duplicated()].to_numpy()})
    for path, table in zip(paths, tables, strict=True):
        with reading(path):
            combined = join_samples(combined, table, on="id", samples_on="id", loose=loose)
    return combined
