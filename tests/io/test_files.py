import csv

import numpy as np
import pytest
from PIL import Image

from facegan.errors import InputError
from facegan.io.images import read_image
from facegan.io.tables import write_csv


def test_sixteen_bits_are_scaled_not_clipped(tmp_path):
    Image.fromarray(np.array([[0, 0x8080, 0xFFFF]], np.uint16)).save(tmp_path / "deep.png")
    assert read_image(tmp_path / "deep.png")[0, :, 0].tolist() == [0, 128, 255]


def test_a_truncated_photo_is_named(tmp_path, samples):
    path = tmp_path / "cut.jpg"
    Image.fromarray(samples[0].image).save(path)
    path.write_bytes(path.read_bytes()[:1500])
    with pytest.raises(InputError, match=r"cut\.jpg"):
        read_image(path)


def test_csv_keeps_text_as_text_and_numbers_as_numbers(tmp_path):
    write_csv(tmp_path / "a.csv", [{"name": '=1+1,"x"', "value": -1.5}, {"name": "é", "other": 2}])
    rows = list(csv.reader((tmp_path / "a.csv").read_text("utf-8").splitlines()))
    assert rows == [["name", "value", "other"], ['\'=1+1,"x"', "-1.5", ""], ["é", "", "2"]]
