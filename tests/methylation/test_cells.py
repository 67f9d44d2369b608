import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from support import close, stored

import eaastats as ea
from eaastats.methylation import mitotic_age, purity_sites, tumour_purity

MIXTURES = stored("mixtures").set_index("site")
REFERENCE, BETAS = MIXTURES.iloc[:, :4], MIXTURES.iloc[:, 4:].T


def sites(count, start=0):
    return [f"cg{number:08d}" for number in range(start, start + count)]


# libsvm stops at a tolerance of 0.001.
@pytest.mark.parametrize(("method", "tolerance"), [("rpc", 1e-9), ("cp", 1e-9), ("cp_sum_to_one", 1e-9), ("cbs", 2e-3)])
def test_fractions_equal_r(method, tolerance):
    found = ea.deconvolve(BETAS.iloc[:, ::-1], REFERENCE, method)
    close(found[list("ABCD")], stored("fractions").query("method == @method")[list("ABCD")], atol=tolerance)
    assert found.n_sites.tolist() == [60, 53, 60, 60]
    close(found.fit_rmse, ((BETAS - found[list("ABCD")] @ REFERENCE.T) ** 2).mean(axis=1) ** 0.5)


@pytest.mark.parametrize("method", ["rpc", "cp", "cbs"])
def test_mixtures_are_recovered_with_a_fifth_of_sites_absent(method):
    rng = np.random.default_rng(0)
    reference, truth = pd.DataFrame(rng.beta(0.4, 0.4, (300, 3)), sites(300), list("ABC")), rng.dirichlet([3, 2, 1], 8)
    betas = (truth @ reference.T + rng.normal(0, 0.02, (8, 300))).clip(0, 1).iloc[:, 60:]
    close(ea.deconvolve(betas, reference, method)[list("ABC")], truth, atol=0.03)


def test_the_two_step_splits_one_type():
    found = ea.deconvolve(
        BETAS,
        REFERENCE[["A", "B"]].assign(rest=REFERENCE[["C", "D"]].mean(axis=1)),
        subtypes={"rest": REFERENCE[["C", "D"]]},
    )
    assert list(found) == [*"ABCD", "fit_rmse", "n_sites"]
    close(found[list("ABCD")].sum(axis=1), 1)
    close(
        found.C / (found.C + found.D).where(found.C + found.D > 0),
        ea.deconvolve(BETAS, REFERENCE[["C", "D"]]).C.where(found.C + found.D > 0),
    )


def test_the_reference_may_be_a_file_or_either_way_round(tmp_path):
    REFERENCE.to_csv(tmp_path / "reference.csv", sep=";", decimal=",")
    for reference in (tmp_path / "reference.csv", REFERENCE.T, REFERENCE.reset_index()):
        close(ea.deconvolve(BETAS.add_suffix("_TC21"), reference), ea.deconvolve(BETAS, REFERENCE))


@pytest.mark.parametrize(
    ("betas", "message"),
    [
        (BETAS.iloc[:, :4], "only 4 of the 60 sites"),
        (BETAS.T, "transpose"),
        (100 * BETAS, "scale='percent'"),
        (BETAS - 0.5, "scale='centred'"),
        (6 * BETAS - 3, "scale='m'"),
        (BETAS.reset_index(), "make it the index"),
    ],
)
def test_a_wrong_matrix_is_named(betas, message):
    with pytest.raises(ea.InputError, match=message):
        ea.deconvolve(betas, REFERENCE)


def test_an_empty_sample_is_missing_and_harms_no_other():
    with pytest.warns(ea.DataWarning, match="No fractions for empty"):
        found = ea.deconvolve(BETAS.reindex([*BETAS.index, "empty"]), REFERENCE)
    close(found[:4], ea.deconvolve(BETAS, REFERENCE))


def test_the_command_writes_the_same_fractions_and_spares_its_inputs(cli):
    BETAS.to_csv("betas.csv")
    REFERENCE.to_csv("reference.csv")
    assert cli("deconvolve", "betas.csv", "--reference", "reference.csv")[0] == 0
    close(pd.read_csv("fractions.csv", index_col=0), ea.deconvolve(BETAS, REFERENCE))
    assert "one of the inputs" in cli("deconvolve", "betas.csv", "--reference", "reference.csv", "-o", "betas.csv")[2]


def test_mitotic_scores():
    wanted = [*BETAS.columns[:20], "cg99999999"]
    found = mitotic_age(BETAS, wanted)
    close(found.T, [BETAS.iloc[:, :20].quantile(0.95, axis=1), [20, 13, 20, 20]])
    close(mitotic_age(BETAS, wanted, method="hypoclock").mitotic_age, 1 - BETAS.iloc[:, :20].mean(axis=1))
    constants = pd.DataFrame({"site": ["cg1", "cg2"], "delta": [0.001, 0.002], "beta0": [0, 0.2]})
    close(mitotic_age(pd.DataFrame({"cg1": [0.1], "cg2": [0.6]}), constants, method="epitoc2").mitotic_age, 100 + 250)


def test_purity_is_within_a_grid_step_of_r():
    expected = stored("purity")
    close(tumour_purity(BETAS, sites=REFERENCE.A > 0.5).purity, expected.purity, atol=1.01 * expected.step.max())


def test_simulated_purity_is_recovered_from_learned_sites():
    rng = np.random.default_rng(0)
    normal, purity = rng.choice([0.02, 0.98], 3000), rng.uniform(0.3, 0.9, 40)
    cancer = np.where(np.arange(3000) < 1200, 1 - normal, normal)
    tumours, normals = (
        pd.DataFrame(
            normal + share[:, None] * (cancer - normal) + rng.normal(0, 0.03, (40, 3000)), columns=sites(3000)
        ).clip(0, 1)
        for share in (purity, 0 * purity)
    )
    tumours = tumours.mask(rng.random(tumours.shape) < 0.2)
    learned = purity_sites(tumours, normals)
    assert learned.equals(pd.Series(cancer > normal, sites(3000), name="hyper")[learned.index].set_axis(learned.index))
    close(tumour_purity(tumours, normals=normals).purity, purity, atol=0.03)
    with pytest.raises(ea.InputError, match="not 40 and 5"):
        tumour_purity(tumours, normals=normals[:5])


def test_column_statistics_with_ties_and_gaps_equal_scipy():
    from eaastats.numerics.ranks import rank_correlations, rank_sum_test

    x, y = BETAS.T.round(1).to_numpy(), REFERENCE.A.round(1).to_numpy()
    close(rank_sum_test(x, y > 0.5), list(stats.mannwhitneyu(x[y > 0.5], x[y <= 0.5], nan_policy="omit")))
    close(rank_correlations(x, y)[0], [stats.spearmanr(column, y, nan_policy="omit").statistic for column in x.T])


@pytest.mark.parametrize("method", ["cp", "cp_sum_to_one"])
@pytest.mark.parametrize("types", [3, 12, 40])
def test_projection_equals_scipy_with_alike_types_gaps_and_pure_samples(method, types):
    rng = np.random.default_rng(types)
    pure = 0.8 * rng.random((300, 1)) + 0.2 * rng.random((300, types))
    mixed = rng.dirichlet(np.full(types, 0.2), 40) @ pure.T * rng.uniform(0.8, 1.1, (40, 1))
    y = np.vstack([pure.T[:3], (mixed + rng.normal(0, 0.03, mixed.shape)).clip(0, 1)])
    y[rng.random(y.shape) < 0.1] = np.nan
    reference = pd.DataFrame(pure, [f"cg{n}" for n in range(300)]).add_prefix("type")
    found = ea.deconvolve(pd.DataFrame(y, columns=reference.index), reference, method)
    x = pure if method == "cp_sum_to_one" else np.column_stack([pure, np.zeros(300)])
    for sample, own in zip(y, found.to_numpy()[:, :types], strict=True):
        # A heavily weighted extra row holds the sum at one.
        has = ~np.isnan(sample)
        expected = optimize.nnls(np.vstack([x[has], np.full(x.shape[1], 1e6)]), np.append(sample[has], 1e6))[0]
        assert np.abs(own - expected[:types]).max() < 1e-6


def test_ranks_among_some_samples_equal_ranking_them_afresh():
    from eaastats.numerics.ranks import ranks_among, sorting_order

    rng = np.random.default_rng(0)
    values = np.where(rng.random((20, 50)) < 0.1, np.nan, rng.integers(12, size=(20, 50)))
    rows, samples = rng.permutation(20)[:9], rng.permutation(50)[:31]
    expected = stats.rankdata(values[rows][:, samples], axis=1, nan_policy="omit")
    close(ranks_among(values, sorting_order(values), rows, samples), expected)
