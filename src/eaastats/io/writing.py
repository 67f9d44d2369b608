"""Writes files whole or not at all, and keeps users' text from becoming a formula."""

import csv
import io
import os
import re
import tempfile
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from eaastats.core.errors import InputError
from eaastats.io.files import FilePath

FORMULA = re.compile(r"(?![-+]?[\d.]*$)\s*[-+=@]|[\t\r]")


def write_whole(path: FilePath, content: bytes) -> Path:
    path = Path(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".eaastats-", dir=path.parent) as scratch:
            with (draft := Path(scratch, "draft")).open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    return path


def csv_bytes(frame: pd.DataFrame) -> bytes:
    """With the byte-order mark that Excel needs to read UTF-8, where there is more than ASCII."""
    cells = frame.astype(object).to_numpy(na_value=None, copy=True)
    textual = {dtype for dtype in frame.dtypes.unique() if not pd.api.types.is_numeric_dtype(dtype)}
    for place in np.flatnonzero(frame.dtypes.isin(textual)):
        codes, distinct = pd.factorize(frame.iloc[:, place])
        cells[:, place] = np.array([*map(as_text, distinct), ""], dtype=object)[codes]
    # pandas' own writer takes several times as long.
    with io.StringIO() as file:
        csv.writer(file, lineterminator="\n").writerows(chain([map(as_text, frame.columns.tolist())], cells))
        text = file.getvalue()
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def as_text(value: object) -> str:
    """A spreadsheet takes a leading apostrophe to mean text."""
    return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else str(value)
