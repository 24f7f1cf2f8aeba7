"""Options that several subcommands take."""

from pathlib import Path
from typing import Annotated

from typer import Option

OutputFolder = Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to write to.")]
CheckpointPath = Annotated[
    str, Option(metavar="PATH", help="A file or run folder from facegan.train, or release for the shipped model.")
]
Device = Annotated[str, Option(metavar="NAME", help="auto, cpu, cuda or cuda:N.")]
Start = Annotated[float, Option(metavar="SECONDS", min=0, help="Where in a video to start.")]
End = Annotated[float | None, Option(metavar="SECONDS", min=0, help="Where in a video to stop.")]
