"""Correlations as table rows."""

import numpy as np
from scipy import special

from eaastats.core.fields import Fields, withheld
from eaastats.numerics import Array
from eaastats.numerics.columnwise import correlation_p, correlations


def correlation_fields(y: Array, x: Array, confidence_level: float) -> Fields:
    """Pearson's r of each row of `y` with `x`, with Fisher's interval and the classical test."""
    r, n = correlations(y.T, x)[0], len(x)
    if n < 4:
        return {"estimate": r, "note": "no test: too few samples"}
    fields = fisher_interval(r, special.ndtri((1 + confidence_level) / 2) / np.sqrt(n - 3))
    fields |= {
        "statistic": r * np.sqrt((n - 2) / np.maximum(1 - r * r, 1e-300)),
        "df": n - 2,
        "p_value": correlation_p(r, n - 2),
    }
    return withheld(fields, np.isnan(r), "not estimable: one of the two does not vary")


def fisher_interval(r: Array, reach: Array | float) -> Fields:
    z = np.arctanh(np.clip(r, -1 + 1e-16, 1 - 1e-16))
    return {"estimate": r, "conf_low": np.tanh(z - reach), "conf_high": np.tanh(z + reach)}
