"""python -m benchmarks.leaks scenes|events AFLW2000 CLIP [QUARTER]
python -m benchmarks.leaks fleeting AFLW2000 QUARTER SCALE CLIP...
python -m benchmarks.leaks signing SCALE CLIP...

`scenes` pastes moving faces of 20 to 100 pixels, at any roll, round the signer in CLIP, and counts those that any frame
of the result shows as filmed. `events` does the same for faces that show in one frame only, anywhere in the picture,
and for faces that slowly come out from behind something. QUARTER, 1 or 3, picks every fourth photo from that one on;
the search's settings were chosen on the even ones.

The other two mirror each clip, resize it by SCALE and re-encode it. `fleeting` pastes a face of 20 to 40 pixels over
the signer's body or arms in every third frame, and makes every fifth of those grey. `signing` counts the frames in
which anything but the signer's head is obscured, a real bystander's too, and says where.
"""

import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from itertools import cycle, islice, product
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np

from benchmarks.bystanders import Portrait, aflw_portraits, faces_left, paste_face
from benchmarks.tracking import save
from facegan.anonymize import anonymizer
from facegan.io.video import Video
from facegan.landmarks.protocol import FaceBox
from facegan.landmarks.yunet import YuNet

SCENES = 8
FRAMES = 3
EVENT_FRAMES = 40
PLACES = list(product([*range(110, 600, 200), *range(1410, 1900, 200)], range(110, 1000, 215)))  # in 1920×1080
BODY = np.array([[700, 420], [1220, 1040]])  # the corners of where the signer's body and arms are
AT_HEAD = 0.6  # sides of the signer's face box, from its centre
ON_BODY = [
    (0, 1.5),
    (-1.2, 3),
    (1.2, 1.5),
    (0, 3),
    (-1.2, 1.5),
    (1.2, 3),
]  # likewise; apart, so that no cover is shared

Known = list[dict[str, list[float]]]  # for each frame, each face's "kind/number" and its x, y and side
Scene = tuple[list[np.ndarray], Known]


def backdrops(clip: Path, count: int) -> list[np.ndarray]:
    """The clip's first frames, in 1920×1080."""
    images = (cv2.resize(frame.image, (1440, 1080)) for frame in islice(Video(clip), count))
    return [np.pad(image, ((0, 0), (240, 240), (0, 0)), "edge") for image in images]


def scenes(portraits: Iterator[Portrait], clip: Path, random: np.random.Generator) -> Iterator[Scene]:
    frames = backdrops(clip, SCENES * FRAMES)
    for scene in range(SCENES):
        images, known = frames[FRAMES * scene :][:FRAMES], [dict[str, list[float]]() for _ in range(FRAMES)]
        for index, (portrait, place) in enumerate(zip(islice(portraits, len(PLACES)), PLACES, strict=True)):
            side, angle = 20 if index % 2 else random.uniform(24, 100), random.uniform(-np.pi, np.pi)
            size, yaw = "20" if side == 20 else "24 to 100", "under" if abs(portrait.yaw) < 60 else "over"
            speed = random.uniform(-4, 4, 2)
            for number, image in enumerate(images):
                paste_face(image, portrait, centre := place + number * speed, side, angle)
                known[number][f"{size} pixels, yaw {yaw} 60°/{index}"] = [*centre, side]
        yield images, known


def events(portraits: Iterator[Portrait], clip: Path, random: np.random.Generator) -> Iterator[Scene]:
    images = backdrops(clip, EVENT_FRAMES)
    known: Known = [{} for _ in images]

    def paste(name: str, number: int, centre: np.ndarray) -> None:
        paste_face(images[number], next(portraits), centre, side := random.uniform(20, 40), random.uniform(-3.14, 3.14))
        known[number][name] = [*centre, side]

    for index, place in enumerate(map(np.array, PLACES[:15])):
        portrait, side, angle = next(portraits), random.uniform(20, 40), random.uniform(-np.pi, np.pi)
        for number, image in enumerate(images):
            behind, centre = image[:, : place[0]].copy(), place + np.array([(2 * number / len(images) - 1) * side, 0])
            paste_face(image, portrait, centre, side, angle)
            image[:, place[0] - 100 : place[0]] = behind[:, -100:]
            if centre[0] - place[0] > 0.35 * side:
                known[number][f"coming out from behind something/{index}"] = [*centre, side]
    for number in range(1, len(images)):
        paste(f"in one frame, away from the signer/{number}", number, np.array(PLACES[15 + number % 15]))
        paste(f"in one frame, over the signer's body or arms/{number}", number, random.uniform(*BODY))
    yield images, known


def mirrored(clip: Path, scale: float) -> list[np.ndarray]:
    resampling = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    return [cv2.resize(cv2.flip(frame.image, 1), None, None, scale, scale, resampling) for frame in Video(clip)]


def fleeting(
    portraits: Iterator[Portrait], clips: list[Path], scale: float, random: np.random.Generator
) -> Iterator[Scene]:
    for clip in clips:
        images = mirrored(clip, scale)
        signer = max(YuNet().detect(images[0], 0.5), key=lambda box: box.score)
        known: Known = [{} for _ in images]
        for number, place, portrait in zip(range(2, len(images), 3), cycle(ON_BODY), portraits):
            if is_grey := number % 5 == 0:
                portrait = portrait._replace(image=portrait.image.mean(2, keepdims=True).repeat(3, 2).astype(np.uint8))
            centre, side = signer.centre + signer.side * (place + random.uniform(-0.3, 0.3, 2)), random.uniform(20, 40)
            paste_face(images[number], portrait, centre, side, random.uniform(-np.pi, np.pi))
            known[number][f"{'made grey' if is_grey else 'as photographed'}/{clip.stem} {number}"] = [*centre, side]
        yield images, known


def count_leaks(each: Iterator[Scene], folder: Path) -> None:
    model, faces, left = anonymizer.Anonymizer(), Counter[str](), Counter[str]()
    for images, known in each:
        model.anonymize(source := save(folder / "in.mp4", images), folder / "out.mp4")
        faces.update(name.partition("/")[0] for name in set().union(*known))
        if names := sorted(faces_left(source, folder / "out.mp4", known)):
            print("left:", *names, sep="\n  ", flush=True)
        left.update(name.partition("/")[0] for name in names)
    for kind in sorted(faces):
        print(f"{kind}: {left[kind]} of {faces[kind]} left as filmed")


def signing(clips: list[Path], scale: float, folder: Path) -> None:
    model, totals = anonymizer.Anonymizer(), Counter[str]()
    for clip in clips:
        source = save(folder / "in.mp4", mirrored(clip, scale))
        with patch.object(anonymizer, "obscure_heads", wraps=anonymizer.obscure_heads) as obscure:
            model.anonymize(source, folder / "out.mp4")
        frames = [(heads, signers) for _, heads, signers, _ in (call.args for call in obscure.call_args_list)]
        counts, places = Counter(frames=len(frames)), Counter[tuple[float, ...]]()
        signer: FaceBox = next(signers[0] for _, signers in frames if signers)
        for heads, signers in frames:
            signer = signers[0] if signers else signer
            away = [box for box in heads if np.linalg.norm(box.centre - signer.centre) > AT_HEAD * signer.side]
            counts.update({"obscured at the signer's head": len(away) < len(heads), "obscured elsewhere": bool(away)})
            places.update({tuple((box.centre // 40 * 40).tolist()) for box in away})
        print(f"{clip.name}: {dict(+counts)}, at {dict(places)}", flush=True)
        totals += counts
    print(dict(totals))


def chosen_faces(aflw: str, quarter: str = "1") -> tuple[Iterator[Portrait], np.random.Generator]:
    return aflw_portraits(Path(aflw), slice(int(quarter), None, 4)), np.random.default_rng(int(quarter) // 2)


def main(kind: str, *arguments: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        if kind == "signing":
            scale, *clips = arguments
            signing(list(map(Path, clips)), float(scale), Path(scratch))
        elif kind == "fleeting":
            aflw, quarter, scale, *clips = arguments
            portraits, random = chosen_faces(aflw, quarter)
            count_leaks(fleeting(portraits, list(map(Path, clips)), float(scale), random), Path(scratch))
        else:
            portraits, random = chosen_faces(arguments[0], *arguments[2:])
            make = {"scenes": scenes, "events": events}[kind]
            count_leaks(make(portraits, Path(arguments[1]), random), Path(scratch))


if __name__ == "__main__":
    main(*sys.argv[1:])
