"""Commands that start from a methylation matrix."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import eaastats
from eaastats.cli.parsing import Betas, Output, Scale, pairs, split_pairs, write_table


def deconvolve(
    betas: Betas,
    reference: Annotated[Path, Option(help="Beta values of the pure cell types.", metavar="FILE")],
    output: Output = Path("fractions.csv"),
    method: Annotated[str, Option(help="rpc, cp, cp_sum_to_one or cbs.")] = "rpc",
    subtypes: Annotated[list[str] | None, pairs("Split a cell type by a second reference.", "TYPE=FILE")] = None,
    scale: Scale = "beta",
) -> None:
    """Estimate cell fractions, and write them as a table."""
    from eaastats.methylation.cells import read_reference

    files = dict(split_pairs(subtypes, "--subtypes"))
    coarse, finer = read_reference(reference), {name: read_reference(path) for name, path in files.items()}
    matrix = eaastats.read_methylation(
        betas, [site for table in (coarse, *finer.values()) for site in table.index], scale=scale
    )
    fractions = eaastats.deconvolve(matrix, coarse, method, subtypes=finer)
    write_table(fractions, output, [betas, reference, *map(Path, files.values())])
    means = ", ".join(f"{name} {mean:.3f}" for name, mean in fractions.iloc[:, :-2].mean().items())
    typer.echo(
        f"{len(fractions):,} samples, on up to {fractions.n_sites.max():,} of {len(coarse):,} sites. Means: "
        f"{means}.\nWrote {output}."
    )
