import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from scipy import special, stats
from sklearn import metrics
from support import close, row, rows, stored

import eaastats as ea


def test_auc_and_the_paired_test_equal_proc(samples):
    expected = stored("roc").iloc[0]
    result = ea.classification(samples.round(), ["clock", "straight"], outcome="ill")
    close(row(result, "auc", clock="clock")[expected.index[:3]], expected[:3])
    close(row(result, "auc_difference").p_value, expected.paired_p)
    assert rows(result, "sensitivity").note.str.contains("threshold").all()


def test_calls_and_calibration(samples):
    data = samples.assign(
        risk=special.expit((samples.clock - 50) / 20), status=samples.ill.map({0: "control", 1: "case"})
    )
    result, called = ea.classification(data, "risk", outcome="status", threshold=0.4), data.risk >= 0.4
    expected = {
        "sensitivity": metrics.recall_score(data.ill, called),
        "specificity": metrics.recall_score(data.ill, called, pos_label=0),
        "precision": metrics.precision_score(data.ill, called),
        "f1": metrics.f1_score(data.ill, called),
        "brier": metrics.brier_score_loss(data.ill, data.risk),
    } | dict(
        zip(
            ["calibration_intercept", "calibration_slope"],
            smf.logit("ill ~ I((clock - 50) / 20)", data).fit(disp=0).params,
            strict=True,
        )
    )
    close([row(result, measure).estimate for measure in expected], list(expected.values()), rtol=1e-6)
    wilson = stats.binomtest(called[data.ill == 1].sum(), data.ill.sum()).proportion_ci(method="wilson")
    close(row(result, "sensitivity")[["conf_low", "conf_high"]], wilson)
    close(np.trapezoid(*ea.plots.roc(result).lines[0].get_xydata().T[::-1]), row(result, "auc").estimate)


def test_copies_of_a_subject_do_not_narrow_the_interval_and_a_group_of_one_class_is_a_note(samples):
    once = samples.assign(id=samples.index)
    errors = [
        row(ea.classification(data, "clock", outcome="ill", subject="id"), "auc").std_error
        for data in (once, pd.concat([once] * 3))
    ]
    close(*errors, rtol=0.01)
    assert rows(ea.classification(once, "clock", outcome="ill", by="ill"), "auc").note.str.contains("two cases").all()
