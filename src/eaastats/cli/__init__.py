"""The command line: parses, calls, prints. The library is imported only once a command runs."""

import sys
import warnings
from functools import cache
from typing import Annotated

import typer

from eaastats import __version__
from eaastats.cli.audit import audit
from eaastats.cli.clocks import predict, train
from eaastats.cli.explain import explain
from eaastats.cli.inspect import inspect
from eaastats.cli.methylation import deconvolve, regions
from eaastats.core.errors import InputError

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
for command in (audit, inspect, train, predict, deconvolve, regions, explain):
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"eaastats {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Audit epigenetic clocks for accuracy, bias, stability and prognosis."""


def main(arguments: list[str] | None = None) -> None:
    note_once = cache(lambda text: typer.echo(f"Note: {text}", err=True))
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: note_once(str(message))
        try:
            app(arguments, prog_name="eaastats")
        except InputError as error:
            typer.echo(f"Error: {' '.join(str(error).split())}", err=True)
            sys.exit(1)
