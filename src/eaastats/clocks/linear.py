"""A clock that is a weighted sum of sites: published, or trained here and saved."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin

from eaastats.clocks.coefficients import parse_coefficients
from eaastats.clocks.terms import Fill, Terms, complete_terms
from eaastats.clocks.transforms import AgeTransform
from eaastats.core.errors import InputError
from eaastats.core.matrices import site_ids
from eaastats.core.options import Column, check_choice
from eaastats.io.files import FilePath, reading
from eaastats.io.storage import json_bytes, loading
from eaastats.io.tables import read_table
from eaastats.io.writing import csv_bytes, write_whole
from eaastats.numerics import Array

PROBABILITY = "logistic"


class LinearClock(RegressorMixin, BaseEstimator):
    """Predicts from fixed coefficients.

    Parameters
    ----------
    coefficients : Series or DataFrame
        By site; or with the columns ``site``, ``coefficient`` and, for squared terms, ``order``.
    age_transform : str or AgeTransform, optional
        The scale on which the clock is linear. ``"logistic"`` makes the prediction a probability.
    fill : {"training", "mean"}, float or Series, optional
        What stands in for missing sites and values: a trained clock's own means, the means of the samples at hand, one
        number, or a value by site. Without it a missing site is an error, and only a trained clock fills single gaps.
    scale : {"beta", "m", None}
        The matrix must hold beta values, which ``"m"`` turns into M-values. None takes any numbers.
    donors : array, optional
        The training samples of a clock that imputes from nearest neighbours.

    Examples
    --------
    >>> LinearClock(pd.Series({"cg1": 10, "cg2": 20})).predict(pd.DataFrame({"cg2": [0.25], "cg1": [0.5]})).tolist()
    [10.0]
    """

    def __init__(
        self,
        coefficients: pd.Series | pd.DataFrame,
        intercept: float = 0.0,
        age_transform: AgeTransform | str | None = None,
        fill: Fill = None,
        scale: str | None = "beta",
        donors: Array | None = None,
    ) -> None:
        self.coefficients = coefficients
        self.intercept = intercept
        self.age_transform = age_transform
        self.fill = fill
        self.scale = scale
        self.donors = donors

    @classmethod
    def read(
        cls,
        path: FilePath,
        *,
        intercept: float | None = None,
        transform: AgeTransform | str | None = None,
        fill: Fill = None,
        column: str | None = None,
    ) -> "LinearClock":
        """Read a saved clock (``.json``) or a table of coefficients.

        Many published files leave out the `intercept` and the `transform`: Horvath's of 2013 needs 0.695507258 and
        ``"horvath"``. `column` picks the clock from a file that has several.
        """
        path = Path(path)
        if path.suffix.lower() == ".json":
            with loading(path, "clock") as record:
                own = cls._from_record(record).get_params()
        else:
            table = read_table(path)
            with reading(path):
                terms, stored_intercept, stored_transform = parse_coefficients(table, column)
            scale = next(iter(table.scale.dropna()), None) if "transform" in table and "scale" in table else "beta"
            own = {
                "coefficients": terms,
                "intercept": stored_intercept,
                "age_transform": stored_transform,
                "scale": scale,
            }
        if intercept is not None and own["intercept"] is not None and abs(intercept - own["intercept"]) > 1e-3:
            raise InputError(
                f"{path.name} has its own intercept, {own['intercept']:g}, so {intercept:g} cannot be right."
            )
        if transform is not None and own["age_transform"] not in (None, _spelled(transform)):
            raise InputError(f"{path.name} has its own transform, {own['age_transform']}.")
        chosen: dict[str, Any] = {
            "intercept": own["intercept"] or intercept or 0.0,
            "age_transform": own["age_transform"] or transform,
        }
        _spelled(chosen["age_transform"])
        return cls(**own | chosen | {"fill": fill})

    @property
    def terms(self) -> Terms:
        table = self.coefficients
        if not isinstance(table, pd.DataFrame):
            given = pd.Series(table, dtype=float)
            table = pd.DataFrame({"site": site_ids(given.index), "coefficient": given.to_numpy()})
        return Terms(complete_terms(table), self.scale, self.donors)

    @property
    def features(self) -> list[Column]:
        """The columns other than sites that the clock needs."""
        return self.terms.features

    def fit(self, X: Any = None, y: Any = None) -> "LinearClock":
        """There is nothing to learn."""
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def predict(self, X: pd.DataFrame) -> Array:
        return self.predict_table(X).predicted.to_numpy()

    def predict_table(self, X: pd.DataFrame) -> pd.DataFrame:
        """``predicted``, and each sample's ``filled_share`` of the clock's sites. ``.attrs`` records the fill."""
        terms = self.terms
        values, filled = terms.values(X, self.fill)
        score = values @ terms.table.coefficient.to_numpy() + self.intercept
        logistic = self.age_transform == PROBABILITY
        predicted = np.exp(-np.logaddexp(0, -score)) if logistic else AgeTransform.of(self.age_transform).inverse(score)
        table = pd.DataFrame({"predicted": predicted, "filled_share": filled}, X.index)
        table.attrs["fill"] = self.fill if np.isscalar(self.fill) or self.fill is None else "by site"
        return table

    def save(self, path: FilePath) -> Path:
        """Write the clock as ``.json``, or its coefficients as ``.csv``, which holds no donors."""
        return write_whole(path, self.serialised(Path(path).suffix.lower()))

    def serialised(self, suffix: str) -> bytes:
        table, transform = self.terms.table, _spelled(self.age_transform)
        check_choice("The file's ending", suffix, [".json", ".csv"])
        if suffix == ".csv":
            constant = {
                "site": "(Intercept)",
                "coefficient": self.intercept,
                "order": 0,
                "feature": 0,
                "transform": transform,
                "scale": self.scale,
            }
            # The word keeps a level such as "007" or "NA" from being read as anything else.
            rows = table.assign(
                feature=table.feature.astype(int), level=[level and f"level {level}" for level in table.level]
            )
            columns = ["site", "coefficient", "order", "mean", "feature", "level", "transform", "scale"]
            return csv_bytes(pd.DataFrame([constant, *rows.to_dict("records")], columns=columns))
        content = {
            "intercept": float(self.intercept),
            "transform": transform,
            "scale": self.scale,
            "terms": _plain(table).to_dict("records"),
        }
        donors = {} if self.donors is None else {"donors": _plain(pd.DataFrame(self.donors)).to_numpy().tolist()}
        return json_bytes("clock", content | donors)

    @classmethod
    def _from_record(cls, record: dict[str, Any]) -> "LinearClock":
        terms = pd.DataFrame(record["terms"], columns=["site", "order", "coefficient", "mean", "feature", "level"])
        donors = np.array(record["donors"], float) if "donors" in record else None
        clock = cls(
            terms.astype({"coefficient": float}),
            float(record["intercept"]),
            _spelled(record["transform"]),
            None,
            record["scale"],
            donors,
        )
        check_choice("scale", clock.scale, ["beta", "m", None])
        whole = (
            np.isfinite([clock.intercept, *clock.terms.table.coefficient]).all()
            and terms.site.notna().all()
            and terms.order.isin([1, 2]).all()
        )
        if not whole or (donors is not None and donors.shape[1:] != (len(clock.terms.sites),)):
            raise ValueError("a term is incomplete")
        return clock


def _spelled(transform: AgeTransform | str | None) -> str:
    return PROBABILITY if transform == PROBABILITY else str(AgeTransform.of(transform))


def _plain(table: pd.DataFrame) -> pd.DataFrame:
    return table.astype(object).where(table.notna(), None)
