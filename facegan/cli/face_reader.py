"""The faces in each input of `facegan reconstruct`, found by the model or placed by the user's landmarks."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING

from facegan.cli.jobs import Job, Partners
from facegan.errors import InputError
from facegan.facemodel.landmarks import LANDMARK_COUNT
from facegan.inference.face import Face
from facegan.inference.reconstructor import Reconstructor
from facegan.inference.view_selection import main_persons_views
from facegan.io.landmark_files import LANDMARK_SUFFIXES
from facegan.io.suffixes import VIDEO_SUFFIXES

if TYPE_CHECKING:
    from facegan.inference.video import VideoFrame


def is_video(path: Path) -> bool:
    """Whether an input is a video file or a folder of frames."""
    return path.suffix.lower() in VIDEO_SUFFIXES or path.is_dir()


@dataclass(frozen=True)
class FaceReader:
    model: Reconstructor
    landmarks: Path | None  # a file, or a folder with one for each input
    start: float
    end: float | None
    fps: float | None
    smooth: bool
    _ahead: dict[Path, list[Face]] = field(default_factory=dict, init=False)  # the rest of a batch's photos

    def partners(self, job: Job) -> Partners:
        """The input's own file of landmarks, if the user gave any."""
        if self.landmarks and is_video(job.path):
            return {"landmarks": job.track_table(self.landmarks)}
        return {"landmarks": self.landmarks and job.partner_in(self.landmarks, LANDMARK_SUFFIXES)}

    def photo(self, job: Job) -> list[Face]:
        """The first job of a batch puts all its photos through the network together."""
        if len(job.batch) > 1 and job.path == job.batch[0].path:
            paths, given = [one.path for one in job.batch], [one.partners["landmarks"] for one in job.batch]
            with suppress(InputError, OSError):  # each is then done alone, so that a bad one spoils no other
                self._ahead.update(zip(paths, self.model.batch(paths, given), strict=True))
        return self._ahead.pop(job.path) if job.path in self._ahead else self.model(job.path, job.partners["landmarks"])

    def video(self, job: Job) -> tuple[Iterator[VideoFrame], Fraction]:
        """Its frames, and their rate."""
        video = job.video(self.start, self.end, self.fps)
        if table := job.partners["landmarks"]:
            from facegan.tracking.files import read_track  # photos need no tracker

            frames = self.model.from_tracks(read_track(table, video, LANDMARK_COUNT), self.smooth)
        else:
            frames = self.model.video(video, smooth=self.smooth)
        return job.counted(frames, video.expected_frames), video.rate

    def views(self, job: Job) -> list[Face]:
        """For fusing: a photo's largest face, or the best frames of a video's most prominent person."""
        if views := main_persons_views(self.video(job)[0]) if is_video(job.path) else self.photo(job)[:1]:
            return views
        raise InputError("no face found")
