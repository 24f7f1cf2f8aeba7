"""The `facegan` command. Each subcommand imports its work only when it runs, so that --help is quick."""

import sys

import typer

from facegan.cli import aam, anonymize, describe, download, export, reconstruct, track
from facegan.cli.workers import exit_on_termination
from facegan.errors import InputError

app = typer.Typer(
    help="One photo in, a 3D face out. To train or score, run `python -m facegan.train` or `facegan.evaluate`.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(reconstruct.reconstruct)
app.command()(track.track)
app.command()(describe.describe)
app.command()(anonymize.anonymize)
app.add_typer(aam.app, name="aam")
app.command()(export.export)
app.command()(download.download)


def main() -> None:
    exit_on_termination()
    try:
        app()
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
