"""How commands write their results."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import typer

from eaastats.cli.parsing import split_names
from eaastats.core.errors import InputError


def write_supplement(supplement: Any, output: Path, formats: list[str] | None) -> None:
    supplement.save(output, split_names(formats, ()))
    report = output / "report.html"
    typer.echo(f"{supplement}\nWrote {output}" + (f"; start with {report}." if report.exists() else "."))


def write_table(frame: Any, output: Path, inputs: Iterable[Path]) -> None:
    """A CSV with the index as its first column."""
    from eaastats.io.writing import csv_bytes, write_whole

    if output.exists() and any(output.samefile(path) for path in inputs):
        raise InputError(f"{output} is one of the inputs; choose another name with -o.")
    write_whole(output, csv_bytes(frame.drop(columns=frame.index.name, errors="ignore").reset_index()))
