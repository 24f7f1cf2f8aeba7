"""Things in front of the face: glasses, hands, microphones and cards."""

import numpy as np

from facegan.facemodel.landmarks import JAW, LEFT_EYE, RIGHT_EYE
from facegan.facemodel.render.patterns import any_colour, linear
from facegan.facemodel.render.person import Person
from facegan.facemodel.render.pieces import Piece, grid_triangles, tubes
from facegan.geometry.pose import rotation_from_angles


def draw_occluders(random: np.random.Generator, person: Person, rotation: np.ndarray, loose: bool) -> list[Piece]:
    """`rotation` (3, 3) is the head's pose: `loose` objects are put between it and the camera."""
    pieces = _glasses(random, person) if random.random() < 0.2 else []
    if loose and random.random() < 0.25:
        seen = person.face[:68] @ rotation.T
        target = [*seen[random.integers(68), :2] + random.normal([0, 15], 14), seen[:, 2].min() - 35]
        turn = rotation_from_angles(random.normal(0, 25), random.normal(0, 12), random.normal(0, 50))
        for piece in (_hand, _hand, _microphone, _card)[random.integers(4)](random, person):
            piece.vertices[:] = (piece.vertices @ turn.T + target) @ rotation
            pieces.append(piece)
    return pieces


def _glasses(random: np.random.Generator, person: Person) -> list[Piece]:
    eyes = np.stack([person.face[RIGHT_EYE].mean(0), person.face[LEFT_EYE].mean(0)])
    side = np.array([-1, 1])[:, None]
    angle, squareness = np.linspace(0, 2 * np.pi, 21), random.uniform(0.5, 1)
    x, y = (np.sign(wave) * abs(wave) ** squareness for wave in (np.cos(angle), np.sin(angle)))
    width, height = random.uniform(23, 28), random.uniform(13, 22)
    centres = eyes + np.column_stack([3 * side, [height / 5] * 2, [-random.uniform(15, 20)] * 2])
    rims = centres[:, None] + np.stack(np.broadcast_arrays(side * width * x, height * y, 4 * x), axis=-1)
    ears = person.face[[JAW[0], JAW[-1]]] + side * [6, 0, 0] + [0, -12, 20]
    hinges = rims[:, 19]
    arms = np.stack([hinges, np.column_stack([ears[:, 0], hinges[:, 1], hinges[:, 2] + 25]), ears], axis=1)
    bridge = np.stack([rims[0, 11], rims[:, 11].mean(0) - [0, 2, 3], rims[1, 11]])
    colour = any_colour(random) * random.random() ** 2
    radius = random.uniform(0.7, 2.6)
    pieces = [Piece(*tubes(paths, radius, 4), colour, 0.3) for paths in (rims, np.concatenate([arms, [bridge]]))]
    if random.random() < 0.3:
        lenses = np.stack([rims, np.broadcast_to(centres[:, None] - [0, 0, 3], rims.shape)], axis=1)
        pieces.append(Piece(lenses.reshape(-1, 3), grid_triangles(2, 2, 21), linear(*random.uniform(15, 45, 3)), 0.4))
    return pieces


def _hand(random: np.random.Generator, person: Person) -> list[Piece]:
    """Fingers up, with the origin near their middle."""
    lean = np.append(np.linspace(-1, 1, 4) * random.uniform(0, 0.35), -random.uniform(0.4, 1))[:, None]
    knuckles = np.array([[-27, 46, 0], [-9, 41, 0], [9, 43, 0], [26, 50, 0], [-32, 100, 0]])
    bones = np.array([76, 84, 78, 62, 66])[:, None] * [0.4, 0.3, 0.2, 0.07, 0.03]
    curl = np.where(random.random((5, 1)) < 0.25, 1, random.uniform(0, 0.25)) * np.array([0.5, 1.4, 2.2, 2.2, 2.2])
    steps = np.stack([np.sin(lean) * np.cos(curl), -np.cos(lean) * np.cos(curl), -np.sin(curl)], axis=-1)
    wrist = np.broadcast_to([0, 140, 4], (5, 3)) + knuckles * [0.4, 0, 0]
    joints = knuckles[:, None] + np.cumsum(steps * bones[..., None], axis=1)
    fingers = np.concatenate([wrist[:, None], knuckles[:, None], joints], axis=1)
    forearm = np.array([[[0, 105, 8], [0, 140, 8], [0, 320, 8.0]]])
    mirror, colour = [random.choice([-1, 1]), 1, 1], person.skin * random.uniform(0.8, 1.15)
    return [
        Piece(*tubes(fingers * mirror, np.array([15, 12, 9.3, 8.3, 7.3, 5.3, 0.5])), colour),
        Piece(*tubes(forearm, np.array([15, 27, 38])), colour),
    ]


def _microphone(random: np.random.Generator, person: Person) -> list[Piece]:
    path = np.outer([-20, -15, -5, 8, 19, 24, 220], [0, 1.0, 0])[None]
    radii = np.array([1, 13, 20, 20, 13, 10, 8]) * random.uniform(0.5, 1.2)
    return [Piece(*tubes(path, radii, 10), any_colour(random) * random.random(), 0.2, 0.2)]


def _card(random: np.random.Generator, person: Person) -> list[Piece]:
    corners = np.array([[-1, 0, 0], [1, 0, 0], [-1, 2, 0], [1, 2, 0]]) * random.uniform(12, 60, 3)
    return [Piece(corners, grid_triangles(1, 2, 2), any_colour(random), 0.05, random.uniform(0, 0.4))]
