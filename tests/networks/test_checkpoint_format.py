"""Format 1 fixes what a stored generator computes. If this fails, stored checkpoints need a migration."""

import numpy as np
import pytest
import torch

from facegan.data.crop import Crop
from facegan.data.splits import digest
from facegan.networks.generator import Generator, GeneratorSettings

EXPECTED = {
    "face": ("resnet18", 2284460246191529970, [[104.25, 169.02, -47.33], [151.77, 137.83, -44.88]]),
    "half_sphere": ("mobilenetv3_small_100", 221118031287201089, [[111.23, 107.12, -17.66], [110.6, 212.15, -13.49]]),
}


@pytest.mark.parametrize("template", EXPECTED)
def test_fixed_weights_give_fixed_vertices(face_model, template):
    backbone, layout, vertices = EXPECTED[template]
    generator = Generator(GeneratorSettings(backbone, template, 65, 4, [8, 8, 8, 8], 2, 20.0)).eval()
    for name, parameter in generator.named_parameters():
        values = np.random.RandomState(digest(name) % 2**32).normal(size=parameter.shape)
        scale = parameter[0].numel() ** -0.5 if parameter.dim() > 1 else 0.3
        parameter.data.copy_(torch.tensor(values * scale))
    photo = (np.arange(300 * 300 * 3).reshape(300, 300, 3) // 7 % 256).astype(np.uint8)
    landmarks = face_model.landmark_mean.numpy() @ [[0.9, 0.1], [0, 1.1], [0.4, 0]] + 130
    crop = Crop.around(landmarks, 65)
    inputs = torch.tensor(crop.cut(photo)).permute(2, 0, 1)[None], torch.tensor(crop.from_photo(landmarks))[None]
    result = crop.to_photo(generator(*inputs).vertices[0, [30, 5000]].detach().numpy())

    shapes = sorted((name, tuple(tensor.shape)) for name, tensor in generator.state_dict().items())
    assert digest(str(shapes)) == layout
    np.testing.assert_allclose(result, vertices, atol=0.02)
