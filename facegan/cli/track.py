"""facegan track"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from facegan.cli.options import End, OutputFolder, Start


def track(
    inputs: Annotated[list[Path], Argument(metavar="VIDEO|FOLDER...", show_default=False)],
    output: OutputFolder,
    signer: Annotated[
        Path | None,
        Option(
            metavar="PROFILE",
            help="A file that keeps the main person's calibration across videos, as small pictures of their face. "
            "It is made if it is missing.",
        ),
    ] = None,
    model: Annotated[
        Path | None, Option(metavar="AAM", help="A model from `facegan aam build`, in place of calibrating.")
    ] = None,
    overlay: Annotated[bool, Option(help="Also write overlay.mp4.")] = True,
    start: Start = 0,
    end: End = None,
) -> None:
    """Follow the landmarks of every face through videos, and through the hands that cross them."""
    from facegan.cli.jobs import Job, input_files, run_jobs
    from facegan.errors import InputError
    from facegan.io.video import VIDEO_SUFFIXES, Video
    from facegan.tracking import Tracker
    from facegan.tracking.files import TABLE_FILE, write_track
    from facegan.tracking.records import LOST

    files, tracker = input_files(inputs, VIDEO_SUFFIXES, "videos"), Tracker(model, signer)
    many = len(inputs) > 1 or inputs[0].is_dir()

    def work(job: Job) -> str:
        folder = output / job.name if many else output
        if many and (folder / TABLE_FILE).exists():
            return "skipped, as it is already done"
        if folder.resolve() / "overlay.mp4" == job.path.resolve():
            raise InputError("its own overlay would replace it; choose another folder")
        video = Video(job.path, start, end)
        frames = job.counted(tracker.follow(video, tracker.calibrate(video, job.counted)), video.expected_frames)
        counts = write_track(frames, folder, tracker.point_count, video.rate if overlay else None)
        if counts[LOST] == counts.total():
            raise InputError(f"no face found in its {counts.total()} frames; {folder / TABLE_FILE} marks them all lost")
        return f"{folder} (frames: {', '.join(f'{count} {status}' for status, count in counts.most_common())})"

    run_jobs(files, work)
