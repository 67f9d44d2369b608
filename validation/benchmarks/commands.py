"""The subcommands, from the start of the process to the files written, and the functions not timed elsewhere.

R's side pays for its own start and for reading, but writes no report.
"""

import numpy as np
import pandas as pd

import eaastats as ea
from benchmarks import Case, command, long_reads, training
from benchmarks.predictions import SIZES, on_table, prepare, values

TRAINING_SIZES = {"usual": training.SIZES["usual"]}


def prepare_files(folder, **size):
    training.prepare(folder, **size)
    betas, samples = training.load(folder)
    ids = pd.Index([f"s{number}" for number in betas.index], name="sample")
    betas.set_axis(ids).T.round(5).to_csv(folder / "betas.csv", index_label="site")
    samples.set_axis(ids).to_csv(folder / "samples.csv")
    pd.Series(np.random.default_rng(0).normal(size=353), betas.columns[:353], name="weight").to_csv(
        folder / "clock.csv", index_label="site"
    )


def subcommand(words, answer):
    """Words that name a file or the output are taken within the input's folder."""

    def ready(folder):
        def job():
            command(
                "-m", "eaastats", *(folder / word if "." in word or word == "out" else word for word in words.split())
            )
            return answer(folder)

        return job

    return ready


def table(folder, ending):
    return pd.read_csv(next((folder / "out/tables").glob(f"*_{ending}.csv")))


def out_of_fold(folder):
    found = pd.read_csv(folder / "out/out_of_fold.csv")
    return np.sqrt(np.mean((found.predicted - found.age) ** 2))


def on_files(analyse):
    def load(folder):
        betas, samples = ea.read_methylation(folder / "betas.csv"), ea.read_table(folder / "samples.csv")
        clock = ea.clocks.LinearClock.read(folder / "clock.csv")
        return lambda: analyse(clock, betas, samples)

    return load


def attribution(clock, betas, samples):
    return (
        ea.methylation.attribution(clock, betas, samples, group="ill", baseline=0)
        .table.set_index("site")
        .std_error[clock.terms.sites]
    )


CASES = [
    Case(
        "classification",
        "pROC",
        prepare,
        {"small": SIZES["small"], "usual": {"rows": 20_000, "clocks": 4}},
        on_table(lambda d, c: values(ea.classification(d, c, outcome="event"), "conf_low", ["auc"])),
        "areas",
    ),
    Case(
        "LinearClock.predict",
        "a matrix product in R",
        prepare_files,
        TRAINING_SIZES,
        on_files(lambda clock, betas, _: clock.predict(betas)),
        "linear_clock",
    ),
    Case(
        "attribution", "lm with sandwich, by site", prepare_files, TRAINING_SIZES, on_files(attribution), "site_shifts"
    ),
    Case(
        "eaastats audit",
        "Rscript: accuracy and bias as above",
        prepare,
        {"small": SIZES["small"], "usual": SIZES["usual"]},
        subcommand(
            "audit table.csv --groups group --covariates sex -o out",
            lambda folder: table(folder, "accuracy_summary").rmse[0],
        ),
        "audit_command",
    ),
    Case(
        "eaastats inspect",
        "Rscript: fread and summary",
        prepare,
        {"usual": SIZES["usual"]},
        subcommand("inspect table.csv", lambda _: 1),
        "inspect_command",
    ),
    Case(
        "eaastats train",
        "Rscript: cv.glmnet by fold, then on all",
        prepare_files,
        TRAINING_SIZES,
        subcommand("train betas.csv --samples samples.csv --cohort given -o out", out_of_fold),
        "train_command",
        0.02,
        training.excess,
    ),
    Case(
        "eaastats predict",
        "Rscript: fread and a product",
        prepare_files,
        TRAINING_SIZES,
        subcommand("predict clock.csv betas.csv -o out.csv", lambda folder: pd.read_csv(folder / "out.csv").predicted),
        "predict_command",
    ),
    Case(
        "eaastats explain",
        "Rscript: limma, and lm by site",
        prepare_files,
        TRAINING_SIZES,
        subcommand(
            "explain clock.csv betas.csv --samples samples.csv --groups ill -o out",
            lambda folder: table(folder, "site_tests_summary").prior_df,
        ),
        "explain_command",
    ),
    Case(
        "eaastats regions",
        "Rscript: fread and foverlaps",
        long_reads.prepare,
        {"usual": {"rows": 2_800_000}},
        subcommand(
            "regions sample.bed --regions windows.bed -o out.csv",
            lambda folder: pd.read_csv(folder / "out.csv", usecols=range(1, 1001)).iloc[0],
        ),
        "regions_command",
    ),
]
