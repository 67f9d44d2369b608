"""Each check takes the data folder and yields (name, what eaastats gives, what is expected)."""

import numpy as np


def row(result, measure, **keys):
    table = result.table[result.table.measure == measure]
    for key, value in keys.items():
        table = table[table[key] == value]
    (only,) = (found for _, found in table.iterrows())
    return only


def within(tolerance, *expected):
    return lambda got: np.allclose(np.ravel(got).astype(float), expected, rtol=0, atol=tolerance)
