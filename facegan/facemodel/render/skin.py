"""The colours of the head itself. Features are placed on the mean head, so they follow every shape."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from facegan.facemodel.head import Part, load_head_model
from facegan.facemodel.render.patterns import along_palette, any_colour, linear, noise, paint, ramp
from facegan.facemodel.render.person import Person
from facegan.facemodel.render.skin_maps import sample_skin

_IRIS = [(38, 24, 18), (66, 42, 26), (104, 78, 44), (96, 112, 84), (98, 128, 156)]
_PATCHES = ((9, 0.06), (20, 0.11))  # sizes in millimetres, and the most that each changes the log of the albedo
_EYE_X = 31
_BROW_X, _BROW_Y = (10, 19, 29, 39, 49, 57), (-13, -15.4, -17.9, -19.1, -17.2, -11)  # through the landmarks


@dataclass(frozen=True)
class Pixels:
    """P pixels of the head: where each lies on the mean head, and its colour so far."""

    albedo: np.ndarray  # (3, P)
    x: np.ndarray
    y: np.ndarray
    z: np.ndarray
    lid: np.ndarray  # rings from the rim
    lip: np.ndarray
    ear: np.ndarray

    def blob(self, x: float, y: float, width: float, height: float) -> np.ndarray:
        """A soft spot at (±x, y)."""
        return np.exp(-(((abs(self.x) - x) / width) ** 2 + ((self.y - y) / height) ** 2).clip(max=20))


Painter = Callable[[np.random.Generator, Person, Pixels], None]


@cache
def surface_attributes() -> np.ndarray:
    """(N, 7): what `colour_head` needs at each pixel. It holds for any head on the embedded one's mesh."""
    head = load_head_model()
    return np.column_stack([head.mean, head.lid_ring, head.lip_ring, head.ear, head.part]).astype(np.float32)


def colour_head(
    random: np.random.Generator, person: Person, attributes: np.ndarray, skins: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """`surface_attributes` at P pixels, (7, P) -> albedo (3, P) and gloss (P,).

    With `skins`, maps from portraits, the brows, lids and lips are theirs instead of painted ones.
    """
    x, y, z, lid, lip, _, part = attributes
    part = part.round()
    skin, clothed = part == Part.SKIN, y > random.uniform(150, 215) - 0.35 * z
    albedo = np.repeat(person.skin[:, None], len(x), axis=1)
    features: list[tuple[Painter, np.ndarray]] = [
        (_brows, skin & (abs(y + 17) < 15) & (z < 12)),
        (_lids, skin & (lid < 10)),
        (_lips, skin & (lip < 7)),
    ]
    layers: list[tuple[Painter, np.ndarray]] = [
        (partial(_complexion, nostrils=0.9 if skins is None else 0.3), skin & ~clothed),
        (_beard, skin & (y > 15) & (y < 150) & (z < 62)),
        *(features if skins is None else [(partial(_from_portraits, skins), skin & (z < 60) & (y < 125))]),
        (_eyeballs if skins is None else _shaded_eyeballs, part == Part.EYE),
        (_teeth, part == Part.TEETH),
        (_tongue, part == Part.TONGUE),
        (_clothes, clothed),
    ]
    for painter, region in layers:
        where = np.flatnonzero(region)
        pixels = Pixels(albedo.take(where, axis=1), *attributes[:6].take(where, axis=1))
        painter(random, person, pixels)
        albedo[:, where] = pixels.albedo
    # Dark hair on the face is matte; eyes and lips are wet.
    gloss = random.uniform(0.02, 0.2) * (albedo[0] / person.skin[0]).clip(0, 1) * ~clothed
    return albedo, gloss * np.where(skin & (lip > 4), np.float32(1), np.float32(1.8))


def _complexion(random: np.random.Generator, person: Person, at: Pixels, nostrils: float) -> None:
    u, v = at.x + np.copysign(at.z + 30, at.x) * ramp(abs(at.x), 20, 70), at.y
    flush = at.blob(42, 40, 22, 20) + 0.8 * at.blob(0, 36, 14, 14) + at.ear + 0.25 * noise(random, u / 18, v / 18)
    paint(at.albedo, person.skin * np.array([1, 0.62, 0.62], np.float32), flush * random.uniform(0, 0.6))
    shade = 1 + random.uniform(0.01, 0.06) * noise(random, u / 22, v / 22)
    shade += random.uniform(0.01, 0.06) * noise(random, u / 3, v / 3)
    shade -= random.uniform(0, 0.35) * at.blob(27, 10, 15, 6)
    shade -= nostrils * ramp(at.blob(9, 46.5, 5.5, 2.4), 0.2, 0.7) * (at.z < -15)
    shade -= random.uniform(0, 0.4) * ramp(noise(random, u / 2, v / 2), 2.2, 3)  # freckles and moles
    lines = float(np.clip((person.age - 0.6) * random.uniform(0.3, 1.3), 0, 0.45))
    shade -= lines * ramp(noise(random, u / 45, v / 2.5), 0.4, 1.6) * (at.blob(0, -40, 50, 16) + at.blob(52, 6, 9, 12))
    fold = abs(at.x) - 20 - 17 * ramp(v, 32, 85)  # from the nose's wing past the mouth's corner
    shade -= lines * ramp(abs(fold), 3, 0) * ramp(abs(v - 60), 28, 14)
    at.albedo[:] *= shade.clip(0.05, 2)


def _from_portraits(skins: np.ndarray, random: np.random.Generator, person: Person, at: Pixels) -> None:
    side = abs(at.x)
    strength = random.uniform(0.55, 1.3) + random.uniform(-0.35, 0.7) * at.blob(35, -17, 30, 8)  # fair or dark brows
    strength = (strength + 0.25 * noise(random, side / 25, at.y / 25)).clip(0.1)
    # Real skin has symmetric patches of its own, such as dark sockets and a red nose, that are no sign of shape.
    patches = sum(random.uniform(0, most) * noise(random, side / size, at.y / size) for size, most in _PATCHES)
    redness = random.uniform(0, 0.07) * noise(random, side / 16, at.y / 16) * np.array([[1], [-1], [-0.7]], np.float32)
    patches += random.uniform(0, 0.09) * noise(random, at.x / 0.9, at.y / 0.9)  # pores
    patches += random.uniform(-0.45, 0.1) * at.blob(28, -5, 17, 7) + random.uniform(-0.3, 0.25) * at.blob(0, 71, 20, 8)
    at.albedo[:] *= np.exp((sample_skin(random, skins, at.x, at.y) * strength + patches + redness) * ramp(at.z, 60, 35))
    made_up = person.feminine and random.random() < 0.4
    lashes = ramp(at.lid, 2 + made_up, 0.5) * (0.15 + 0.4 * made_up + 0.6 * ramp(at.y, 4.5, 1.5))
    paint(at.albedo, linear(26, 20, 18), (lashes * random.uniform(0.5, 1)).clip(0, 1))
    if made_up:
        lipstick = linear(random.uniform(120, 215), *random.uniform(35, 105) + random.uniform(0, 20, 2))
        paint(at.albedo, lipstick, ramp(at.lip, 5.3, 4) * random.random() ** 2)
    paint(at.albedo, linear(105, 42, 44), ramp(at.lip, -0.5, -2))
    if random.random() < 0.8:
        _creases(random, person, at)


def _creases(random: np.random.Generator, person: Person, at: Pixels) -> None:
    """The lines that an expression draws, which tell it from a face that is only shaped that way."""
    weights = dict(zip(load_head_model().expression_names, person.expression.tolist(), strict=True))
    side = abs(at.x)

    def strength(name: str) -> np.ndarray:
        return np.where(at.x > 0, np.float32(weights[f"{name}Left"]), np.float32(weights[f"{name}Right"]))

    smile = strength("mouthSmile")
    # From the nose's wing round the mouth's corner: sharp on the cheek's side, and fading toward the lips.
    fold = side - np.interp(at.y, [36, 46, 58, 72, 92], [17, 23, 29.5, 32, 29]).astype(np.float32) + random.normal(0, 1)
    fold = ramp(fold, random.uniform(1.2, 3), 0) * ramp(fold, -random.uniform(3, 7), 0) * ramp(abs(at.y - 58), 32, 14)
    depth = (smile + 0.6 * strength("noseSneer") + random.uniform(0, 0.15)) * fold * random.uniform(0.3, 0.75)
    depth += smile * at.blob(25, 72, 3.5, 3) * random.uniform(0.2, 0.7)
    under_eye = at.y - 11.5 + 0.012 * (side - 33) ** 2
    depth += (strength("cheekSquint") + smile / 2) * ramp(abs(under_eye), 2, 0) * at.blob(33, 10, 16, 12) * 0.3
    depth += strength("browDown") * at.blob(random.uniform(3.5, 7), -17, 1.5, 9) * random.uniform(0.2, 0.7)
    lines = ramp(noise(random, at.x / 45, at.y / 2.5), 0.2, 1.4) * at.blob(0, -42, 50, 14)
    depth += weights["browInnerUp"] * lines * random.uniform(0.1, 0.5)
    at.albedo[:] *= np.exp(-depth * np.array([[0.85], [1.1], [1.15]], np.float32))


def _beard(random: np.random.Generator, person: Person, at: Pixels) -> None:
    if person.feminine or person.age < 0.58 or random.random() < 0.3:
        return
    side, ragged = abs(at.x), at.y + 2 * noise(random, at.x / 3, at.y / 3)
    moustache = ramp(ragged, 50, 57) * ramp(at.y, 78, 70) * ramp(side, 33, 25)
    goatee = ramp(ragged, 82, 92) * ramp(side, 32, 22) + ramp(abs(side - 30), 6, 2) * ramp(abs(at.y - 80), 20, 12)
    cheek_line = random.uniform(62, 80) - 45 * ramp(side, 35, 78)
    full = ramp(ragged - cheek_line, -7, 7) * ramp(at.z, 60, 50)
    area = (moustache, moustache + goatee, moustache + full)[random.choice(3, p=[0.12, 0.2, 0.68])].clip(0, 1)
    density = random.uniform(0.15, 0.5) if random.random() < 0.5 else random.uniform(0.7, 1.1)
    strands = 1 + 0.25 * noise(random, (at.x + at.z) / 1.3, at.y / 3)
    paint(at.albedo, person.hair, (area * density * strands * ramp(at.y, 146, 122)).clip(0, 1) * (1 - at.ear))


def _brows(random: np.random.Generator, person: Person, at: Pixels) -> None:
    side = abs(at.x)
    centre = np.interp(side, _BROW_X, _BROW_Y + random.normal(0.8, 0.7, 6)).astype(np.float32)
    half_height = random.uniform(1.6, 3.6) * (1 if person.feminine else 1.45) * (1 - 0.55 * ramp(side, 35, 60))
    start = random.uniform(6, 15)
    cover = ramp(abs(at.y - centre) / half_height, 1.5, 0.5) * ramp(side, start, start + 8) * ramp(side, 61, 52)
    cover *= random.uniform(0.5, 1) * (1 + 0.2 * noise(random, (side + at.y) / 1.5, at.y / 3))
    paint(at.albedo, np.minimum(person.hair, person.skin) * 0.6, cover.clip(0, 1))


def _lids(random: np.random.Generator, person: Person, at: Pixels) -> None:
    made_up = person.feminine and random.random() < 0.5
    upper = ramp(at.y, 4.5, 1.5)
    shadow = any_colour(random) * 0.4 if made_up else person.skin * np.array([0.62, 0.5, 0.5], np.float32)
    paint(at.albedo, shadow, ramp(at.lid, 10, 2) * (0.4 + 0.6 * upper) * random.uniform(0.2, 0.85))
    paint(at.albedo, person.skin * np.array([0.8, 0.4, 0.4], np.float32), ramp(at.lid, 0, -1))
    lashes = ramp(at.lid, random.uniform(2, 3) + made_up, 0.8) * (0.3 + 0.35 * made_up + 0.7 * upper)
    paint(at.albedo, linear(22, 17, 16), (lashes * random.uniform(0.75, 1)).clip(0, 1))


def _lips(random: np.random.Generator, person: Person, at: Pixels) -> None:
    colour = person.skin * (np.array([0.8, 0.42, 0.48]) ** random.uniform(0.5, 1.4)).astype(np.float32)
    if person.feminine and random.random() < 0.35:
        colour = linear(random.uniform(120, 215), *random.uniform(35, 105) + random.uniform(0, 20, 2))
    edge = random.uniform(4.3, 5.2)
    paint(at.albedo, colour, ramp(at.lip, edge + 0.9, edge - 0.7))
    at.albedo[:] *= (1 + 0.06 * noise(random, at.x / 1.2, at.y / 6)) * (1 - 0.5 * ramp(at.lip, 1.3, 0))
    paint(at.albedo, linear(105, 42, 44), ramp(at.lip, -0.5, -2))


def _eyeballs(random: np.random.Generator, person: Person, at: Pixels) -> None:
    radius, iris = np.hypot(abs(at.x) - _EYE_X, at.y - 0.8), random.uniform(5.4, 6.4)
    at.albedo[:] = linear(222, 208, 200)[:, None] * random.uniform(0.55, 1)
    paint(at.albedo, linear(190, 125, 120), ramp(radius, 8, 14))
    paint(at.albedo, along_palette(_IRIS, random.beta(0.8, 1.4)), ramp(radius, iris + 0.6, iris - 0.4))
    paint(at.albedo, linear(8, 8, 8), ramp(radius, random.uniform(2.2, 3.4), 1.6))


def _shaded_eyeballs(random: np.random.Generator, person: Person, at: Pixels) -> None:
    """With the lashes' shadow, a dark rim to the iris and a reflection, to match skin from a portrait."""
    _eyeballs(random, person, at)
    across, down = at.x - np.copysign(_EYE_X, at.x), at.y - 0.8
    rim = np.exp(-((np.hypot(across, down) - 5.6) ** 2).clip(max=20))
    at.albedo[:] *= (1 - 0.5 * rim) * (1 - random.uniform(0.4, 0.85) * ramp(down, 0.5, -3.5))
    at.albedo[:] *= min(1, random.uniform(0.9, 1.3) * person.skin[0] ** 0.45)
    x, y = random.normal([0, -1.2], 1)
    paint(at.albedo, linear(255, 255, 255), ramp(np.hypot(across - x, down - y), 1.2, 0.4) * random.random())


def _teeth(random: np.random.Generator, person: Person, at: Pixels) -> None:
    gaps = ramp(np.cos(at.x * (2 * np.pi / random.uniform(7, 8.5))), 0.8, 1)
    at.albedo[:] = linear(240, 230, random.uniform(190, 225))[:, None] * (1 - 0.35 * gaps)


def _tongue(random: np.random.Generator, person: Person, at: Pixels) -> None:
    at.albedo[:] = linear(185, 100, 105)[:, None] * random.uniform(0.6, 1)


def _clothes(random: np.random.Generator, person: Person, at: Pixels) -> None:
    at.albedo[:] = any_colour(random)[:, None]
    width, height = random.uniform(5, 90, 2).tolist()
    paint(at.albedo, any_colour(random), ramp(noise(random, at.x / width, at.y / height), 0.4, 0.7))
