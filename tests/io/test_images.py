import struct
import subprocess
import sys
import zlib

import cv2
import numpy as np
import pillow_heif
import pytest
import torch
from PIL import ExifTags, Image, ImageCms

from facegan.errors import InputError
from facegan.io.folders import files_in
from facegan.io.images import PHOTO_SUFFIXES, as_rgb, photo_size, read_image

# What a camera stores, for each orientation that the EXIF standard numbers.
STORED = {
    1: lambda image: image,
    2: np.fliplr,
    3: lambda image: np.rot90(image, 2),
    4: np.flipud,
    5: lambda image: image.swapaxes(0, 1),
    6: np.rot90,
    7: lambda image: np.rot90(image, 2).swapaxes(0, 1),
    8: lambda image: np.rot90(image, -1),
}


@pytest.fixture(scope="module")
def face(portrait):
    return np.ascontiguousarray(portrait[70:166, 90:154])


def difference(image, expected):
    assert (image.shape, image.dtype) == ((*expected.shape[:2], 3), np.uint8)
    return np.abs(image - np.atleast_3d(expected).astype(float)).mean()


def save_heic(path, image, mode="RGB", **more):
    pillow_heif.from_bytes(mode, image.shape[1::-1], image.tobytes()).save(path, quality=90, **more)


def exif_of(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return exif.tobytes()


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif", ".heic", ".avif"])
def test_all_eight_orientations(tmp_path, face, suffix):
    for orientation, turn in STORED.items():
        path, stored = tmp_path / f"{orientation}{suffix}", np.ascontiguousarray(turn(face))
        if suffix == ".heic":
            save_heic(path, stored, exif=exif_of(orientation), enc_params={"preset": "ultrafast"})
        else:
            Image.fromarray(stored).save(
                path, exif=exif_of(orientation), speed=10, **{"quality": 95} if suffix != ".tif" else {}
            )
        assert photo_size(path) == face.shape[:2], orientation
        assert difference(read_image(path), face) < 4, orientation
        with Image.open(path) as opened:
            assert difference(as_rgb(opened), face) < 4, orientation


def test_another_tag_written_wrongly_does_not_stop_the_turn(tmp_path, face):
    tags = struct.pack("<HHII", 0x112, 3, 1, 6) + struct.pack("<HHI4s", 0x11A, 2, 3, b"72")  # a resolution as text
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + tags + bytes(4)
    Image.fromarray(np.rot90(face)).save(tmp_path / "a.png", exif=exif)
    assert difference(read_image(tmp_path / "a.png"), face) == 0


@pytest.mark.parametrize(
    ("name", "mode", "tolerance"),
    [
        ("a.JPG", "RGB", 5),
        ("Zoë à l'été (1).jpeg", "L", 4),
        ("a.jpg", "CMYK", 4),
        ("a.tif", "CMYK", 0),
        ("a.TIFF", "RGBA", 0),
        ("a.tif", "F", 0.5),
        ("a.png", "L", 0),
        ("a.png", "LA", 0),
        ("a.png", "RGBA", 0),
        ("a.png", "P", 3),
        ("a.gif", "P", 3),
        ("a.webp", "RGBA", 5),
        ("a.bmp", "RGB", 0),
    ],
)
def test_every_mode_is_found_in_a_folder_and_read(tmp_path, face, name, mode, tolerance):
    clean = Image.fromarray(face)
    (clean.quantize() if mode == "P" else clean.convert(mode)).save(tmp_path / name)
    [path] = files_in(tmp_path, PHOTO_SUFFIXES)
    assert difference(read_image(path), np.asarray(clean.convert("L")) if mode[0] in "LF" else face) <= tolerance


@pytest.mark.parametrize("name", ["rgb.png", "rgb.tif", "rgb.ppm", "grey.png", "grey.tif", "grey.pgm"])
def test_sixteen_bits_are_scaled_not_clipped(tmp_path, face, name):
    expected = face if name.startswith("rgb") else face[..., 1:2]
    cv2.imwrite(str(tmp_path / name), expected[..., ::-1].astype(np.uint16) * 257)
    assert difference(read_image(tmp_path / name), expected) == 0


@pytest.mark.parametrize(("name", "bits"), [("IMG_1.HEIC", 8), ("sent as.jpg", 8), ("ten bits.hif", 10)])
def test_heic(tmp_path, face, name, bits):
    save_heic(tmp_path / name, *((face, "RGB") if bits == 8 else (face.astype(np.uint16) * 257, "RGB;16")))
    [path] = files_in(tmp_path, PHOTO_SUFFIXES)
    assert difference(read_image(path), face) < 3


def test_only_heic_loads_its_decoder_and_no_photo_loads_the_video_decoder(tmp_path, face):
    Image.fromarray(face).save(tmp_path / "a.jpg")
    save_heic(tmp_path / "b.jpg", face)
    program = (
        "import sys, facegan.io.suffixes, facegan.io.landmark_files; from facegan.io.images import as_rgb\n"
        "for path in sys.argv[1:]: print(as_rgb(path).shape, *{'av', 'pillow_heif', 'scipy'} & set(sys.modules))"
    )
    said = subprocess.check_output([sys.executable, "-c", program, tmp_path / "a.jpg", tmp_path / "b.jpg"], text=True)
    assert said.splitlines() == ["(96, 64, 3)", "(96, 64, 3) pillow_heif"]


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P", "I;16"])
def test_what_is_transparent_is_white(tmp_path, mode):
    image = Image.new(mode, (2, 1))
    image.putpalette([0] * 6) if mode == "P" else None
    image.putpixel((1, 0), {"RGBA": (0, 0, 0, 255), "LA": (0, 255), "P": 1, "I;16": 0x1000}[mode])
    image.save(tmp_path / "a.png", **{} if "A" in mode else {"transparency": 0})
    assert read_image(tmp_path / "a.png")[0, :, 0].tolist() == [255, 16 if mode == "I;16" else 0]


def test_a_colour_profile_is_applied_and_a_damaged_one_ignored(tmp_path, face):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"????").replace(b"bXYZ", b"rXYZ").replace(b"????", b"bXYZ")  # red is blue
    Image.fromarray(face[..., ::-1]).save(tmp_path / "a.png", icc_profile=swapped)
    Image.fromarray(face).save(tmp_path / "b.png", icc_profile=swapped[:200])
    assert difference(read_image(tmp_path / "a.png"), face) < 0.5
    assert difference(read_image(tmp_path / "b.png"), face) == 0


ARRAYS = {
    "float64": lambda image: image / 255,
    "float16": lambda image: (image / 255).astype(np.float16),
    "floats to 255": lambda image: image.astype(np.float32),
    "int64": lambda image: image.astype(np.int64),
    "uint16": lambda image: image.astype(np.uint16) * 257,
    "uint16 to 255": lambda image: image.astype(np.uint16),
    "a view": lambda image: image[..., ::-1].copy()[..., ::-1],
    "RGBA": lambda image: np.dstack([image / 255, np.ones(image.shape[:2])]),
    "uint8 tensor": lambda image: torch.tensor(image).permute(2, 0, 1),
    "tensor with a gradient": lambda image: (torch.tensor(image).permute(2, 0, 1) / 255).requires_grad_(),
    "bfloat16 batch of one": lambda image: torch.tensor(image).permute(2, 0, 1)[None].bfloat16(),
}


@pytest.mark.parametrize("kind", ARRAYS)
def test_arrays_and_tensors(face, kind):
    image = as_rgb(ARRAYS[kind](face))
    assert difference(image, face) == 0
    assert image.flags.c_contiguous


def test_grey_arrays(face):
    for grey in (face[..., 0], face[..., :1] / 255, face[None, ..., 0]):
        assert difference(as_rgb(grey), face[..., 0]) == 0


def test_floats_that_resampling_overshot_are_clipped():
    assert as_rgb(np.array([[-0.03, 0.5, 1.04]]))[0, :, 0].tolist() == [0, 128, 255]
    assert as_rgb(np.array([[-8.0, 128, 265]]))[0, :, 0].tolist() == [0, 128, 255]


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (np.linspace(-2.1, 2.6, 75).reshape(5, 5, 3), r"these go from -2\.1 to 2\.6"),
        (np.linspace(-1, 1, 75).reshape(5, 5, 3), "these go from -1 to 1"),
        (np.full((5, 5, 3), np.nan), "nan"),
        (np.zeros((2, 5, 5, 3)), r"\(2, 5, 5, 3\)"),
        (np.zeros((0, 5, 3)), r"\(0, 5, 3\)"),
        (None, "must be a path"),
        (np.zeros((5, 40_000, 3), np.uint8), "40000×5; the limit is 250 megapixels, and 32000 pixels a side"),
    ],
    ids=range(7),
)
def test_a_wrong_array_is_refused(image, message):
    with pytest.raises(InputError, match=message):
        as_rgb(image)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif", ".heic", ".avif", ".gif", ".bmp"])
@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_a_photo_cut_anywhere_is_named(tmp_path, face, suffix):
    path = tmp_path / f"cut{suffix}"
    save_heic(path, face) if suffix == ".heic" else Image.fromarray(face).save(path)
    whole = path.read_bytes()
    for length in (0, 9, 60, len(whole) // 2, len(whole) - 50):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match=rf"^[^\n]*cut\{suffix} can't be read as an image \([^\n]+\)$"):
            read_image(path)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("page.jpg", b"<html>Sign in</html>", "not a photo"),
        ("drawing.jpg", b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n%%EndComments\n%%EOF\n", "not a photo"),
        ("a.NEF", b"II*\0", "raw file"),
        ("missing.jpg", None, "No such file"),
    ],
)
def test_what_is_not_a_photo_is_named(tmp_path, name, content, cause):
    if content:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read_image(tmp_path / name)


def header_of_a_png(path, width, height):
    chunks = [b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0), b"eXIf" + exif_of(1)[6:], b"IDAT"]
    whole = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(whole))
    return path


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("size", [(16_000, 16_000), (100_000, 100_000), (40_000, 10)])
def test_a_photo_past_the_limits_is_refused_by_its_header(tmp_path, size):
    with pytest.raises(InputError, match=r"huge\.png.*limit is 250 megapixels, and 32000 pixels a side"):
        read_image(header_of_a_png(tmp_path / "huge.png", *size))


@pytest.mark.filterwarnings("error")
def test_a_phones_200_megapixels_are_within_the_limits(tmp_path):
    assert photo_size(header_of_a_png(tmp_path / "a.png", 16_320, 12_240)) == (12_240, 16_320)


@pytest.mark.real_data
def test_files_that_other_programs_wrote(real_data):
    first, *others = (read_image(path)[::4, ::4] for path in files_in(real_data / "images" / "exif", PHOTO_SUFFIXES))
    assert [difference(other, first) < 3 for other in others] == [True] * 7
    modes = {path.name: read_image(path) for path in files_in(real_data / "images" / "modes", PHOTO_SUFFIXES)}
    for suffix in (".bmp", ".gif", ".jpg", ".png", ".tif", ".webp"):
        assert difference(modes["hopper" + suffix], modes["hopper.ppm"]) < 6, suffix
    assert difference(modes["pil_sample_cmyk.jpg"], modes["pil_sample_rgb.jpg"]) < 6
    assert difference(modes["16bit.MM.cropped.tif"], modes["16bit.cropped.tif"]) == 0
