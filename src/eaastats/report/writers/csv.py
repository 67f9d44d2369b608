"""A CSV file for each table, unrounded and under the library's own column names, with an index of captions."""

from pathlib import Path

import pandas as pd

from eaastats.core.formatting import SMALLEST_P, is_p_value
from eaastats.io.writing import csv_bytes
from eaastats.report.document import Document


def write(document: Document, folder: Path) -> None:
    (folder := folder / "tables").mkdir()
    index = []
    for table in document.tables:
        p_values = [name for name in table.frame if is_p_value(name) and name not in table.verbatim]
        frame = table.frame.assign(**{name: table.frame[name].clip(lower=SMALLEST_P) for name in p_values})
        (path := folder / f"{table.stem}.csv").write_bytes(csv_bytes(frame))
        index.append(
            {"table": table.number, "file": path.name, "caption": table.caption, "footnotes": " ".join(table.footnotes)}
        )
    (folder / "index.csv").write_bytes(csv_bytes(pd.DataFrame(index)))
