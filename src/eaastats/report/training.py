"""Trains a model on all samples, and reports on its out-of-fold predictions."""

from typing import Any

import numpy as np
import pandas as pd

from eaastats.clocks.validation import Job, cross_validate, selection_frequency
from eaastats.core.options import as_list
from eaastats.io.writing import csv_bytes
from eaastats.report.audit import audit
from eaastats.report.supplement import Supplement


def training_supplement(
    estimator: Any, betas: pd.DataFrame, samples: pd.DataFrame, groups: Any = (), **options: Any
) -> Supplement:
    """`options` are those of `cross_validate`. The final model and the out-of-fold table are attached."""
    table, fitted = cross_validate(estimator, betas, samples, return_estimators=True, **options)
    job = Job.prepare(
        estimator, betas, samples, *(options.get(key) for key in ("target", "subject", "train", "weights", "positive"))
    )
    final, predicted = job.fit(job.trainable), table[table.predicted.notna()]
    shared: dict[str, Any] = {"cohort": options.get("cohort"), "subject": options.get("subject")}
    supplement = audit(
        predicted, "predicted", age=options["target"], kinds="age", groups=as_list(groups), sensitivity=False, **shared
    )
    supplement.settings.options = {}
    supplement.title = "Out-of-fold audit of the trained model"
    supplement.about = [
        f"{len(predicted):,} samples were predicted out of fold, in {len(fitted)} folds. The final model has "
        f"{len(final.sites_):,} sites, from {np.count_nonzero(job.trainable):,} samples.",
        f"Model: {' '.join(repr(estimator).split())}.",
    ]
    supplement.attachments = {
        "clock.json": final.clock_.serialised(".json"),
        "coefficients.csv": final.clock_.serialised(".csv"),
        "out_of_fold.csv": csv_bytes(table),
        "site_frequency.csv": csv_bytes(selection_frequency(fitted)),
    }
    return supplement
