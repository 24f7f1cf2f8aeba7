import runpy
import sys

import numpy as np
import pytest

from facegan.data.catalogue import DataSettings
from facegan.errors import InputError
from facegan.facemodel.head import load_head_model
from facegan.facemodel.ict.reader import NEUTRAL_FILE, find_folder, read_facekit


def test_a_folder_that_is_not_the_kit_is_named(tmp_path):
    with pytest.raises(InputError, match="FaceXModel"):
        find_folder(tmp_path)
    (tmp_path / NEUTRAL_FILE).write_text("v 0 0 0\n")
    with pytest.raises(InputError, match="has 1 vertices"):
        read_facekit(find_folder(tmp_path), load_head_model().expression_names)


@pytest.mark.real_data
def test_the_kit_is_registered_to_the_template_and_rendered(real_data, tmp_path, monkeypatch, face_model):
    monkeypatch.setattr(sys, "argv", ["expand.py", str(tmp_path / "FaceXModel")])
    runpy.run_path(str(real_data / "ict-facekit" / "expand.py"), run_name="__main__")
    data = DataSettings("ict", str(tmp_path), render_size=96, renders=3)
    model, sample = data.face_model(), data.open("train")[2]
    assert 0.5 < (model.landmark_mean - face_model.landmark_mean).norm(dim=1).mean() < 8
    blink = model.landmark_basis[-52 + load_head_model().expression_names.index("eyeBlinkLeft")]
    assert blink[43, 1] > 4 > 1 > abs(blink[38, 1])
    np.testing.assert_array_equal(data.open("train")[2].image, sample.image)
