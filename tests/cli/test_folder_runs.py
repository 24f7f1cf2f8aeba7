"""A result is done only if it came from this input, these options and this model, and succeeded."""

import os
import shutil
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from facegan.cli.inputs import input_videos
from facegan.cli.records import settings_key
from facegan.errors import InputError
from facegan.io.video import Video, write_video
from facegan.networks.weights_file import weights_file

COMMANDS = {"track": "00000/landmarks.csv", "describe": "00000/expressions.csv", "reconstruct": "00000/faces.csv"}
COMMANDS["anonymize"] = "00000.anonymized.mp4"


@pytest.fixture
def card(portrait):
    """Writes card/00000.mp4, which differs by `take`."""

    def write(take=0, name="card/00000.mp4"):
        with write_video(Path(name), Fraction(25)) as add:
            for number in range(3):
                add(np.roll(portrait[::2, ::2], number + 5 * take, 1), number / 25)

    write()
    return write


@pytest.mark.parametrize("command", COMMANDS)
def test_a_trial_is_redone_a_finished_video_is_skipped_and_a_second_card_overwrites_nothing(cli, card, command):
    run, result = (
        (command, "card", "-o", "out", *["--every", 0] * (command == "reconstruct")),
        Path("out", COMMANDS[command]),
    )
    assert cli(*run, "--end", 0.01)[0] == 0
    trial = result.read_bytes()
    assert "skipped" not in cli(*run)[1] and (whole := result.read_bytes()) != trial
    os.utime("card/00000.mp4", (1, 1))
    assert "skipped" in cli(*run)[1]
    card(take=1)
    assert "00000-2" in cli(*run)[1] and result.read_bytes() == whole
    assert "done, under the name 00000-2" in cli(*run)[1]
    card(take=0, name="card/older/00000.mp4")
    assert cli(*run)[1].count("skipped") == 2


def test_a_trials_tags_do_not_stay(cli, card):
    with av.open("card/00000.mp4") as source, av.open("tagged.mp4", "w") as copy:
        copy.metadata["location"], stream = "+48.85+002.29/", copy.add_stream_from_template(source.streams[0])
        for packet in (packet for packet in source.demux() if packet.size):
            packet.stream = stream
            copy.mux(packet)
    shutil.move("tagged.mp4", "card/00000.mp4")
    cli("anonymize", "card/00000.mp4", "-o", "out/00000.anonymized.mp4", "--metadata")
    assert "location" in Video("out/00000.anonymized.mp4").metadata
    cli("anonymize", "card", "-o", "out")
    assert [set(Video(path).metadata) & {"location"} for path in Path("out").glob("*.mp4")] == [set()]


def test_a_video_that_failed_is_tried_again(cli, film):
    film(Path("card/wall.mp4"), np.zeros((2, 64, 64, 3), np.uint8))
    assert [cli("track", "card", "-o", "out")[0] for _ in range(2)] == [1, 1]
    assert [path.name for path in Path("out").iterdir()] == ["wall"]


def test_results_that_were_corrected_or_have_no_record_are_kept(cli, card):
    cli("describe", "card", "-o", "out")
    eaf = Path("out/00000/expressions.eaf")
    eaf.write_text(corrected := eaf.read_text().replace('PARTICIPANT="signer0"', 'PARTICIPANT="Ann"'))
    assert "skipped" in cli("describe", "card", "-o", "out")[1]
    assert "00000-2" in cli("describe", "card", "-o", "out", "--threshold", 0.5)[1] and eaf.read_text() == corrected
    Path("out/00000/landmarks.csv").write_text("an earlier version's")
    assert "00000-2" in cli("track", "card", "-o", "out")[1]
    assert Path("out/00000/landmarks.csv").read_text() == "an earlier version's"
    assert cli("describe", "card", "-o", "again", "--tracks", "out")[0] == 0
    card(take=1)
    shutil.rmtree("out/00000"), shutil.move("out/00000-2", "out/00000")
    assert "another video's track" in cli("describe", "card", "-o", "again", "--tracks", "out")[2]


def test_a_second_cards_photo_keeps_the_firsts_mesh(cli, portrait):
    for take in range(2):
        Image.fromarray(portrait[:, 9 * take :]).save("IMG_1.png")
        assert cli("reconstruct", "IMG_1.png", "-o", "out", "--no-texture")[0] == 0
    assert sorted(path.name for path in Path("out").glob("*.glb")) == ["IMG_1-2.glb", "IMG_1.glb"]


def test_a_fused_head_is_replaced_only_by_one_from_the_same_inputs(cli, portrait):
    def fuse(front, side):
        Image.fromarray(portrait[:, front:]).save("front.png"), Image.fromarray(portrait[side:]).save("side.png")
        return Path(cli("reconstruct", "front.png", "side.png", "--fuse", "-o", "out", "--no-texture")[1].strip())

    first = fuse(0, 0).read_bytes()
    assert [fuse(9, 0).name, fuse(0, 9).name] == ["front-2.fused.glb", "front-3.fused.glb"]
    assert Path("out/front.fused.glb").read_bytes() == first and fuse(9, 0).name == "front-2.fused.glb"


def test_the_model_and_the_files_that_options_name_count_by_content():
    def key():
        return settings_key(
            {"checkpoint": "model.safetensors", "units": "units", "device": str(np.random.default_rng())}
        )

    shutil.copy(weights_file("release"), "model.safetensors"), Path("units").mkdir()
    keys = [key(), key()]
    Path("model.safetensors").write_bytes(b"trained further")
    keys.append(key())
    Path("units/smile.png").touch()
    assert keys[0] == keys[1] and len({*keys, key()}) == 3


def test_subfolders_and_frames_are_taken_and_the_rest_is_named(capsys):
    taken = ["in/a.TS", "in/b.mxf", "in/c.dv", "in/x/y/d.vob", "in/x/y/e.flv"]
    for name in [*taken, "in/notes.txt", "in/x/y/IMG_1.jpg", "in/z/f9.png", "in/z/f10.png", "in/out/old.mp4"]:
        Path(name).parent.mkdir(parents=True, exist_ok=True), Path(name).touch()
    Path("in/x/loop").symlink_to("..")
    assert input_videos([Path("in")], Path("in/out")) == ([*map(Path, taken), Path("in/z")], True)
    assert {"in/notes.txt", "in/x/y/IMG_1.jpg"} == {line.split()[-1] for line in capsys.readouterr().err.splitlines()}
    Path("empty").mkdir()
    with pytest.raises(InputError, match="holds no videos"):
        input_videos([Path("empty")], Path("out"))


def test_a_folder_of_numbered_frames_is_a_video(cli, portrait):
    Path("take 1").mkdir()
    for number in (9, 10, 11):
        Image.fromarray(np.roll(portrait, 3 * number, 1)).save(f"take 1/f{number}.png")
    assert "25 a second" in cli("track", "take 1", "-o", "out")[2]
    assert cli("track", "take 1", "-o", "out", "--fps", 10)[::2] == (0, "")
    table = np.genfromtxt("out/landmarks.csv", delimiter=",", names=True)
    assert table["time"].tolist() == [0, 0.1, 0.2] and np.diff(table["x_30"]) == pytest.approx(3, abs=1)
    assert cli("anonymize", "take 1", "-o", "out.mp4", "--fps", 10, "--audio")[0] == 0 and Video("out.mp4").rate == 10
    assert cli("reconstruct", "take 1", "-o", "faces", "--fps", 10, "--every", 0)[0] == 0
    assert Path("faces/take 1/faces.csv").exists()


def test_photos_of_one_name_in_two_subfolders_never_share_landmarks(cli, samples):
    for folder, sample in zip("ab", samples, strict=False):
        Path("in", folder).mkdir(parents=True), Path("points", folder).mkdir(parents=True)
        Image.fromarray(sample.image).save(f"in/{folder}/me.png")
        np.savetxt(f"points/{folder}/me.txt", sample.landmarks[:, :2])
    assert cli("reconstruct", "in", "-o", "out", "--landmarks", "points", "--no-texture")[0] == 0
    assert "needs subfolders" in cli("reconstruct", "in", "-o", "out", "--landmarks", "points/a")[2]


@pytest.mark.parametrize(
    ("command", "output", "result"), [("track", "o", "o/landmarks.csv"), ("anonymize", *["o.mp4"] * 2)]
)
def test_one_video_replaces_only_its_own_result_unless_told_to(cli, card, command, output, result):
    run, result = (command, "card/00000.mp4", "-o", output, "--end", 0.01), Path(result)
    assert [cli(*run)[0], cli(*run)[0]] == [0, 0]
    first = result.read_bytes()
    card(take=1)
    assert "another video's result" in cli(*run)[2] and result.read_bytes() == first
    assert cli(*run, "--overwrite")[0] == 0 and result.read_bytes() != first
    result.write_text("corrected")
    assert "has been changed" in cli(*run)[2]
    result.with_name(f".{result.name}.facegan").unlink()
    assert "not known to be" in cli(*run)[2] and result.read_text() == "corrected"


def test_a_result_of_another_version_is_not_done(monkeypatch):
    now = settings_key({"start": 0})
    monkeypatch.setattr("facegan.cli.records.version", lambda _: "0.0.1")
    assert settings_key({"start": 0}) != now
