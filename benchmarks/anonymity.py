"""python -m benchmarks.anonymity PYTHON_WITH_DLIB DLIB_MODELS gallery LONDON [ROUNDS]
python -m benchmarks.anonymity PYTHON_WITH_DLIB DLIB_MODELS clips INPUT OUTPUT [INPUT OUTPUT ...]

Who dlib sees in anonymised videos, and how much movement its landmarks find there. It has no part in making them.

gallery: each person's smile in the London set is made into a clip, anonymised, and ranked against all the front photos.
Each round has other donors. Beside them are two floors, which keep nothing of the face but its surroundings and colour.
clips: how near each output is to its signer, beside other signers' real faces; and the gain of each movement.
"""

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

import facegan
from facegan.geometry.window import Window
from facegan.io.images import read_image
from facegan.io.video import Video, write_video
from facegan.landmarks.hands import HandFinder
from facegan.landmarks.mediapipe import MediaPipeLandmarker

SIZE = 300  # pixels, of which the face has the middle half
CLIP_FRAMES = 3
CLIP_HEIGHT = 360  # pixels
DESCRIBE_EVERY_FRAMES = 10
SAME_PERSON = 0.4  # the distance between two videos' mean descriptors
MEASURES = ("lids", "lip gap", "mouth width", "brows")


class Dlib(NamedTuple):
    python: str
    models: str

    def __call__(self, pictures: Sequence[np.ndarray], step: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """The descriptors (N / step, 128) and the landmarks (N, 68, 2)."""
        with tempfile.TemporaryDirectory() as folder:
            given, found = Path(folder, "in.npz"), Path(folder, "out.npz")
            np.savez(given, pictures=pictures, box=np.array([1, 1, 3, 3]) * SIZE // 4, step=step)
            subprocess.run(
                [self.python, Path(__file__).with_name("dlib_peer.py"), self.models, given, found], check=True
            )
            with np.load(found) as result:
                return result["descriptors"], result["landmarks"]


def gallery(dlib: Dlib, london: Path, rounds: int) -> None:
    landmarker, paths = MediaPipeLandmarker(), sorted(london.glob("*_front.jpg"))
    fronts, smiles = (
        [_small(read_image(path.with_name(path.name.replace("front", view)))) for path in paths]
        for view in ("front", "smile")
    )
    known = dlib([Window.round(landmarker.find(one)[0].points, 2, SIZE).cut(one) for one in fronts])[0]
    points, people = [landmarker.find(one)[0].points[:, :2] for one in smiles], np.arange(len(paths))

    def report(name: str, pictures: Sequence[np.ndarray], left_out: np.ndarray | None = None) -> None:
        """`left_out` (N,) is someone for each picture who is taken out of the gallery."""
        probes = dlib([Window.round(own, 2, SIZE).cut(one) for own, one in zip(points, pictures, strict=True)])[0]
        distances = np.linalg.norm(probes[:, None] - known, axis=2)
        if left_out is not None:
            distances[people, left_out] = np.nan
        own, others = distances.diagonal(), distances[people[:, None] != people]
        ranks = (distances <= own[:, None]).sum(1)
        print(f"{name}: right person first for {(ranks == 1).sum()} of {len(known)}; median rank {np.median(ranks):g};")
        print(f"  mean distance {own.mean():.3f} to them, and {np.nanmean(others):.3f} to the others", flush=True)

    report("as filmed", smiles)
    report("blanked", [_cloned(np.zeros_like(one), one, own) for one, own in zip(smiles, points, strict=True)])
    model = facegan.Reconstructor.from_pretrained()
    for turn in range(rounds):
        strangers: np.ndarray = (people + 1 + turn % (len(paths) - 1)) % len(paths)
        pasted = [
            _cloned(_aligned(smiles[other], points[other], points[person]), smiles[person], points[person])
            for person, other in enumerate(strangers)
        ]
        report("a stranger's face", pasted, strangers)
        report("anonymised", [_anonymised(model, one, seed) for seed, one in enumerate(smiles, turn * len(paths))])


def _anonymised(model: facegan.Reconstructor, photo: np.ndarray, seed: int) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        with write_video(clip := Path(folder, "in.mp4"), Fraction(25)) as add:
            for number in range(CLIP_FRAMES):
                add(photo, number / 25)
        tally = facegan.Anonymizer(model, seed=seed).anonymize(clip, output := Path(folder, "out.mp4"))
        assert tally.replaced == CLIP_FRAMES, f"seed {seed}: {tally}"
        return list(Video(output))[1].image


def _aligned(photo: np.ndarray, points: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """`photo`, turned and scaled so that its landmarks `points` (68, 2) lie near `wanted`."""
    matrix = cv2.estimateAffinePartial2D(points.copy(), wanted.copy(), ransacReprojThreshold=CLIP_HEIGHT)[0]
    return cv2.warpAffine(photo, matrix, photo.shape[1::-1])


def _cloned(source: np.ndarray, photo: np.ndarray, points: np.ndarray) -> np.ndarray:
    """`photo` with the detail of `source` from its brows to its chin, by Poisson blending."""
    brows_up = points[17:27] + 0.1 * (points[27] - points[8])
    hull = cv2.convexHull(np.vstack([points + 0.08 * (points.mean(0) - points), brows_up]).astype(np.int32))
    left, top, width, height = cv2.boundingRect(hull)
    mask = cv2.fillConvexPoly(np.zeros(photo.shape[:2], np.uint8), hull, (255,))
    return cv2.seamlessClone(source, photo, mask, (left + width // 2, top + height // 2), cv2.NORMAL_CLONE)


def clips(dlib: Dlib, inputs: Sequence[Path], outputs: Sequence[Path]) -> None:
    """Frames with a hand at the face are left out."""
    descriptors, movements, landmarker, hands = [], [], MediaPipeLandmarker(), HandFinder()
    for source, result in zip(inputs, outputs, strict=True):
        pairs, face = [], None
        for before, after in zip(Video(source), Video(result), strict=True):
            face = (face and landmarker.near(before.image, face.points)) or next(
                iter(landmarker.find(before.image)), None
            )
            if face and not any(
                np.linalg.norm(joints - face.centre, axis=1).min() < 0.6 * face.side
                for joints in hands.near(before.image, face.centre, face.side)
            ):
                window = Window.round(face.points, 2, SIZE)
                pairs.append([window.cut(before.image), window.cut(after.image)])
        seen, points = zip(*(dlib(own, DESCRIBE_EVERY_FRAMES) for own in zip(*pairs, strict=True)), strict=True)
        descriptors.append(seen)
        movements.append([own - np.median(own, axis=0) for own in map(_measures, points)])

    for source, (real, made) in zip(inputs, descriptors, strict=True):
        signer = real.mean(0)
        others = np.concatenate([own for own, _ in descriptors if np.linalg.norm(own.mean(0) - signer) > SAME_PERSON])
        real_gap, made_gap, other_gap = (
            np.median(np.linalg.norm(own - signer, axis=1)) for own in (real, made, others)
        )
        print(f"{source.name}: to the signer, input {real_gap:.2f}, output {made_gap:.2f}, others {other_gap:.2f}")
    for name, old, new in zip(MEASURES, *np.concatenate(movements, axis=1).transpose(0, 2, 1), strict=True):
        gain, correlation = old @ new / (old @ old), np.corrcoef(old, new)[0, 1]
        print(f"{name}: gain {gain:.2f}, correlation {correlation:.2f}, {len(old)} frames")


def _measures(points: np.ndarray) -> np.ndarray:
    """(T, 68, 2) -> (T, 4), in eye distances."""

    def gap(first: list[int], second: list[int]) -> np.ndarray:
        return np.linalg.norm(points[:, first] - points[:, second], axis=2).mean(1)

    gaps = [
        gap([37, 38, 43, 44], [41, 40, 47, 46]),
        gap([61, 62, 63], [67, 66, 65]),
        gap([48], [54]),
        gap([19, 24], [39, 42]),
    ]
    return np.column_stack(gaps) / gap([36], [45])[:, None]


def _small(image: np.ndarray) -> np.ndarray:
    width = 2 * round(CLIP_HEIGHT * image.shape[1] / image.shape[0] / 2)
    return cv2.resize(image, (width, CLIP_HEIGHT), interpolation=cv2.INTER_AREA)


if __name__ == "__main__":
    peer, paths = Dlib(*sys.argv[1:3]), [Path(name) for name in sys.argv[4:]]
    if sys.argv[3] == "gallery":
        gallery(peer, paths[0], int(sys.argv[5]) if sys.argv[5:] else 1)
    else:
        clips(peer, paths[::2], paths[1::2])
