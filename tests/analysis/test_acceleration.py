import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from support import close, stored

import eaastats as ea

GAPPED = pd.DataFrame(
    {"age": [20, 30, None, 50, 60], "a": [25, 28, 40, 55, 58], "b": [None, 31, 40, 48, 66]}, index=list("vwxyy")
)


def test_residuals_keep_the_index_and_a_gap_in_one_clock_changes_no_other():
    eaa = ea.age_acceleration(GAPPED, ["a", "b"])
    close(eaa.a, [2.1, -4.2, np.nan, 4.2, -2.1])
    assert eaa.index.equals(GAPPED.index)
    assert eaa.b.isna().tolist() == [True, False, True, False, False]


def test_difference_and_relative():
    close(ea.age_acceleration(GAPPED, "a", method="difference").a, [5, -2, np.nan, 5, -2])
    close(ea.age_acceleration(GAPPED, "a", method="relative").a, [1 / 4, -1 / 15, np.nan, 1 / 10, -1 / 30])


def test_negative_predictions_and_fetal_ages_are_kept():
    data = pd.DataFrame({"age": [-0.4, 0.5, 2, 9], "clock": [-4, 1, 2.5, 8]})
    close(ea.age_acceleration(data, "clock", method="difference").clock, [-3.6, 0.5, 0.5, -1])
    with pytest.warns(ea.DataWarning, match="1 rows aged 0 or less"):
        assert ea.age_acceleration(data, "clock", method="relative").clock.isna().sum() == 1


def test_covariates_and_weights_equal_statsmodels(samples):
    expected = smf.wls("clock ~ age + sex + marker", samples, weights=samples.weight).fit().resid
    close(ea.age_acceleration(samples, "clock", covariates=["sex", "marker"], weights="weight").clock, expected)


@pytest.mark.filterwarnings("ignore:.*beyond the reference")
@pytest.mark.parametrize(("options", "expected"), list(stored("gam").groupby(["clock", "criterion", "adjusted"])))
def test_gam_equals_mgcv(samples, options, expected):
    clock, criterion, adjusted = options
    adjustments = {"covariates": "sex", "weights": "weight"} if adjusted else {}
    eaa = ea.age_acceleration(
        samples, clock, method="gam", criterion=criterion, reference=samples.index < 120, **adjustments
    )
    # mgcv stops its search at a relative change of about 1e-6 in a score that is flat near its minimum.
    close(eaa[clock][expected.row], expected.residual, atol=1e-3)
    close(eaa.attrs["edf"][clock], expected.edf.iloc[0], atol=2e-3)


def test_a_mask_a_level_and_a_frame_give_the_same_reference(samples):
    mask = samples.age < 60
    samples["half"] = np.where(mask, "Young", "old")
    fit = smf.ols("clock ~ age", samples[mask]).fit()
    for reference in (mask, mask[::-1], mask.to_numpy(), {"half": "young"}, samples[mask]):
        with pytest.warns(ea.DataWarning, match=f"{(~mask).sum()} rows lie beyond"):
            close(
                ea.age_acceleration(samples, "clock", reference=reference).clock, samples.clock - fit.predict(samples)
            )


def test_as_many_folds_as_subjects_leaves_each_subject_out(samples):
    eaa = ea.age_acceleration(samples, "clock", folds=samples.subject.nunique(), subject="subject", cohort="cohort")
    for subject, own in list(samples.groupby("subject"))[:5]:
        fit = smf.ols("clock ~ age", samples[samples.subject != subject]).fit()
        close(eaa.clock[own.index], own.clock - fit.predict(own))


@pytest.mark.filterwarnings("ignore:.*beyond the reference")
def test_a_subjects_reference_sample_does_not_inform_its_other_samples(samples):
    first = ~samples.subject.duplicated()
    subject = samples.subject[~first].iloc[0]
    spoiled = samples.assign(clock=samples.clock + 30 * (first & (samples.subject == subject)))
    before, after = (
        ea.age_acceleration(d, "clock", reference=first, folds=5, subject="subject").clock for d in (samples, spoiled)
    )
    own = ~first & (samples.subject == subject)
    close(before[own], after[own])
    assert not np.allclose(before[~own], after[~own])


def test_by_fits_each_level_alone(samples):
    women = samples[samples.sex == "f"]
    close(ea.age_acceleration(samples, "clock", by="sex").clock[women.index], ea.age_acceleration(women, "clock").clock)


def test_a_row_without_weight_or_cohort_still_gets_a_residual(samples):
    samples.loc[0, ["weight", "cohort"]] = 0, None
    assert ea.age_acceleration(samples, "clock", weights="weight", cohort="cohort", folds=4).clock.notna().all()


def test_constant_and_empty_clocks_are_skipped(samples):
    with pytest.warns(ea.DataWarning, match="not estimable") as caught:
        eaa = ea.age_acceleration(samples.assign(flat=50, empty=np.nan), ["flat", "clock", "empty"])
    assert len(caught) == 2
    assert eaa.notna().all().tolist() == [False, True, False]


def test_too_many_terms_is_an_error_not_zeros():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.dirichlet(np.ones(6), 6)).assign(age=rng.uniform(20, 80, 6), clock=rng.uniform(20, 80, 6))
    with pytest.raises(ea.InputError, match="residual degrees of freedom"):
        ea.age_acceleration(data, "clock", covariates=range(6))


def test_fractions_that_sum_to_one_lose_one_by_name(samples):
    with pytest.warns(ea.DataWarning, match="epi was dropped"):
        eaa = ea.age_acceleration(samples, "clock", covariates=["ic", "ill", "epi", "fib"])
    close(eaa.clock, smf.ols("clock ~ age + ill + fib + ic", samples).fit().resid)


def test_an_acceleration_is_used_as_given_and_a_score_has_no_difference(samples):
    data = samples.assign(AgeAccel=samples.clock - samples.age, pace=samples.marker)
    close(ea.age_acceleration(data, "AgeAccel").AgeAccel, data.AgeAccel)
    with pytest.raises(ea.InputError, match="not in years"):
        ea.age_acceleration(data, "pace", method="difference")


@pytest.mark.parametrize("options", [{"folds": 5}, {"covariates": "sex"}, {"criterion": "reml"}])
def test_a_method_refuses_what_it_cannot_honour(samples, options):
    with pytest.raises(ea.InputError, match="cannot honour"):
        ea.age_acceleration(samples, "clock", method="difference", **options)
