"""python -m benchmarks.expression_curves

Describes rendered videos whose weights are known, through `Describer` with its defaults. Units in different regions
come together, as do units of the mouth, while the head turns to ±30°. Then the same people only turn their heads.
"""

import tempfile
from fractions import Fraction
from pathlib import Path

import numpy as np
from scipy.interpolate import PchipInterpolator

import facegan
from facegan.facemodel.head import load_head_model
from facegan.facemodel.render.portrait import Acting, render_portrait
from facegan.io.video import write_video

SEEDS = range(100, 110)  # 1 to 5 were used in development
FRAMES, SIZE, RATE = 150, 256, 30
UNITS = {
    "jaw": (("jawOpen",), 0.7),
    "smile": (("mouthSmileLeft", "mouthSmileRight"), 1.0),
    "brows": (("browInnerUp", "browOuterUpLeft", "browOuterUpRight"), 1.0),
    "blinks": (("eyeBlinkLeft", "eyeBlinkRight"), 1.0),
    "pucker": (("mouthPucker",), 1.0),
}
NAMES = list(load_head_model().expression_names)
MEMBERS = np.array([np.isin(NAMES, names) for names, _ in UNITS.values()])  # (5, 52)


def curves(random: np.random.Generator) -> np.ndarray:
    """(T, 5): each unit is on at about a third of its key frames, whatever the others do."""
    each = []
    for name, (_, peak) in UNITS.items():
        keys = np.arange(0, FRAMES + 12, 4 if name == "blinks" else 12)
        on = random.permutation(len(keys)) < len(keys) * (0.15 if name == "blinks" else 0.3)
        each.append(PchipInterpolator(keys, on * peak * random.uniform(0.6, 1, len(keys)))(np.arange(FRAMES)))
    return np.column_stack(each)


def film(path: Path, seed: int, intensities: np.ndarray) -> Path:
    random = np.random.default_rng([seed, 1])
    with write_video(path, Fraction(RATE)) as add:
        for frame, weights in enumerate(intensities @ MEMBERS):
            turn = 2 * np.pi * frame / len(intensities)
            angles = (30 * np.sin(turn), 8 * np.sin(2 * turn + seed), 5 * np.cos(turn))
            acting = Acting(weights.astype(np.float32), angles, np.zeros(3, np.float32), glasses=False)
            image = render_portrait(load_head_model(), np.random.default_rng(seed), SIZE, acting=acting).image
            add((image + random.normal(0, 2.5, image.shape)).clip(0, 255).astype(np.uint8), frame / RATE)
    return path


def described(describer: facegan.Describer, video: Path) -> np.ndarray:
    """(T, 52) of the person who is seen longest."""
    people = (rows["intensities"] for _, rows in describer.describe(video).people())
    return min(people, key=lambda values: np.isnan(values).sum())


def report(describer: facegan.Describer, videos: list[tuple[np.ndarray, Path, Path]]) -> None:
    correlations, turned, unseen = [], [], []
    for truth, acting, turning in videos:
        found = described(describer, acting)
        units = np.column_stack([found[:, own].mean(1) for own in MEMBERS])
        seen = np.isfinite(units).T
        correlations.append([np.corrcoef(a[ok], b[ok])[0, 1] for a, b, ok in zip(truth.T, units.T, seen, strict=True)])
        turned.append(described(describer, turning))
        unseen.append(1 - seen.mean())
    idle = np.concatenate(turned)
    print(f"{len(videos)} people; {np.mean(unseen):.1%} of values were left out as occluded or lost")
    for name, own, values in zip(UNITS, MEMBERS, np.transpose(correlations), strict=True):
        false = idle[:, own].mean(1)
        print(
            f"{name:7} correlation: mean {values.mean():.3f}, median {np.median(values):.3f}, worst {values.min():.3f};"
            f" from turning: mean {np.nanmean(false):.3f}, 95th percentile {np.nanquantile(false, 0.95):.3f}"
        )
    worst = np.nanmean(idle, axis=0)
    print(f"Of all 52, turning moves {NAMES[worst.argmax()]} most: mean {worst.max():.3f}")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        videos = []
        for seed in SEEDS:
            truth, paths = curves(np.random.default_rng(seed)), [Path(folder, f"{seed}{kind}.mp4") for kind in "ab"]
            videos.append((truth, film(paths[0], seed, truth), film(paths[1], seed, 0 * truth[:60])))
        report(facegan.Describer(), videos)


if __name__ == "__main__":
    main()
