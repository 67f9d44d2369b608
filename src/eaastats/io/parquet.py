"""A matrix in a Parquet file."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa

from eaastats.core.errors import InputError
from eaastats.numerics import Array


class ParquetGrid:
    """With the interface of a Grid. Its labels are the stored index, or else the first column."""

    def __init__(self, path: Path) -> None:
        from pyarrow import parquet

        file = parquet.ParquetFile(path, thrift_string_size_limit=2**30, thrift_container_size_limit=2**30)
        self._file, schema = file, file.schema_arrow
        stored = [name for name in (schema.pandas_metadata or {}).get("index_columns", []) if isinstance(name, str)]
        self.corner = (stored or schema.names)[0]
        if pa.types.is_floating(schema.field(self.corner).type) or not file.metadata.num_rows:
            raise InputError("The file has no rows, or no ids for them in its index or first column.")
        self.columns = [name for name in schema.names if name != self.corner]
        self.first_rows = list(map(str, next(file.iter_batches(30, columns=[self.corner]))[0].to_pylist()))

    def close(self) -> None:
        self._file.close()

    def read(self, wanted_row: Callable[[str], bool] | None, columns: Array) -> tuple[list[str], Array]:
        labels = list(map(str, self._file.read([self.corner])[0].to_pylist()))
        kept = np.flatnonzero([wanted_row is None or wanted_row(label) for label in labels])
        values = np.empty((len(columns), len(kept)))
        step = max(2**23 // len(labels), 1)
        for start in range(0, len(columns), step):
            table = self._file.read([self.columns[column] for column in columns[start : start + step]])
            values[start : start + step] = [column.cast(pa.float64()).to_numpy()[kept] for column in table.columns]
        return [labels[row] for row in kept], values.T
