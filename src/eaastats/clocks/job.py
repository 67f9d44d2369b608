"""An estimator with the samples that it learns from, joined to their methylation."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import has_fit_parameter

from eaastats.clocks.inputs import unit_codes
from eaastats.clocks.trainer import fit_weighted
from eaastats.core.columns import ages, numbers, resolve, sampling_weights
from eaastats.core.errors import InputError, listed
from eaastats.core.ids import align_samples
from eaastats.core.levels import Selection, binary, positive_class, selected_rows
from eaastats.core.matrices import as_matrix, side_by_side
from eaastats.core.options import Column, as_list
from eaastats.core.text import fold
from eaastats.numerics import Array


@dataclass(frozen=True)
class Job:
    """The samples that have methylation: `rows` of the sample table, and `places` in the matrix."""

    estimator: Any
    matrix: pd.DataFrame
    rows: Array
    places: Array
    extras: pd.DataFrame
    y: Array
    weights: Array
    units: Array
    trainable: Array
    positive: str | None

    @classmethod
    def prepare(
        cls,
        estimator: Any,
        betas: pd.DataFrame,
        samples: pd.DataFrame,
        target: Column,
        subject: Column,
        train: Selection | None,
        weights: Column,
        positive: Any,
    ) -> "Job":
        matrix = as_matrix(betas)
        places = align_samples(matrix, samples)
        rows = np.flatnonzero(places >= 0)
        own, column = samples.iloc[rows], resolve(samples, target)
        trainable = np.ones(len(rows), bool) if train is None else selected_rows(samples, train, "train")[rows]
        if is_classifier(estimator):
            y, positive = _classes(own[column], trainable, positive)
        else:
            y = (ages if "age" in fold(column) else numbers)(own, column)
        needed = as_list(getattr(estimator, "features", None))
        if hasattr(estimator, "sample_columns"):
            needed = estimator.sample_columns()
        if column in (resolved := [resolve(samples, name) for name in needed]):
            raise InputError(f"The target {column!r} cannot also be a feature.")
        weight = np.ones(len(rows)) if weights is None else sampling_weights(own, weights)
        units = unit_codes(matrix.index[places[rows]], None if subject is None else own[resolve(own, subject)])
        extras = own[resolved].set_axis(needed, axis=1)
        trainable = trainable & ~np.isnan(y) & (weight > 0)
        return cls(estimator, matrix, rows, places[rows], extras, y, weight, units, trainable, positive)

    def check_trainable(self, rows: Array, which: str) -> None:
        if len(np.unique(self.units[rows])) < 3 or np.ptp(self.y[rows]) == 0:
            raise InputError(
                f"{which}, {rows.sum()} samples are left to train on, with {len(np.unique(self.y[rows]))} distinct "
                "targets."
            )

    def inputs(self, rows: Array) -> pd.DataFrame:
        whole = np.array_equal(self.places[rows], np.arange(len(self.matrix)))
        return side_by_side(self.matrix if whole else self.matrix.iloc[self.places[rows]], self.extras[rows])

    def fit(self, rows: Array) -> Any:
        model, y = clone(self.estimator), self.y[rows]
        groups = {"groups": self.units[rows]} if has_fit_parameter(model, "groups") else {}
        return fit_weighted(
            model, self.inputs(rows), y.astype(int) if is_classifier(model) else y, self.weights[rows], **groups
        )

    def fit_and_predict(self, train: Array, test: Array, keep: bool) -> tuple[pd.DataFrame, Any]:
        model, x = self.fit(train), self.inputs(test)
        if hasattr(model, "held_out_columns"):
            columns = model.held_out_columns(x, self.y[test])
        else:
            columns = {"predicted": model.predict_proba(x)[:, 1] if is_classifier(model) else model.predict(x)}
        return pd.DataFrame(columns, np.flatnonzero(test)), model if keep else None


def _classes(column: pd.Series, trainable: Array, positive: Any) -> tuple[Array, str]:
    """Two classes to learn. Any other class among the rest is only predicted, as a negative."""
    positive = positive_class(column[trainable], positive)
    return binary(column, positive, "positive"), listed(as_list(positive))
