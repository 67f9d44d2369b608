"""Obesity from body mass index."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from eaastats.core.columns import as_numbers, refuse


def obesity(bmi: pd.Series | ArrayLike) -> pd.Series:
    """Label each BMI ``"obese"`` (30 kg/m² or more) or ``"not obese"``. A missing BMI stays missing.

    Examples
    --------
    >>> obesity([29.9, 30, None]).tolist()
    ['not obese', 'obese', nan]
    """
    column = bmi if isinstance(bmi, pd.Series) else pd.Series(bmi, name="bmi")
    values = as_numbers(column)
    refuse(column, (values < 5) | (values > 250), "which is not a BMI in kg/m²; if it is missing, leave the cell empty")
    labels = pd.Series(["not obese", "obese"]).array.take(np.where(np.isnan(values), -1, values >= 30), allow_fill=True)
    return pd.Series(labels, index=column.index, name="obesity")
