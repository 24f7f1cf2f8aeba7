"""What surrounds the person, and what a camera does to the picture."""

from io import BytesIO

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from facegan.facemodel.render.patterns import any_colour

LENS_BLUR_PX = 1.6


def draw_background(random: np.random.Generator, size: int) -> np.ndarray:
    """(size, size, 3) uint8: overlapping shapes of every size, more or less out of focus."""

    def colour() -> tuple[int, ...]:
        return tuple((255 * any_colour(random) ** (1 / 2.2)).astype(int).tolist())

    palette = [colour() for _ in range(random.integers(2, 7))]
    washes = np.array(palette, np.uint8)[random.integers(len(palette), size=(3, 3))]
    image = Image.fromarray(washes).resize((size, size), Image.Resampling.BILINEAR)
    canvas = ImageDraw.Draw(image)
    for x, y, wide, tall, kind, shade in random.random((random.choice([0, 6, 25, 70]), 6)).tolist():
        x, y, wide, tall = x * size, y * size, 1 + size * wide**3 / 2, 1 + size * tall**3 / 2
        fill = tuple(int(channel * (0.6 + 0.5 * shade)) for channel in palette[int(shade * 97) % len(palette)])
        if kind < 0.75:
            shape = canvas.ellipse if kind < 0.35 else canvas.rectangle
            shape((x - wide, y - tall, x + wide, y + tall), fill)
        else:
            canvas.line((x, y, x + size * (shade - 0.5), y + 4 * tall), fill, int(1 + wide / 8))
    return np.array(image.filter(ImageFilter.BoxBlur(size * random.uniform(0.05, 0.2) ** 2)))


def draw_wall(random: np.random.Generator, size: int) -> np.ndarray:
    """(size, size, 3) uint8: one colour, often a pale one, unevenly lit."""
    colour = 255 * any_colour(random) ** (1 / 2.2)
    colour += (random.uniform(170, 255) - colour) * (random.random() < 0.5) * random.uniform(0.7, 1)
    washes = (colour * random.normal(1, 0.05, (3, 3, 1))).clip(0, 255).astype(np.uint8)
    return np.array(Image.fromarray(washes).resize((size, size), Image.Resampling.BICUBIC))


def photograph(random: np.random.Generator, scene: np.ndarray, lens_blur_px: float = LENS_BLUR_PX) -> np.ndarray:
    """(H, W, 3) uint8 -> the same through a lens, a sensor and JPEG. Small pictures get less blur."""
    image = Image.fromarray(scene)
    blur = 0.45 + 1.6 * random.random() ** 4
    image = image.filter(ImageFilter.GaussianBlur(blur * min(len(scene) / 160, lens_blur_px)))
    if random.random() < 0.06:
        image = image.convert("L").convert("RGB")
    grain = random.standard_normal((*scene.shape[:2], 1), np.float32) * (0.5 + 9 * random.random() ** 3)
    compressed = BytesIO()
    noisy = Image.fromarray((np.asarray(image) + grain).clip(0, 255).astype(np.uint8))
    noisy.save(compressed, "JPEG", quality=int(random.integers(45, 96)))
    return np.array(Image.open(compressed))
