"""Per-site columns put through `bias_test`, so that sites are compared between groups exactly as clocks are."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from eaastats.analysis.bias import bias_test
from eaastats.core.ids import align_samples
from eaastats.core.options import Column
from eaastats.core.result import Result
from eaastats.core.table import JOINT, finish_table
from eaastats.numerics import Array


def compare_sites(
    values: pd.DataFrame, samples: pd.DataFrame, group: Column, measures: list[str], **options: Any
) -> Result:
    """`values` is samples x sites. The result has ``site`` in place of ``clock``, and no joint tests."""
    places = align_samples(values, samples)
    own = pd.DataFrame(values.to_numpy()[places[places >= 0]], columns=values.columns)
    data = pd.concat(
        [samples[places >= 0].drop(columns=values.columns, errors="ignore").reset_index(drop=True), own], axis=1
    )
    result = bias_test(data, list(own), groups=group, measures=measures, kinds="score", **options)
    table = result.table[result.table.level != JOINT].rename(columns={"clock": "site"}).reset_index(drop=True)
    excluded = result.excluded.drop(columns="clock", errors="ignore").groupby("reason", as_index=False).n.max()
    return replace(result, table=table, details={}, excluded=excluded, kinds={}, notes=())


def refinished(table: pd.DataFrame) -> pd.DataFrame:
    """With q-values computed afresh, after rows were added or taken out."""
    columns: dict[str, Array] = {str(name): np.array(column) for name, column in table.items()}
    return finish_table(
        {name: values for name, values in columns.items() if name not in ("q_value", "family", "family_size")}
    )
