"""The two passes over a video file: calibrate an AAM for each person, then track every face."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import starmap
from pathlib import Path

import torch

from facegan.aam import AAM
from facegan.errors import InputError, InputWarning
from facegan.facemodel.landmarks import LANDMARK_COUNT
from facegan.io.frame_folder import open_video
from facegan.io.prefetch import prefetched
from facegan.io.video import Frame, Video
from facegan.landmarks.protocol import Landmarker
from facegan.video.calibration import people_in
from facegan.video.face_fitter import FaceFitter
from facegan.video.face_tracker import BoxDetector, FaceTracker, newcomer_search
from facegan.video.finder import Refiner
from facegan.video.given_model import adapted
from facegan.video.likeness import is_same_person, own_pictures, unlikeness
from facegan.video.progress import Counted, uncounted
from facegan.video.records import TrackedFrame
from facegan.video.selection import added, unoccluded
from facegan.video.signer import MIN_PICTURES, Signer
from facegan.video.smoothing import smooth_landmarks

_SEARCH_AHEAD = 8  # frames; the search's cost varies much from one to the next


class VideoPipeline:
    """Every face in a video, with no manual calibration, in constant memory."""

    def __init__(
        self,
        landmarker: Landmarker,
        refiner: Refiner | None = None,
        aam: AAM | None = None,
        signer: str | Path | None = None,
    ) -> None:
        """
        Args:
            landmarker: any `Landmarker`.
            refiner: labels the calibration pictures, and decides on the landmarker's unconfirmed detections.
            aam: a model whose points are tracked in place of the 68 landmarks.
            signer: one person's profile. It is made from the most prominent face if it is missing. Only
                someone who looks like it adds to it.
        """
        self._landmarker, self._refiner, self._aam = landmarker, refiner, aam
        self._profile = Path(signer).expanduser() if signer else None
        self.point_count = len(aam.mean_shape) if aam else LANDMARK_COUNT
        self.profile()  # a file that is no profile is refused now, not after the work

    def track(
        self, video: str | Path, start: float = 0, end: float | None = None, fps: float | None = None
    ) -> Iterator[TrackedFrame]:
        """Each frame from `start` to `end` seconds, with its faces. `fps` is for a folder of frames."""
        frames = open_video(video, start, end, fps)
        return self.follow(frames, self.calibrate(frames))

    def calibrate(self, video: Video, counted: Counted = uncounted) -> list[FaceFitter]:
        """An AAM for each person who is seen well enough. Anyone else is followed by the landmarker alone.

        The profile's person comes first or, without a profile, the most prominent.
        """
        with _one_torch_thread():
            return self._fitters_for(people_in(video, self._landmarker, counted), video)

    def follow(
        self,
        frames: Iterable[Frame],
        fitters: Sequence[FaceFitter],
        smooth: bool = True,
        detector: BoxDetector | None = None,
    ) -> Iterator[TrackedFrame]:
        """Track `frames`. Searching and tracking each run a few frames ahead, on threads of their own.

        Args:
            frames: one video's, in order.
            fitters: what `calibrate` gave.
            smooth: whether to take the jitter out of the landmarks.
            detector: finds the boxes that start tracks. By default it is a `newcomer_search`.
        """
        search = detector or newcomer_search(self._landmarker)
        searched = prefetched(((frame, search(frame)) for frame in frames), _SEARCH_AHEAD)
        tracker = FaceTracker(self._landmarker, self._refiner, fitters)
        tracked = prefetched(_with_one_torch_thread(starmap(tracker, searched)))
        return smooth_landmarks(tracked) if smooth else tracked

    def profile(self) -> Signer | None:
        """What the profile holds now, if there is one."""
        return Signer.load(self._profile) if self._profile and self._profile.exists() else None

    def _fitters_for(self, people: list[Signer], video: Video) -> list[FaceFitter]:
        known = self.profile()
        if known:
            signers = [self._updated(known, people, video.path)]
            signers += [unoccluded(one).most_varied() for one in people]
        else:
            signers = [unoccluded(one).most_varied() for one in people]
            if self._profile and signers:
                signers[0].save(self._profile)
        if not self._aam:
            return [signer.build(signer.relabelled(self._refiner)) for signer in signers if len(signer) >= MIN_PICTURES]
        if not (fitters := [fitter for signer in signers if (fitter := adapted(self._aam, signer))]):
            raise InputError(f"the model fits no face in {video.path}")
        return fitters

    def _updated(self, known: Signer, people: list[Signer], video: Path) -> Signer:
        """The profile, with the pictures of its own person if they are among `people`, from which they are removed."""
        assert self._profile is not None
        nearest = min(range(len(people)), key=lambda index: unlikeness(known, people[index]), default=None)
        if nearest is None or not is_same_person(known, people[nearest]):
            message = f"no one in {video} looks like the person in {self._profile}, which is left as it is"
            warnings.warn(message, InputWarning, stacklevel=1)
            return known
        updated = added(known, own_pictures(known, people.pop(nearest))).most_varied()
        updated.save(self._profile)
        return updated


def _with_one_torch_thread(frames: Iterable[TrackedFrame]) -> Iterator[TrackedFrame]:
    with _one_torch_thread():
        yield from frames


@contextmanager
def _one_torch_thread() -> Iterator[None]:
    """An AAM's products are small, and torch's idle threads would spin on the cores that the other stages need."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
