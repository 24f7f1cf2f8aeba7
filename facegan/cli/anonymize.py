"""facegan anonymize"""

from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Context, Option

from facegan.cli.options import (
    CheckpointPath,
    Device,
    End,
    Fps,
    Jobs,
    LandmarkerName,
    Overwrite,
    Profile,
    Start,
    UnitsFolder,
    Videos,
)
from facegan.cli.startup import limit_library_threads, loading_libraries
from facegan.errors import InputError

if TYPE_CHECKING:
    from facegan.cli.jobs import Job, Work


def anonymize(
    context: Context,
    inputs: Videos,
    output: Annotated[
        Path, Option("--output", "-o", metavar="OUT.mp4", help="The video to write; for several, a folder.")
    ],
    signer: Profile = None,
    units: UnitsFolder = None,
    donor: Annotated[
        Path | None,
        Option(
            metavar="PHOTO",
            help="A front photo of a consenting or generated face to use; with --units, a folder of the same units.",
        ),
    ] = None,
    seed: Annotated[int | None, Option(help="The same number gives the same donor.")] = None,
    preview: Annotated[bool, Option(help="Write OUT.preview.png with candidate donors, and no video.")] = False,
    mask: Annotated[
        list[str] | None, Option(metavar="X,Y,W,H", help="Hide this region, in pixels. It may be repeated.")
    ] = None,
    method: Annotated[
        Literal["projection", "factorisation", "translation"],
        Option(help="How expressions go from --units to --donor."),
    ] = "projection",
    audio: Annotated[bool, Option(help="Keep the sound, which may give the person away.")] = False,
    metadata: Annotated[bool, Option(help="Keep the file's tags, such as its date and place.")] = False,
    start: Start = 0,
    end: End = None,
    fps: Fps = None,
    landmarker: LandmarkerName = "mediapipe",
    checkpoint: CheckpointPath = "release",
    device: Device = "auto",
    jobs: Jobs = None,
    overwrite: Overwrite = False,
) -> None:
    """Give everyone another face with the same expressions, and obscure any face that can't be given one."""
    options = SimpleNamespace(**{**locals(), "context": None})
    limit_library_threads()
    from facegan.cli.inputs import input_videos
    from facegan.cli.jobs import run_jobs
    from facegan.cli.results import Results

    files, many = input_videos(inputs, output)
    # Side by side, an original is easily published in place of its copy.
    if many and output.is_dir() and any(output.samefile(file.parent) for file in files):
        raise InputError(f"{output} holds the originals; choose another folder")
    if preview and not many and output.suffix.lower() != ".mp4":
        raise InputError(f"{output} must be a file that ends in .mp4")
    if many and output.suffix.lower() == ".mp4":
        raise InputError(f"for several videos, or a folder of them, -o must be a folder, not {output}")
    start_work = partial(_start_work, options, many)
    work = start_work()
    results = Results(output, partial(_output_of, options, many), context.params)
    run_jobs(files, work, results, start_work=start_work, processes=1 if signer else jobs)


def _output_of(options: SimpleNamespace, many: bool, video: Path, name: str) -> Path:
    path = options.output / f"{name}.anonymized.mp4" if many else options.output
    return path.with_suffix(".preview.png") if options.preview else path


def _start_work(options: SimpleNamespace, many: bool) -> Work:
    """Load the models in this process. `options` are the command's arguments."""
    with loading_libraries():
        from facegan.anonymize.anonymizer import Anonymizer
        from facegan.inference.reconstructor import Reconstructor

        model = Reconstructor.from_pretrained(options.checkpoint, options.device, options.landmarker)
        anonymizer = Anonymizer(
            model, options.signer, options.units, options.donor, options.method, options.seed, options.mask or ()
        )

    def work(job: Job) -> str:
        path = _output_of(options, many, job.path, job.name)
        video = job.video(options.start, options.end, options.fps)
        if options.preview:
            anonymizer.preview(video, path)
            return str(path)
        tally = anonymizer.anonymize(video, path, audio=options.audio, metadata=options.metadata, counted=job.counted)
        return f"{path}: {tally}"

    return work
