"""One identity for many views: a frame's expression given that identity, and holding it through a video."""

import numpy as np
import pytest
import torch

from facegan import Reconstructor
from facegan.geometry.pose import Pose, rotation_from_angles
from facegan.inference.identity import with_identity
from facegan.inference.steady_identity import LOOK_AHEAD_FRAMES, with_steady_identities
from facegan.inference.video import VideoFrame
from facegan.landmarks.protocol import Detection
from facegan.networks.generator import Generator
from facegan.video.records import TRACKED, TrackedFace

PHOTO = np.zeros((400, 400, 3), np.uint8)


@pytest.fixture(scope="module")
def fitter():
    """An untrained generator, which only fits the face model to its landmarks."""
    return Reconstructor(Generator(), "cpu").estimator


def person(fitter, seed):
    return np.random.default_rng(seed).normal(size=len(fitter.layout.identity_modes)).astype(np.float32)


def shape_of(fitter, identity, **expression):
    weights = [expression.get(name, 0) for name in fitter.layout.expression_names]
    return fitter.generator.face_model(torch.tensor([*identity, *weights], dtype=torch.float32)).numpy()


def seen(fitter, shape, yaw):
    landmarks = Pose(rotation_from_angles(yaw, 8, 35), 1.3, np.array([200, 170, 0])).apply(shape[:68])[:, :2]
    return fitter([(PHOTO, Detection(landmarks))])[0], landmarks


def as_video(faces):
    return [VideoFrame(at, at / 25, PHOTO, [face], {0: TrackedFace(TRACKED)}) for at, face in enumerate(faces)]


def test_the_true_identity_brings_the_expression_and_the_pose_nearer_the_truth(fitter):
    errors = []
    for seed in range(6):
        identity = person(fitter, seed)
        alone, landmarks = seen(fitter, shape_of(fitter, identity, mouthPucker=0.8), 25)
        known = with_identity(alone, identity, shape_of(fitter, identity))
        assert np.linalg.norm(known.landmarks[:, :2] - landmarks, axis=1).mean() < 0.6
        errors.append([[abs(f.expression["mouthPucker"] - 0.8), abs(f.pose.pitch - 8)] for f in (alone, known)])
    before, after = np.mean(errors, 0)
    assert (after < 0.7 * before).all()


def test_a_video_keeps_one_identity_while_the_expression_changes(fitter):
    identity, smiles = person(fitter, 0), np.tile([0, 0.9], 20)
    shapes = [shape_of(fitter, identity, mouthSmileLeft=smile, mouthSmileRight=smile) for smile in smiles]
    alone = [seen(fitter, shape, 20 * np.sin(at))[0] for at, shape in enumerate(shapes)]
    steady = [frame.faces[0] for frame in with_steady_identities(as_video(alone))]
    assert [face.alone for face in steady] == alone

    def spread(faces):
        return np.linalg.norm(np.std([face.neutral for face in faces], 0), axis=1).mean()

    def swing(faces):
        return np.diff(np.reshape([face.expression["mouthSmileLeft"] for face in faces], (-1, 2))).mean()

    assert spread(steady) < 0.2 * spread(alone)
    assert swing(alone) < swing(steady) < 1


def test_it_reads_only_a_few_frames_ahead(fitter):
    frames = iter(as_video([seen(fitter, shape_of(fitter, person(fitter, 0)), 0)[0]] * 40))
    next(with_steady_identities(frames))
    assert next(frames).number == LOOK_AHEAD_FRAMES + 1
