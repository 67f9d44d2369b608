"""eaastats inspect."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument

import eaastats
from eaastats.cli.parsing import IdColumn, LooseIds, SampleFiles, SamplesIdColumn, Sheet, column


def inspect(
    files: Annotated[list[Path], Argument(help="Predictions: one table, or a file per clock.", metavar="FILES")],
    samples: SampleFiles = None,
    on: IdColumn = None,
    samples_on: SamplesIdColumn = None,
    loose: LooseIds = False,
    sheet: Sheet = None,
    age: Annotated[str | None, column("Chronological age, in years. [default: age]")] = None,
) -> None:
    """Show what is understood of a table, and the audit command to run."""
    from eaastats.report.inspection import describe_table

    data = eaastats.read_predictions(files, samples or [], on=on, samples_on=samples_on, loose=loose, sheet=sheet)
    options = [("--samples", path) for path in samples or []]
    named = [*options, ("--id", on), ("--samples-id", samples_on), ("--sheet", sheet), ("--age", age)]
    words = [*files, *(word for pair in named if pair[1] for word in pair), *(["--loose-ids"] if loose else [])]
    typer.echo(describe_table(data, list(map(str, words)), age or "age"))
