"""facegan export"""

from pathlib import Path
from typing import Annotated

from typer import Option

from facegan.cli.options import CheckpointPath


def export(
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL.onnx", help="The file to write.")],
    checkpoint: CheckpointPath = "release",
) -> None:
    """Write an ONNX model of standard operators: crops and their 68 points in, vertices, pose and expressions out."""
    from facegan.errors import InputError
    from facegan.io.atomic import write_atomically
    from facegan.networks.checkpoint import Checkpoint
    from facegan.networks.portable import as_onnx
    from facegan.networks.standard_onnx import with_standard_operators

    if output.suffix.lower() != ".onnx":
        raise InputError(f"{output} must end in .onnx")
    write_atomically(output, with_standard_operators(as_onnx(Checkpoint.load(checkpoint).generator)))
    print(output)
