"""facegan describe"""

from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Annotated

from typer import Context, Option

from facegan.cli.options import (
    CheckpointPath,
    Device,
    End,
    Fps,
    Jobs,
    LandmarkerName,
    OutputFolder,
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


def describe(
    context: Context,
    inputs: Videos,
    output: OutputFolder,
    neutral: Annotated[
        str | None,
        Option(metavar="TIME|PHOTO", help="The main person's neutral face, in place of estimating it."),
    ] = None,
    units: UnitsFolder = None,
    signer: Profile = None,
    tracks: Annotated[
        Path | None, Option(metavar="DIR", help="What `facegan track` wrote for these videos, to track only once.")
    ] = None,
    eaf: Annotated[
        Path | None,
        Option(metavar="EXISTING", help="An ELAN file to add the tiers to a copy of, or a folder of them."),
    ] = None,
    threshold: Annotated[float, Option(min=0.01, max=1, help="The intensity that starts an interval.")] = 0.3,
    min_length: Annotated[float, Option(metavar="SECONDS", min=0, help="Of an interval.")] = 0.1,
    animation: Annotated[bool, Option(help="Also write each person's expressions as an animated GLB.")] = False,
    start: Start = 0,
    end: End = None,
    fps: Fps = None,
    landmarker: LandmarkerName = "mediapipe",
    checkpoint: CheckpointPath = "release",
    device: Device = "auto",
    jobs: Jobs = None,
    overwrite: Overwrite = False,
) -> None:
    """Transcribe expressions and head movements, as a table, an ELAN file and a chronogram."""
    options = SimpleNamespace(**{**locals(), "context": None})
    limit_library_threads()
    from facegan.cli.inputs import input_videos
    from facegan.cli.jobs import run_jobs
    from facegan.cli.results import Results

    files, many = input_videos(inputs, output)
    if eaf and len(files) > 1 and not eaf.is_dir():
        raise InputError(f"--eaf {eaf} is for one video; for several, name a folder of files named as the videos")
    if animation and units:
        raise InputError("--animation moves the 52 built-in expressions, so it can't be used with --units")
    start_work = partial(_start_work, options, many)
    work = start_work()
    from facegan.describe.files import is_corrected

    def partners(job: Job) -> dict[str, Path | None]:
        return {"eaf": eaf and job.partner_in(eaf, (".eaf",)), "tracks": tracks and job.track_table(tracks)}

    table_of = partial(_table_of, output, many)
    results = Results(output, table_of, context.params, is_corrected=lambda table: is_corrected(table.parent))
    run_jobs(files, work, results, partners, start_work, 1 if signer else jobs)


def _table_of(output: Path, many: bool, video: Path, name: str) -> Path:
    from facegan.describe.files import TABLE_FILE

    return (output / name if many else output) / TABLE_FILE


def _start_work(options: SimpleNamespace, many: bool) -> Work:
    """Load the models in this process. `options` are the command's arguments."""
    with loading_libraries():
        from facegan.describe.describer import Describer
        from facegan.describe.files import DescriptionFiles
        from facegan.inference.reconstructor import Reconstructor

        model = Reconstructor.from_pretrained(options.checkpoint, options.device, options.landmarker)
        describer = Describer(model, options.neutral, options.units, options.signer)

    def work(job: Job) -> str:
        folder = _table_of(options.output, many, job.path, job.name).parent
        written = DescriptionFiles(folder, job.partners["eaf"], options.threshold, options.min_length)
        video = job.video(options.start, options.end, options.fps)
        description = describer.describe(video, tracks=job.partners["tracks"], counted=job.counted)
        if options.animation:
            from facegan.describe.animation import write_animations

            write_animations(folder, description, model.estimator.layout)
        written.write(description)
        return str(folder)

    return work
