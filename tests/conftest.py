import os

# The tests run side by side, and their matrices are small.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("MPLBACKEND", "Agg")

import pytest
from support import stored

import eaastats as ea
from eaastats.cli import main


@pytest.fixture
def samples():
    return stored("samples")


@pytest.fixture
def example():
    return ea.datasets.example()


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run the command line in an empty folder; return its exit status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        with pytest.raises(SystemExit) as stop:
            main([str(word) for word in words])
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def methylation():
    return ea.datasets.methylation_example(120)
