"""Analyses of a table of predictions."""

import numpy as np
import pandas as pd

import eaastats as ea
from benchmarks import Case, command

SIZES = {
    "small": {"rows": 500, "clocks": 4},
    "usual": {"rows": 20_000, "clocks": 40},
    "large": {"rows": 200_000, "clocks": 40},
    "awkward": {"rows": 3_000, "clocks": 150, "gaps": True, "ties": True},
}
STUDY_SIZES = {
    "small": {"rows": 200, "clocks": 2},
    "usual": {"rows": 2_000, "clocks": 10},
    "large": {"rows": 20_000, "clocks": 10},
}


def simulate(rows, clocks, cohorts=7, gaps=False, ties=False):
    rng = np.random.default_rng(rows)
    age, noise = rng.uniform(20, 90, rows).round(0 if ties else 2), rng.normal(0, 5, (clocks, rows))
    values = (41 + 0.8 * (age - 41) - rng.uniform(0, 0.004, (clocks, 1)) * (age - 50) ** 2 + noise).round(
        0 if ties else 4
    )
    values[rng.random(values.shape) < 0.02 * gaps] = np.nan
    death, seen = rng.exponential(15 * np.exp(-0.04 * (age - 55) - 0.01 * noise[0])), rng.uniform(0, 20, rows)
    cells = rng.dirichlet([6, 3, 1], rows).round(4)
    columns = {
        "age": age,
        "group": rng.choice(list("abcde"), rows, p=[0.4, 0.25, 0.2, 0.1, 0.05]),
        "sex": rng.choice(["f", "m"], rows),
        "cohort": np.char.add("c", rng.integers(100, 100 + cohorts, rows).astype(str)),
        "subject": np.arange(rows) // 2,
        "time": np.minimum(death, seen).round(0 if ties else 4),
        "event": (death <= seen).astype(int),
        "marker": rng.normal(size=rows).round(4),
    } | dict(zip(("epi", "fib", "ic"), cells.T, strict=True))
    return pd.DataFrame(columns | {f"clock{number}": row for number, row in enumerate(values)})


def prepare(folder, **size):
    data = simulate(**size)
    data.to_csv(folder / "table.csv", index=False)
    data.to_parquet(folder / "table.parquet")


def on_table(analyse):
    def load(folder):
        data = pd.read_parquet(folder / "table.parquet")
        clocks = [name for name in data if name.startswith("clock")]
        return lambda: analyse(data, clocks)

    return load


def values(result, column, measures, joint=False):
    table = result.table[result.table.measure.isin(measures)]
    return table[column][(table.level == "(all)") == joint] if "level" in table else table[column]


def residuals(method):
    return on_table(lambda data, clocks: ea.age_acceleration(data, clocks, method=method)[:50].fillna(0).T)


def bias(**options):
    def analyse(data, clocks):
        result = ea.bias_test(data, clocks, groups="group", covariates="sex", **options)
        return values(result, "std_error", ["shift", "abs_error", "spread", "slope"])

    return on_table(analyse)


def stability(data, clocks):
    return ea.reference_stability(data, clocks, cohort="cohort", n_resamples=999).table.statistic


def read(reader):
    return lambda folder: lambda: reader(folder / "table.csv").clock0.sum()


def start(*words):
    return lambda folder: lambda: command(*words)


CASES = [
    Case(
        "import eaastats",
        "import pandas",
        lambda folder: None,
        {"usual": {}},
        start("-c", "import eaastats"),
        start("-c", "import pandas"),
    ),
    Case(
        "eaastats --help",
        "import pandas",
        lambda folder: None,
        {"usual": {}},
        start("-m", "eaastats", "--help"),
        start("-c", "import pandas"),
    ),
    Case("read_table", "data.table::fread", prepare, SIZES, read(ea.read_table), "read_table"),
    Case("age_acceleration, residual", ".lm.fit", prepare, SIZES, residuals("residual"), "linear_residuals"),
    # Past 2,000 distinct ages mgcv draws its knots at random, and GCV can have two minima.
    Case("age_acceleration, gam", "mgcv::gam", prepare, SIZES, residuals("gam"), "gam_residuals", 1e-2),
    Case(
        "accuracy",
        "bootstrap loop in R",
        prepare,
        SIZES,
        on_table(lambda d, c: values(ea.accuracy(d, c), "estimate", ["rmse", "median_abs_error", "r"])),
        "accuracy",
    ),
    Case(
        "compare_clocks",
        "t.test and bootstrap loop",
        prepare,
        SIZES,
        on_table(lambda d, c: values(ea.compare_clocks(d, c, against="clock0"), "std_error", ["mean_abs_error"])),
        "comparison",
    ),
    Case("bias_test", "lm with sandwich", prepare, SIZES, bias(), "bias"),
    Case(
        "bias_test, with cohorts",
        "lm with sandwich",
        prepare,
        {"awkward": {"rows": 20_000, "clocks": 40, "cohorts": 200}},
        bias(cohort="cohort"),
        "bias_with_cohorts",
    ),
    Case(
        "reference_stability, 999 resamples",
        "matrix wild bootstrap in R",
        prepare,
        STUDY_SIZES,
        on_table(stability),
        "stability",
    ),
]
