"""A video in, the same video with other faces out."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from facegan.anonymize import review
from facegan.anonymize.analysis import AnalysisPass
from facegan.anonymize.baseline import Baseline, BaselineSamples
from facegan.anonymize.capture import MotionCapture
from facegan.anonymize.compositing import replace_face
from facegan.anonymize.donor_identity import MAX_SEED, fresh_seed, portrait_from_photo, random_portrait, stored_seed
from facegan.anonymize.face_view import Donor
from facegan.anonymize.hand_watch import HandWatch
from facegan.anonymize.masks import Mask
from facegan.anonymize.mesh_capture import MeshCapture
from facegan.anonymize.obscuring import obscure_heads, obscured_whole
from facegan.anonymize.performance import Capture
from facegan.anonymize.photo_donor import PhotoDonor
from facegan.anonymize.portrait_donor import PortraitDonor
from facegan.anonymize.preview import CANDIDATES, contact_sheet
from facegan.anonymize.redaction import Redaction, plan_redactions
from facegan.anonymize.transfer import METHODS
from facegan.describe.measuring import profile_rest, with_expressions
from facegan.describe.neutral import resting_weights
from facegan.describe.people import pictures_of
from facegan.describe.unit_photos import read_units
from facegan.errors import InputError, require_within
from facegan.inference.reconstructor import Reconstructor
from facegan.io.frame_folder import open_video
from facegan.io.images import write_png
from facegan.io.prefetch import prefetched
from facegan.io.spool import Spool
from facegan.io.video import Frame, Video, write_video
from facegan.landmarks.hands import HandFinder
from facegan.landmarks.search import FaceSearch
from facegan.video.incremental_search import IncrementalSearch
from facegan.video.pipeline import VideoPipeline
from facegan.video.progress import Counted, uncounted

SMALLEST_FACE = 20  # pixels
_PREVIEW_FRAMES = 50  # from the start, in which a preview looks for a face


@dataclass
class Tally:
    """Counts of frames. Each is one of `replaced`, `obscured` and `without_face`."""

    replaced: int = 0  # with at least one donor's face
    obscured: int = 0  # with none, and something obscured
    whole: int = 0  # of those obscured: in which the whole frame is
    with_others_obscured: int = 0  # of those replaced: in which some other head is obscured
    without_face: int = 0  # left as they were filmed
    to_review: int = 0  # not frames, but stretches in the review list

    def __str__(self) -> str:
        if self.whole:
            return f"0 frames replaced: no face was found, so all {self.whole} are obscured whole"
        return (
            f"{self.replaced} frames replaced ({self.with_others_obscured} with another head obscured), "
            f"{self.obscured} obscured, {self.without_face} with no face; stretches to review: {self.to_review}"
        )


class _Analysed(NamedTuple):
    """What the first pass gives."""

    analysis: AnalysisPass
    samples: dict[int, BaselineSamples]  # by face id
    captures: Spool[list[Capture]]  # each frame's


class _Role(NamedTuple):
    """One person, and who takes their place."""

    donor: Donor
    baseline: Baseline


class _Layers(NamedTuple):
    """A frame whose heads have been obscured, and the faces that are still to be drawn on it."""

    frame: Frame
    picture: np.ndarray
    faces: list[Capture]
    redaction: Redaction


class Anonymizer:
    """Gives every face in a video another's, with the same expressions, and obscures those that can't be given one."""

    def __init__(
        self,
        model: Reconstructor | None = None,
        signer: str | Path | None = None,
        units: str | Path | None = None,
        donor: str | Path | None = None,
        method: str = "projection",
        seed: int | None = None,
        masks: Sequence[str | Sequence[int]] = (),
    ) -> None:
        """
        Args:
            model: by default the shipped one. Its landmarker is used too.
            signer: a profile, with which one person keeps one donor across videos.
            units: a folder of photos of the main person's expressions. It goes with `donor`.
            donor: a front photo of the face that the main person gets; or, with `units`, a folder of another
                person's photos of the same expressions.
            method: how expressions go from `units` to `donor`: projection, factorisation or translation.
            seed: the same number gives the main person the same donor. By default each video draws its own.
            masks: regions to hide in every frame, each (x, y, width, height) in pixels.
        """
        is_folder = donor is not None and Path(donor).expanduser().is_dir()
        if (units is not None) != is_folder:
            raise InputError("a folder of a donor's photos and the person's own go together; give both, or neither")
        if seed is not None:
            require_within("seed", seed, 0, MAX_SEED)
        self._seed, self._masks = seed, [Mask.of(mask) for mask in masks]
        self._model = model = model or Reconstructor.from_pretrained()
        if method != METHODS[0] and units is None:
            raise InputError(f"method={method} is for a donor's photos; give units and donor")
        self._photo_donor = self._pictured = None
        if units is not None and donor is not None:
            if Path(units).expanduser().resolve() == Path(donor).expanduser().resolve():
                raise InputError(f"the donor's photos are the person's own, {units}")
            own = read_units(model, units)
            self._photo_donor = PhotoDonor(own, read_units(model, donor), method)
            self._pictured = pictures_of(own.values())
        self._portrait = portrait_from_photo(model, Path(donor).expanduser()) if donor and not is_folder else None
        self._profile = signer and Path(signer).expanduser()
        self._pipeline = VideoPipeline(model.landmarker, model.refined_landmarks, signer=signer)
        self._search, self._hands = FaceSearch(SMALLEST_FACE, thorough=True), HandFinder()
        self._meshes, self._watch = MeshCapture(), HandWatch()

    def anonymize(
        self,
        video: str | Path | Video,
        output: str | Path,
        start: float = 0,
        end: float | None = None,
        audio: bool = False,
        metadata: bool = False,
        counted: Counted = uncounted,
    ) -> Tally:
        """Write the part of `video` from `start` to `end` seconds to `output`, an MP4 that appears only when whole.

        The sound and the file's tags are kept only with `audio` and `metadata`. Returns what was done to the frames.
        The stretches to review are written beside `output`, with the suffix `.review.csv`.
        """
        frames, output = open_video(video, start, end), Path(output).expanduser()
        if output.exists() and output.samefile(frames.path):
            raise InputError(f"{output} is the video itself, which is never overwritten")
        if output.suffix.lower() != ".mp4" or output.is_dir():
            raise InputError(f"{output} must be a file that ends in .mp4")
        self._require_masks_within(frames)
        sound_of, metadata_of = frames if audio else None, frames if metadata else None
        with write_video(output, frames.rate, "veryfast", sound_of, metadata_of) as add:
            analysed, frame_seconds = self._analyse(frames, None, counted), float(1 / frames.rate)
            again, to_review = (
                counted(frames, len(analysed.analysis.frames), "Replacing"),
                review.ReviewList(frame_seconds),
            )

            def write(picture: np.ndarray, time: float, reasons: list[str]) -> None:
                add(self._masked(picture), time)
                to_review.add(time, reasons)

            tally = self._redraw(again, frame_seconds, analysed, write)
            to_review.write(review.review_file(output))
        tally.to_review = len(to_review)
        return tally

    def preview(
        self, video: str | Path | Video, output: str | Path, start: float = 0, end: float | None = None
    ) -> None:
        """Write a PNG of the main person with each of twelve donors, labelled with their seeds, or with the one given.

        It shows one of the first 50 frames from `start` seconds.
        """
        frames = open_video(video, start, end)
        self._require_masks_within(frames)
        analysed = self._analyse(frames, _PREVIEW_FRAMES, uncounted)
        redactions = plan_redactions(analysed.analysis.frames, float(1 / frames.rate))
        layers = list(self._layers(islice(frames, len(redactions)), redactions, analysed))
        people = analysed.analysis.people.ranked(self._pictured or self._pipeline.profile())
        views = [(own, face) for own in layers for face in own.faces if face.performance.person in people[0]]
        if not views:
            raise InputError(f"{frames.path} starts with no face that can be replaced; set a later start")
        shown, main = min(views, key=lambda view: (len(view[1].hands), abs(view[1].performance.pose.yaw)))
        first, pictures = fresh_seed() if self._seed is None else self._seed, {}
        is_given = bool(self._portrait or self._photo_donor)
        for seed in range(first, first + (1 if is_given else CANDIDATES)):
            candidate = shown._replace(picture=shown.picture.copy())
            _draw_donors(candidate, self._roles(analysed, seed, is_kept=False))
            pictures["--donor" if is_given else f"--seed {seed}"] = self._masked(candidate.picture)
        write_png(Path(output).expanduser(), contact_sheet(pictures, main))

    def _require_masks_within(self, video: Video) -> None:
        for mask in self._masks:
            mask.require_within(next(video.frames()).image)

    def _masked(self, picture: np.ndarray) -> np.ndarray:
        for mask in self._masks:
            mask.hide(picture)
        return picture

    def _analyse(self, video: Video, max_frames: int | None, counted: Counted) -> _Analysed:
        """The first pass."""
        read = self._photo_donor.reader() if self._photo_donor else None
        analysis = AnalysisPass(self._model.estimator, self._hands, read)
        fitters, frames = self._pipeline.calibrate(video, counted), counted(video, video.expected_frames, "Tracking")
        tracked = self._pipeline.follow(islice(frames, max_frames), fitters, detector=IncrementalSearch(self._search))
        faces, capture = prefetched(with_expressions(self._model, tracked)), MotionCapture(self._meshes, self._watch)
        captures = Spool(capture((Frame(*frame[:3]), analysis.add(frame)) for frame in faces))
        return _Analysed(analysis, dict(capture.samples), captures)

    def _redraw(
        self,
        frames: Iterable[Frame],
        frame_seconds: float,
        analysed: _Analysed,
        write: Callable[[np.ndarray, float, list[str]], None],
    ) -> Tally:
        """The second pass. `write` takes each picture, its time, and the reasons to review it."""
        redactions = plan_redactions(analysed.analysis.frames, frame_seconds)
        if not any(one.has_clear_face for one in redactions):
            # Someone asked for this video to be anonymised, so there may well be a face that can't be found.
            for frame in frames:
                write(obscured_whole(frame.image), frame.time, [review.OBSCURED_WHOLE])
            return Tally(obscured=len(redactions), whole=len(redactions))
        roles = self._roles(analysed, self._seed, is_kept=True)
        layers = prefetched(self._layers(frames, redactions, analysed))
        for done, reasons in prefetched((own, _draw_donors(own, roles)) for own in layers):
            write(done.picture, done.frame.time, reasons)
        return Tally(
            replaced=sum(bool(one.replaced) for one in redactions),
            obscured=sum(bool(one.obscured and not one.replaced) for one in redactions),
            with_others_obscured=sum(bool(one.obscured and one.replaced) for one in redactions),
            without_face=sum(not (one.obscured or one.replaced) for one in redactions),
        )

    def _layers(self, frames: Iterable[Frame], redactions: Spool[Redaction], analysed: _Analysed) -> Iterator[_Layers]:
        each = zip(frames, redactions, analysed.analysis.frames, analysed.captures, strict=True)
        for frame, redaction, seen, captures in each:
            faces = [own for own in captures if own.performance.person in redaction.replaced]
            picture = obscure_heads(frame.image, redaction.obscured, seen.signers, self._hands)
            yield _Layers(frame, picture, faces, redaction)

    def _roles(self, analysed: _Analysed, seed: int | None, is_kept: bool) -> dict[int, _Role]:
        """By face id. `is_kept` says whether the donor of a profile's person is stored, if they have none yet."""
        analysis, layout, profile = analysed.analysis, self._model.estimator.layout, self._pipeline.profile()
        roles, first_seed = dict[int, _Role](), fresh_seed() if seed is None else seed
        for rank, ids in enumerate(analysis.people.ranked(self._pictured or profile)):
            if not (replaced := [key for key in ids if key in analysed.samples]):
                continue
            own_seed = first_seed + rank
            if rank == 0 and profile and self._profile and analysis.people.is_person(ids, profile):
                rest, kept = profile_rest(self._model, profile), stored_seed(self._profile, own_seed) if is_kept else 0
                own_seed = kept if seed is None else seed
            else:
                weights = np.concatenate([analysis.samples[key].weights for key in replaced])
                rest = resting_weights(weights, layout.expression_names)
            baseline = Baseline.of([analysed.samples[key] for key in replaced], rest, layout)
            portrait = self._portrait if rank == 0 and self._portrait else random_portrait(own_seed)
            donor = self._photo_donor if rank == 0 and self._photo_donor else PortraitDonor(portrait, baseline)
            roles |= dict.fromkeys(ids, _Role(donor, baseline))
        return roles


def _draw_donors(layers: _Layers, roles: dict[int, _Role]) -> list[str]:
    """Draws on the picture, and returns the reasons to review it."""
    reasons = [review.OBSCURED] if layers.redaction.obscured else [] if layers.faces else [review.NO_FACE]
    for face in sorted(layers.faces, key=lambda face: face.performance.pose.scale):  # nearer faces last
        done = replace_face(layers.picture, layers.frame.image, face, *roles[face.performance.person])
        reasons += review.reasons_for(face, done)
    return reasons
