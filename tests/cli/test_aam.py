from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from facegan.aam import AAM
from facegan.io.landmark_files import read_landmarks, write_pts

SHAPE = np.array(
    [[88, 84], [128, 80], [168, 88], [105, 101], [149, 104], [127, 127], [90, 150], [160, 152], [124, 175]]
)
SMALL = ("--size", 16, "--size", 32)


@pytest.fixture
def photos(portrait):
    """Shifted copies of the portrait, annotated in both formats."""
    (folder := Path("photos é")).mkdir()
    for shift in range(3):
        Image.fromarray(np.roll(portrait, 5 * shift, 1)).save(folder / f"{shift}.PNG")
    write_pts(folder / "0.pts", SHAPE)
    write_pts(folder / "1.pts", SHAPE + np.array([5, 0]))
    rows = (f"0 0 {x:.5f} {y:.5f} {at} 0 0" for at, (x, y) in enumerate((SHAPE + np.array([10.5, 0.5])) / 256))
    (folder / "2.asf").write_text("\n".join(["# points", "9", *rows, "2.PNG"]))
    return folder


@pytest.mark.parametrize("options", [(), ("--starts", "photos é", "--confidence", "Q4", "--method", "lucas_kanade")])
def test_build_then_fit(cli, photos, options):
    assert "3 photos, 9 points" in cli("aam", "build", photos, "-o", "models/face.aam", *SMALL, "--occlusions")[1]
    assert [level.frame.size for level in AAM.load("models/face.aam").levels] == [16, 32]
    assert cli("aam", "fit", "models/face.aam", photos, "-o", photos, *options)[0] == 0
    np.testing.assert_allclose(read_landmarks(photos / "2.fit.pts", (256, 256)), SHAPE + np.array([10, 0]), atol=0.5)
    assert Image.open(photos / "2.fit.jpg").size == (256, 256)


def test_a_photo_that_fails_is_reported_and_the_rest_are_fitted(cli, photos):
    cli("aam", "build", photos, "-o", "face.aam", *SMALL)
    Image.new("RGB", (256, 256), "grey").save(photos / "0.PNG")
    for options, message in (((), "no face found"), (("--starts", photos), "didn't converge")):
        status, _, errors = cli("aam", "fit", "face.aam", photos / "0.PNG", photos / "1.PNG", "-o", "out", *options)
        assert status == 1 and message in errors
        assert [path.name for path in Path("out").glob("*.pts")] == ["1.fit.pts"]


def test_a_wrong_folder_is_refused_by_the_file_at_fault(cli, photos):
    write_pts(photos / "1.pts", SHAPE[:8])
    assert "1.pts" in cli("aam", "build", photos, "-o", "face.aam")[2]
    (photos / "1.pts").unlink()
    assert "1.PNG" in cli("aam", "build", photos, "-o", "face.aam")[2] and not Path("face.aam").exists()
