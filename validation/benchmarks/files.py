"""The readers of tables and matrices, and what joins and converts their results."""

import numpy as np
import pandas as pd

import eaastats as ea
from benchmarks import Case, growing, predictions, site_names

MATRIX_SIZES = growing("sites", 2_000, 45_000, samples=500)


def prepare_matrix(folder, sites, samples):
    """A thousand distinct lines, repeated, keep the writing quick."""
    rng, names = np.random.default_rng(sites), site_names(sites)
    lines = [",".join(map(str, row)) for row in rng.random((1000, samples)).round(6).tolist()]
    with (folder / "betas.csv").open("w") as file:
        file.write(",".join(["site", *(f"s{number}" for number in range(samples))]) + "\n")
        file.writelines(f"{name},{lines[place % 1000]}\n" for place, name in enumerate(names))
    pd.Series(np.sort(rng.choice(names, 716, replace=False)), name="site").to_csv(folder / "sites.csv", index=False)


def prepare_sheets(folder, rows):
    data = predictions.simulate(rows, 10).set_axis([f"GSM{number:07d}" for number in range(rows)])
    data.filter(like="clock").to_csv(folder / "clocks.csv", index_label="sample")
    shuffled = data[["age", "group", "sex"]].sample(frac=1, random_state=0)
    shuffled.to_csv(folder / "samples.csv", index_label="sample")


def prepare_signals(folder, sites, samples):
    signals = np.random.default_rng(sites).random((3, sites, samples))
    (signals * np.array([9000, 9000, 0.0101])[:, None, None]).tofile(folder / "signals.bin")
    (folder / "samples.txt").write_text(f"{samples}\n")


def joined(folder):
    clocks, samples = (pd.read_csv(folder / name) for name in ("clocks.csv", "samples.csv"))
    return lambda: ea.join_samples(clocks, samples).age[:1000]


def from_signals(folder):
    signals = np.fromfile(folder / "signals.bin").reshape(3, -1, int((folder / "samples.txt").read_text()))
    frames = [pd.DataFrame(values.T, columns=site_names(len(values)), copy=False) for values in signals]
    return lambda: ea.betas_from_intensities(*frames).iloc[0, :1000].fillna(0)


def reading(read):
    return lambda folder: lambda: read(folder)


SHEET_SIZES = growing("rows", 500, 20_000)
CASES = [
    Case(
        "`read_table`",
        "`fread`",
        predictions.prepare,
        predictions.SIZES,
        reading(lambda folder: ea.read_table(folder / "table.csv").clock0.sum()),
        "read_table",
    ),
    Case(
        "`read_predictions`",
        "`fread`, a join",
        prepare_sheets,
        SHEET_SIZES,
        reading(lambda folder: ea.read_predictions(folder / "clocks.csv", folder / "samples.csv").age[:1000]),
        "read_and_join",
    ),
    Case("`join_samples`", "data.table", prepare_sheets, SHEET_SIZES, joined, "join"),
    Case(
        "`read_methylation`, 716 sites",
        "`fread`, a subset",
        prepare_matrix,
        MATRIX_SIZES,
        reading(lambda folder: ea.read_methylation(folder / "betas.csv", folder / "sites.csv").iloc[0]),
        "some_sites",
    ),
    Case(
        "`read_methylation`, all sites",
        "`fread`",
        prepare_matrix,
        MATRIX_SIZES,
        reading(lambda folder: ea.read_methylation(folder / "betas.csv").iloc[0, :716]),
        "all_sites",
    ),
    Case(
        "`betas_from_intensities`",
        "matrix arithmetic",
        prepare_signals,
        growing("sites", 2_000, 45_000, samples=200),
        from_signals,
        "from_signals",
    ),
]
