"""facegan track"""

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
    Videos,
)
from facegan.cli.startup import limit_library_threads, loading_libraries
from facegan.errors import InputError

if TYPE_CHECKING:
    from facegan.cli.jobs import Job, Work


def track(
    context: Context,
    inputs: Videos,
    output: OutputFolder,
    signer: Profile = None,
    model: Annotated[
        Path | None, Option(metavar="AAM", help="A model from `facegan aam build`, whose points are then tracked.")
    ] = None,
    overlay: Annotated[bool, Option(help="Also write overlay.mp4.")] = True,
    start: Start = 0,
    end: End = None,
    fps: Fps = None,
    landmarker: LandmarkerName = "mediapipe",
    checkpoint: CheckpointPath = "release",
    device: Device = "auto",
    jobs: Jobs = None,
    overwrite: Overwrite = False,
) -> None:
    """Follow the landmarks of every face through videos, and through the hands that cross them."""
    options = SimpleNamespace(**{**locals(), "context": None})
    limit_library_threads()
    from facegan.cli.inputs import input_videos
    from facegan.cli.jobs import run_jobs
    from facegan.cli.results import Results

    files, many = input_videos(inputs, output)
    start_work = partial(_start_work, options, many)
    work = start_work()
    results = Results(output, partial(_table_of, output, many), context.params)
    run_jobs(files, work, results, start_work=start_work, processes=1 if signer else jobs)


def _table_of(output: Path, many: bool, video: Path, name: str) -> Path:
    from facegan.tracking.files import TABLE_FILE

    return (output / name if many else output) / TABLE_FILE


def _start_work(options: SimpleNamespace, many: bool) -> Work:
    """Load the models in this process. `options` are the command's arguments."""
    with loading_libraries():
        from facegan.inference.reconstructor import Reconstructor
        from facegan.tracking import Tracker
        from facegan.tracking.files import OVERLAY_FILE, write_track
        from facegan.video.records import LOST

        model = None if options.model else Reconstructor.from_pretrained(options.checkpoint, options.device)
        tracker = Tracker(options.model, options.signer, model, options.landmarker)

    def work(job: Job) -> str:
        table = _table_of(options.output, many, job.path, job.name)
        if table.parent.resolve() / OVERLAY_FILE == job.path.resolve():
            raise InputError("its own overlay would replace it; choose another folder")
        video = job.video(options.start, options.end, options.fps)
        frames = job.counted(tracker.follow(video, tracker.calibrate(video, job.counted)), video.expected_frames)
        counts = write_track(frames, table.parent, tracker.point_count, video.rate if options.overlay else None)
        if counts[LOST] == counts.total():
            raise InputError(f"no face found in its {counts.total()} frames; {table} marks them all lost")
        return f"{table.parent} (frames: {', '.join(f'{count} {status}' for status, count in counts.most_common())})"

    return work
