"""The jobs that are timed."""

import importlib
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

MODULES = ["predictions", "survival", "cells", "training", "long_reads", "probage", "sites", "commands"]


def scaled_difference(ours, theirs):
    """Numbers that eaastats withholds, such as a test of a small level, are passed over while they are few."""
    withheld = np.isnan(ours)
    return np.abs(ours - theirs)[~withheld | (withheld.mean() > 0.1)].max() / max(np.abs(theirs).max(), 1e-300)


@dataclass(frozen=True)
class Case:
    """`prepare(folder, **size)` writes the input. `ours(folder)` loads it and returns the job, which returns numbers.

    `peer` is the same in Python, or the name of a function in peers.R.
    """

    name: str
    peer_name: str
    prepare: Callable
    sizes: dict
    ours: Callable
    peer: Callable | str
    tolerance: float = 1e-6
    difference: Callable = scaled_difference


def all_cases():
    return {case.name: case for name in MODULES for case in importlib.import_module(f"benchmarks.{name}").CASES}


def command(*words):
    """Run Python in a fresh process, as a shell would."""
    return subprocess.run([sys.executable, *map(str, words)], check=True, capture_output=True).returncode
