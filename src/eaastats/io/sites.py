"""Lists and tables of sites, from a file, a frame or a list."""

from collections.abc import Iterable
from os import PathLike
from typing import Any, TypeAlias

import pandas as pd

from eaastats.core.errors import InputError
from eaastats.core.matrices import looks_like_site, site_ids
from eaastats.core.options import Column
from eaastats.io.files import FilePath
from eaastats.io.tables import read_table

Sites: TypeAlias = FilePath | pd.DataFrame | Iterable[object]


def site_table(source: Sites) -> pd.DataFrame:
    """A table with its plain site ids as the index, from a file, a frame or a list."""
    table: Any = source
    if isinstance(source, str | PathLike):
        table = read_table(source)
        # A bare list has no header, so its first site was taken for one.
        if table.shape[1] == 1 and looks_like_site(table.columns[0]):
            table = [table.columns[0], *table.iloc[:, 0]]
    if not isinstance(table, pd.DataFrame):
        return pd.DataFrame(index=site_list(table))
    if pd.api.types.is_integer_dtype(table.index):
        table = table.set_index(site_column(table))
    table = table[table.index.notna()] if table.index.hasnans else table
    return table.set_axis(site_ids(table.index))


def site_list(source: Sites) -> pd.Index:
    sites = site_table(source).index if isinstance(source, str | PathLike | pd.DataFrame) else site_ids(source)
    if not len(sites):
        raise InputError("The list of sites is empty.")
    return sites if sites.is_unique else sites.unique()


def site_column(table: pd.DataFrame) -> Column:
    """The column of text that looks most like site ids."""
    texts = [name for name, column in table.items() if not pd.api.types.is_numeric_dtype(column)]
    if not texts:
        raise InputError("The table has no column of site ids.")
    return max(texts, key=lambda name: sum(map(looks_like_site, table[name].head(50))))
