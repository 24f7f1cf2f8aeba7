"""Options that several subcommands take."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

OutputFolder = Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to write to.")]
CheckpointPath = Annotated[
    str, Option(metavar="PATH", help="release; large, which is slower and more accurate; or a training run.")
]
Device = Annotated[str, Option(metavar="NAME", help="auto, cpu, cuda or cuda:N.")]
LandmarkerName = Annotated[Literal["mediapipe", "fan"], Option(help="What finds faces and their landmarks.")]
Start = Annotated[float, Option(metavar="SECONDS", min=0, help="Where in a video to start.")]
End = Annotated[float | None, Option(metavar="SECONDS", min=0, help="Where in a video to stop.")]
Fps = Annotated[
    float | None,
    Option(
        metavar="RATE", min=0.01, max=1000, help="The frames a second of a folder of numbered images. [default: 25]"
    ),
]
Jobs = Annotated[
    int | None,
    Option(metavar="N", min=1, help="Videos to work on at once; with --signer, one. [default: one for each core]"),
]
Overwrite = Annotated[
    bool, Option("--overwrite", help="With one video, replace what is at -o even if it is not this video's result.")
]
Videos = Annotated[list[Path], Argument(metavar="VIDEO|FOLDER...", show_default=False)]
Profile = Annotated[
    Path | None,
    Option(
        metavar="PROFILE",
        help="A file that keeps the main person's calibration across videos, as small pictures of their face. "
        "It is made if it is missing.",
    ),
]
UnitsFolder = Annotated[
    Path | None,
    Option(metavar="FOLDER", help="Photos of the main person: one named neutral, and one of each unit at its peak."),
]
