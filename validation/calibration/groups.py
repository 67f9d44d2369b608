"""Recipes for bias, accuracy and stability."""

from functools import partial

import numpy as np
import pandas as pd

import eaastats as ea
from calibration import Recipe, skewed, truncated_ages, with_clocks

ALL = ("shift", "abs_error", "spread", "slope")


def two_groups(
    rng,
    count,
    sizes=(208, 174),
    gap=0,
    shift=0,
    slope=0.8,
    offset=0,
    curve=0,
    sds=(5, 5),
    error="normal",
    cohorts=False,
    repeats=False,
):
    group = np.repeat([0, 1], (70, 58) if repeats else sizes)
    cohort = np.arange(len(group)) % 5
    if cohorts:
        group = (rng.random(len(group)) < np.array([0.1, 0.25, 0.45, 0.65, 0.85])[cohort]).astype(int)
    age = truncated_ages(rng, 45 + gap * group, 12)
    subject = np.repeat(np.arange(len(group)), rng.integers(1, 6, len(group)) if repeats else 1)
    noise = skewed(rng, (count, len(group))) if error == "skew" else rng.normal(size=(count, len(group)))
    if repeats:
        noise = np.sqrt(0.7) * noise[:, subject] + np.sqrt(0.3) * rng.normal(size=(count, len(subject)))
    group, age, cohort = group[subject], age[subject], cohort[subject]
    noise *= np.array(sds)[group] * (age / 45 if error == "by age" else 1)
    clocks = 41 + offset + slope * (age - 41) - curve * (age - 41) ** 2 + shift * group + noise
    clocks += cohorts * rng.normal(0, 2, (count, 5))[:, cohort]
    return with_clocks(clocks, age=age, group=group, cohort=cohort, subject=subject)


def small_levels(rng, count, sizes, error="normal"):
    group = np.repeat(np.arange(len(sizes)), sizes)
    age = rng.normal(50 + 8 * (group > 0), 12).clip(1)
    noise = skewed(rng, (count, len(age))) if error == "skew" else rng.normal(size=(count, len(age)))
    return with_clocks(41 + 0.8 * (age - 41) + 5 * noise, age=age, group=group)


def confounded_groupings(rng, count):
    group = rng.random(380) < 0.45
    ffpe = rng.random(380) < np.where(group, 0.5, 0.1)
    age = truncated_ages(rng, 45, 12, 380)
    return with_clocks(
        41 + 0.8 * (age - 41) + 4 * ffpe + rng.normal(0, 5, (count, 380)), age=age, group=group.astype(int), ffpe=ffpe
    )


def references(rng, count, same_ages=False, noise=False, curve=0, small=False, age_error=0, shift=0, slope=0):
    cohort = np.repeat(np.arange(7), (40, 30, 20, 15, 12, 10, 8) if small else (150, 120, 100, 80, 50, 35, 18))
    means, sds = np.array([[45, 38, 50, 30, 55, 35, 60], [14, 12, 10, 8, 12, 6, 8]])[:, cohort]
    age = truncated_ages(rng, 41, 14, len(cohort)) if same_ages else truncated_ages(rng, means, sds)
    errors = rng.normal(size=(count, len(age))) * (np.array([4, 4, 5, 5, 6, 8, 9])[cohort] if noise else 5)
    clocks = 41 + 0.8 * (age - 41) - curve * (age - 41) ** 2 + (cohort == 2) * (shift + slope * (age - 50)) + errors
    return with_clocks(clocks, age=age + age_error * rng.normal(size=len(age)), cohort=cohort)


def equal_clocks(rng, count, n):
    """Two clocks of equal RMSE, mean and median error, correlated within a sample."""
    age = truncated_ages(rng, 45, 12, n)
    return with_clocks(age + 3 * rng.normal(size=n) + 4 * rng.normal(size=(count + 1, n)), age=age)


def bias(data, clocks, rng, measures=ALL, level="1", groups="group", **options):
    table = ea.bias_test(data, clocks, groups=groups, baseline={"group": 0}, **options).table
    return table[(table.variable == "group") & (table.level == level) & table.measure.isin(measures)]


def stability(data, clocks, rng, **options):
    return ea.reference_stability(data, clocks, cohort="cohort", n_resamples=199, rng=rng, **options).table


def comparison(data, clocks, rng, **options):
    return ea.compare_clocks(data, clocks, rng=rng, **options).table


def rmse_interval(data, clocks, rng):
    return ea.accuracy(data, clocks[0], rng=rng).table.query("measure == 'rmse'")


def _bias_recipe(name, simulate, measures=ALL, level="1", kind="null", truth=0, **options):
    shared = partial(bias, measures=measures, level=level)
    methods = {"default": partial(shared, **options), "paper": partial(shared, method="mannwhitney")}
    return Recipe("bias", name, simulate, methods, kind, truth)


def _stability_recipe(name, kind="null", **options):
    methods = {"default": stability, "paper": partial(stability, method="anova")}
    return Recipe("stability", name, partial(references, **options), methods, kind, clocks_per_table=10)


RECIPES = [
    *(_bias_recipe(f"age gap {gap}", partial(two_groups, gap=gap)) for gap in (0, 5, 10)),
    _bias_recipe("age gap 20, curved clock", partial(two_groups, gap=20, curve=0.008)),
    _bias_recipe("age gap 10, noise grows with age", partial(two_groups, gap=10, error="by age")),
    _bias_recipe("age gap 10, slope 0.6, offset 14", partial(two_groups, gap=10, slope=0.6, offset=14)),
    _bias_recipe("age gap 10, skewed errors", partial(two_groups, gap=10, error="skew")),
    _bias_recipe("groups confounded with cohorts", partial(two_groups, cohorts=True), cohort="cohort"),
    _bias_recipe("repeated samples", partial(two_groups, repeats=True), subject="subject"),
    _bias_recipe("23 against 369, twice the SD", partial(two_groups, sizes=(369, 23), sds=(5, 10)), ("shift", "slope")),
    _bias_recipe("confounded with another grouping", confounded_groupings, ("shift",), groups=["group", "ffpe"]),
    *(
        _bias_recipe(f"level of {size}, {error} errors", partial(small_levels, sizes=(300, size), error=error))
        for size in (3, 8, 20, 30, 50)
        for error in ("normal", "skew")
    ),
    _bias_recipe(
        "joint, four levels of 15, skew errors",
        partial(small_levels, sizes=(300, 15, 15, 15, 15), error="skew"),
        level="(all)",
    ),
    _bias_recipe("joint, levels of 338, 42, 8 and 2", partial(small_levels, sizes=(338, 42, 8, 2)), level="(all)"),
    _bias_recipe(
        "shift of 1.5 years, age gap 10", partial(two_groups, gap=10, shift=1.5), ("shift",), kind="power", truth=1.5
    ),
    _bias_recipe(
        "SD ratio 1.25, age gap 10",
        partial(two_groups, gap=10, sds=(5, 6.25)),
        ("abs_error", "spread"),
        kind="power",
        truth=None,
    ),
    _stability_recipe("same ages", same_ages=True),
    _stability_recipe("ages differ"),
    _stability_recipe("noise differs", same_ages=True, noise=True),
    _stability_recipe("ages and noise differ", noise=True),
    _stability_recipe("ages and noise differ, curved clock", noise=True, curve=0.008),
    _stability_recipe("ages and noise differ, small cohorts", noise=True, small=True),
    _stability_recipe("ages recorded with an error of SD 3", "limit", age_error=3),
    _stability_recipe("2 years in one cohort", "power", noise=True, shift=2),
    *(
        Recipe(
            "comparison",
            f"equal clocks, n = {n}",
            partial(equal_clocks, n=n),
            {"default": comparison, "paper": partial(comparison, method="mannwhitney")},
            truth=0,
            clocks_per_table=1,
        )
        for n in (30, 300)
    ),
    Recipe(
        "accuracy",
        "interval of the RMSE, n = 300",
        partial(equal_clocks, n=300),
        {"default": rmse_interval},
        truth=5,
        clocks_per_table=1,
    ),
]


def shuffled_nhanes(data):
    """Real clocks under a true null: labels are shuffled among people of the same age."""
    years = [name for name, kind in ea.find_clocks(data).items() if kind == "age"]

    def simulate(rng, count, n=None):
        own = data if n is None else data.iloc[rng.choice(len(data), n, replace=False)]
        labels = own.groupby("age").race_ethnicity.transform(lambda same_age: rng.permutation(same_age.to_numpy()))
        return with_clocks(own[years].to_numpy().T, age=own.age.to_numpy(), group=pd.factorize(labels, sort=True)[0])

    def recipe(name, simulate):
        test = partial(bias, level="(all)")
        return Recipe(
            "NHANES",
            name,
            simulate,
            {"default": test, "paper": partial(test, method="mannwhitney")},
            clocks_per_table=10,
        )

    return [
        recipe("ancestry shuffled within age, joint test", simulate),
        recipe("the same in 500 people", partial(simulate, n=500)),
    ]
