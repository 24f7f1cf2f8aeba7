import shutil

import numpy as np
import pytest

import facegan
from facegan.errors import InputError
from facegan.inference import compiled_engine
from facegan.io import cache
from facegan.io.cache import cache_key, cached_arrays, cached_file, code_key
from facegan.landmarks.model_files import MESH, model_file


def test_a_key_tells_apart_what_joins_into_the_same_bytes(tmp_path):
    zeros, file = np.zeros(4, np.uint8), tmp_path / "a"
    sources = [("ab", "c"), ("a", "bc"), (["a"], "bc"), (1,), ("1",), (zeros,), (zeros.reshape(2, 2),), (bytes(4),)]
    assert len({cache_key(*source) for source in sources}) == len(sources)
    file.write_bytes(b"content")
    assert cache_key(file) == cache_key(b"content")
    with pytest.raises(TypeError):
        cache_key(object())


def test_a_result_is_made_once_for_each_key():
    made = []
    for key in "aab":
        cached_arrays("numbers", key, lambda key=key: made.append(key) or {"value": np.array([ord(key)])})
        path = cached_file("files", key, lambda path, key=key: (made.append(key.upper()), path.write_text(key)))
        assert path.read_text() == key
    assert made == ["a", "A", "b", "B"]


@pytest.mark.parametrize(
    ("edited", "recompiles"),
    [
        ("networks/generator.py", True),
        ("geometry/alignment.py", True),
        ("facemodel/assets/head.safetensors", True),
        ("io/video.py", False),
        ("evaluation/report.py", False),
    ],
)
def test_the_compiled_model_depends_on_the_code_of_its_graph_alone(tmp_path, monkeypatch, edited, recompiles):
    copy = shutil.copytree(facegan.__path__[0], tmp_path / "facegan", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(cache, "_PACKAGE_FOLDER", copy)
    monkeypatch.setattr(compiled_engine, "code_key", code_key.__wrapped__)
    before = compiled_engine.compiled_key(compiled_engine.weights_file("release"))
    with (copy / edited).open("ab") as file:
        file.write(b"\nCHANGED = 1\n")
    assert (compiled_engine.compiled_key(compiled_engine.weights_file("release")) != before) == recompiles


@pytest.mark.parametrize(
    "use",
    [
        lambda: facegan.Reconstructor.from_pretrained(compiled_engine.weights_file("release"), compiled=True),
        lambda: model_file(MESH),
        lambda: cached_arrays("numbers", "a", lambda: {"value": np.zeros(1)}),
    ],
    ids=["compiling", "downloading", "arrays"],
)
def test_a_cache_that_cannot_be_written_is_named_with_the_remedy(tmp_path, monkeypatch, use):
    (tmp_path / "file").touch()  # unlike a read-only folder, this stops root too
    monkeypatch.setenv("FACEGAN_CACHE", str(tmp_path / "file" / "cache"))
    monkeypatch.delenv("FACEGAN_MEDIAPIPE")
    with pytest.raises(InputError, match=r"can't write to the cache folder .*set FACEGAN_CACHE"):
        use()
