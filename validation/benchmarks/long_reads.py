"""Aggregation of a bedMethyl file over 30,000 windows."""

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

import eaastats as ea
from benchmarks import Case, growing

CHROMOSOMES = 20


def prepare(folder, rows):
    rng, size, windows = np.random.default_rng(rows), rows // CHROMOSOMES, []
    with (folder / "sample.bed").open("wb") as file:
        for number in range(CHROMOSOMES):
            start, reads = rng.integers(2, 200, size).cumsum(), rng.poisson(20, size) + 1
            modified = rng.binomial(reads, rng.random(size))
            chrom, code, strand, colour = (pa.repeat(text, size) for text in (f"chr{number + 1}", "m", ".", "255,0,0"))
            counts = [reads, (100 * modified / reads).round(2), modified, reads - modified, *[0 * reads] * 5]
            table = pa.table(
                [chrom, start, start + 1, code, reads, strand, start, start + 1, colour, *counts],
                list("abcdefghijklmnopqr"),
            )
            file.write(_tab_separated(table))
            centres = np.sort(rng.choice(start[20:], min(1500, size // 20), replace=False))
            windows.append(pd.DataFrame({"chrom": f"chr{number + 1}", "start": centres - 1000, "end": centres + 1000}))
    pd.concat(windows).query("start >= 0").to_csv(folder / "windows.bed", sep="\t", header=False, index=False)


def _tab_separated(table):
    sink = pa.BufferOutputStream()
    csv.write_csv(table, sink, csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none"))
    return sink.getvalue()


def aggregate(folder):
    return lambda: ea.methylation.region_methylation([folder / "sample.bed"], folder / "windows.bed").iloc[0, :1000]


def read(folder):
    return lambda: ea.read_bedmethyl(folder / "sample.bed").fraction[:1000]


SIZES = growing("rows", 280_000, 2_800_000)
CASES = [
    Case("`region_methylation`", "`fread`, `foverlaps`", prepare, SIZES, aggregate, "regions"),
    Case("`read_bedmethyl`", "`fread`, sums by site", prepare, SIZES, read, "read_bedmethyl"),
]
