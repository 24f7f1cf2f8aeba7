"""Random expressions and head poses, with about the spread of candid photos."""

from collections.abc import Sequence

import numpy as np

# Actions that occur together, at their peak weights. A trailing * stands for both Left and Right.
_MOUTH: list[tuple[float, dict[str, float]]] = [
    (3.0, {}),
    (1.5, {"mouthSmile*": 0.9, "cheekSquint*": 0.5, "mouthDimple*": 0.2}),
    (3.0, {"mouthSmile*": 1.2, "mouthUpperUp*": 0.9, "mouthLowerDown*": 0.8, "jawOpen": 0.2, "cheekSquint*": 0.6}),
    (2.0, {"jawOpen": 0.35, "mouthLowerDown*": 0.3, "mouthUpperUp*": 0.3}),
    (1.0, {"jawOpen": 1.0, "mouthStretch*": 0.3, "mouthUpperUp*": 0.4}),
    (0.6, {"mouthPucker": 0.9}),
    (0.6, {"mouthFunnel": 0.9, "jawOpen": 0.2}),
    (0.5, {"mouthFrown*": 0.9, "mouthShrugLower": 0.5}),
    (0.5, {"mouthPress*": 0.8, "mouthRollLower": 0.5, "mouthRollUpper": 0.5}),
    (0.4, {"noseSneer*": 0.9, "mouthUpperUp*": 0.7, "mouthShrugUpper": 0.4}),
    (0.4, {"mouthStretch*": 0.9, "mouthLowerDown*": 0.6}),
    (0.3, {"cheekPuff": 1.0, "mouthPucker": 0.3}),
    (0.2, {"tongueOut": 1.0, "jawOpen": 0.5}),
    (0.2, {"jawOpen": 0.4, "mouthClose": 0.35, "jawForward": 0.6}),
    (0.2, {"mouthLeft": 0.9, "jawLeft": 0.6}),
    (0.2, {"mouthRight": 0.9, "jawRight": 0.6}),
]
_BROWS: list[tuple[float, dict[str, float]]] = [
    (4, {}),
    (2, {"browInnerUp": 1, "browOuterUp*": 1}),
    (1, {"browInnerUp": 1, "browDown*": 0.3}),
    (1.5, {"browDown*": 1}),
]
_LIDS: list[tuple[float, dict[str, float]]] = [
    (5, {}),
    (1.5, {"eyeSquint*": 1}),
    (1.2, {"eyeWide*": 1}),
    (1.2, {"eyeBlink*": 0.6}),
    (1.2, {"eyeBlink*": 3}),  # past 1, so that most blinks close fully
    (0.2, {"eyeBlinkLeft": 3}),
    (0.2, {"eyeBlinkRight": 3}),
]
_GAZE: list[tuple[float, dict[str, float]]] = [
    (3, {}),
    (1, {"eyeLookInLeft": 1, "eyeLookOutRight": 1}),
    (1, {"eyeLookOutLeft": 1, "eyeLookInRight": 1}),
    (0.7, {"eyeLookDown*": 1}),
    (0.4, {"eyeLookUp*": 1}),
]

# Actions that carry grammar in sign languages or are easy to miss, with their odds.
_PRACTISED = {"mouthPucker": 6, "mouthFunnel": 2, "mouthSmile": 2, "cheekPuff": 1, "mouthFrown": 1, "mouthPress": 1}


def draw_expression(random: np.random.Generator, names: Sequence[str]) -> np.ndarray:
    """(52,) weights from 0 to 1, in the order of `names`."""
    weights = np.zeros(len(names))
    for choices in (_MOUTH, _BROWS, _LIDS, _GAZE):
        odds = np.array([odds for odds, _ in choices])
        actions = choices[random.choice(len(choices), p=odds / odds.sum())][1]
        strength = random.uniform(0.25, 1)
        for action, peak in actions.items():
            weight = strength * peak * random.uniform(0.7, 1.1)
            for name in sorted({action.replace("*", "Left"), action.replace("*", "Right")}):
                weights[names.index(name)] += weight * random.uniform(0.9, 1.1)
    for stray in random.choice(len(names), 2):
        if names[stray] not in ("tongueOut", "mouthClose"):  # alone, these pass through the lips
            weights[stray] += random.uniform(0, 0.3)
    return weights.clip(0, 1)


def draw_practised_expression(random: np.random.Generator, names: Sequence[str]) -> np.ndarray:
    """The same with one more action of the mouth, which candid photos show too seldom to be learnt from."""
    weights, odds = draw_expression(random, names), np.array(list(_PRACTISED.values()))
    if random.random() < 0.7:
        weights[[name.startswith(("mouth", "cheek")) for name in names]] = 0
    action = str(random.choice(list(_PRACTISED), p=odds / odds.sum()))
    weights[[name.startswith(action) for name in names]] = random.uniform(0.25, 1)
    return weights


def draw_angles(random: np.random.Generator, turned_share: float) -> tuple[float, float, float]:
    """Yaw, pitch and roll in degrees. Yaw is even out to ±90° in `turned_share`, and near frontal otherwise."""
    yaw = random.uniform(-90, 90) if random.random() < turned_share else random.normal(0, 20)
    pitch, roll = random.normal(0, [14, 11]).clip(-45, 45)
    return float(np.clip(yaw, -90, 90)), pitch, roll
