"""The regression of clocks on age, from which residuals come."""

import numpy as np

from eaastats.core.errors import InputError
from eaastats.core.options import Column
from eaastats.numerics import Array
from eaastats.numerics.gam import BASIS_DIMENSION, ThinPlate, fit_smooth
from eaastats.numerics.linear import LinearModel


class TooFewRows(InputError):
    """The regression on age cannot be fitted."""


class Smoother:
    """The regression on age: linear, or with a penalised curve chosen by `criterion`."""

    def __init__(self, criterion: str | None) -> None:
        self.criterion = criterion
        self.edf: dict[Column, list[float]] = {}

    def predict(
        self,
        clocks: list[Column],
        linear: Array,
        age: Array,
        weights: Array | None,
        y: Array,
        train: Array | slice,
        test: Array | slice,
    ) -> Array:
        """Expected values of the `test` rows; missing where the training rows lack a row's covariate level."""
        known = age[train]
        if not len(known):
            raise TooFewRows("The reference has no usable rows")
        model = LinearModel(linear[train], None if weights is None else weights[train])
        if model.df < (1 if self.criterion is None else BASIS_DIMENSION - 1):
            raise TooFewRows(f"{len(known)} usable rows leave no residual degrees of freedom for the regression on age")
        if self.criterion is None:
            expected = model.coefficients(y[:, train]) @ linear[test].T
        else:
            if len(np.unique(known)) < BASIS_DIMENSION:
                raise TooFewRows(f"A GAM needs at least {BASIS_DIMENSION} distinct ages")
            basis = ThinPlate(known)
            curved = basis.columns(age)
            coefficients, edf = fit_smooth(model, curved[train], basis.penalty, y[:, train], self.criterion)
            expected = coefficients @ np.hstack([linear[test], curved[test]]).T
            for name, value in zip(clocks, edf, strict=True):
                self.edf.setdefault(name, []).append(value)
        expected[:, ~model.estimable(linear[test])] = np.nan
        return expected
