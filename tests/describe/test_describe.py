import csv
import json
import ntpath
import struct
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import parse

import numpy as np
import pytest
from lxml import etree
from PIL import Image

from benchmarks.coverings import with_dark_glasses, with_mask
from facegan.describe.describer import Describer
from facegan.describe.description import Description, lost_rows
from facegan.describe.files import DescriptionFiles
from facegan.describe.intervals import tiers
from facegan.errors import InputError
from facegan.io.video import Video

TIMES = np.arange(150) / 30


def column(path, name):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return np.array([float(row[name] or "nan") for row in csv.DictReader(file)])


def annotations(path):
    root = parse(path).getroot()
    times = {slot.get("TIME_SLOT_ID"): int(slot.get("TIME_VALUE", 0)) for slot in root.iter("TIME_SLOT")}
    return {
        tier.get("TIER_ID"): [
            (times[one.get("TIME_SLOT_REF1")], times[one.get("TIME_SLOT_REF2")], one[0].text)
            for one in tier.iter("ALIGNABLE_ANNOTATION")
        ]
        for tier in root.iter("TIER")
    }


def made_up(intensity=0, angles=0, name="jawOpen"):
    rows = lost_rows(len(TIMES), 1)
    rows["frame"], rows["time"], rows["status"], rows["confidence"] = range(len(TIMES)), TIMES, 0, 1
    rows["intensities"][:, 0], rows["angles"] = intensity, angles
    return Description(Path("clips/a b%.mp4"), [name], rows, 1 / 30, own_units=False)


def test_the_command_transcribes_a_clip(cli, clip, jaw):
    assert cli("describe", clip, "-o", "out", "--animation")[0] == 0
    found = column("out/expressions.csv", "jawOpen")
    assert np.corrcoef(found, jaw)[0, 1] > 0.9 and found[:6].max() < 0.1
    np.testing.assert_array_equal(column("out/expressions.csv", "AU26"), found)
    np.testing.assert_allclose(column("out/expressions.csv", "yaw"), np.arange(25) - 12, atol=6)
    assert np.corrcoef(column("out/expressions.csv", "gaze_yaw"), np.arange(25))[0, 1] > 0.8
    ((start, end, label),) = annotations("out/expressions.eaf")["jawOpen@signer0"]
    assert 280 < start < 520 < end < 800 and label.startswith("AU26 0.")
    link = parse("out/expressions.eaf").find("HEADER/MEDIA_DESCRIPTOR").get("RELATIVE_MEDIA_URL")
    assert Path("out", link.replace("%23", "#")).samefile(clip) and Image.open("out/chronogram.png").width > 1000

    content = Path("out/signer0.glb").read_bytes()
    tree = json.loads(content[20 : 20 + struct.unpack_from("<I", content, 12)[0]])
    assert tree["accessors"][tree["animations"][0]["samplers"][0]["output"]]["count"] == 25 * 52

    assert cli("track", clip, "-o", "tracks", "--no-overlay", "--end", 0.9)[0] == 0
    assert cli("describe", clip, "-o", "again", "--tracks", "tracks")[0] == 0
    again = column("again/expressions.csv", "jawOpen")
    np.testing.assert_allclose(again, [*found[:23], np.nan, np.nan], atol=0.05)


def test_the_neutral_face_can_be_named(reconstructor, clip, unit_folders):
    def peak(neutral):
        description = Describer(reconstructor, neutral).describe(clip)
        return description.rows["intensities"][13, description.names.index("jawOpen")]

    assert peak("0:00,52") < 0.6 * peak(unit_folders[0] / "Neutral.png") > 0.25
    with pytest.raises(InputError, match="in view at 9 s"):
        peak(9)


def test_the_users_own_units_are_read_and_their_names_stay_text(cli, clip, jaw, unit_folders):
    assert cli("describe", clip, "-o", "out", "--units", unit_folders[0])[0] == 0
    assert np.corrcoef(column("out/expressions.csv", "'=open <&>"), jaw)[0, 1] > 0.9
    assert column("out/expressions.csv", "$smile^$").max() < 0.3
    assert 0 < np.median(column("out/expressions.csv", "reconstruction_error")) < 1
    assert len(annotations("out/expressions.eaf")["=open <&>@signer0"]) == 1


def test_a_lost_stretch_has_no_numbers(cli, clip, film):
    images = [frame.image * (not 10 <= frame.number < 15) for frame in Video(clip)]
    assert cli("describe", film(Path("gap.mp4"), images), "-o", "out")[0] == 0
    for name in ("jawOpen", "AU26", "yaw"):
        empty = np.isnan(column("out/expressions.csv", name))
        assert empty[10:15].all() and not empty[:10].any() and not empty[17:].any()
    start, end, label = annotations("out/expressions.eaf")["tracking@signer0"][0]
    assert (start, label) == (400, "lost") and 600 <= end <= 680


def test_intervals_go_by_the_threshold_and_the_length():
    curve = np.zeros(150)
    curve[10:12], curve[30:60], curve[44], curve[90:120] = 0.9, 0.5, 0.28, 0.25
    description = made_up(curve)
    assert dict(tiers(description, description.rows))["jawOpen"] == [(1, 2, "AU26 0.50")]
    assert len(dict(tiers(description, description.rows, threshold=0.2, min_seconds=0))["jawOpen"]) == 3


def test_nods_shakes_and_tilts_are_told_apart_from_a_turn():
    def burst(start, end):
        return (start <= TIMES) & (end > TIMES)

    yaw = 10 * np.sin(4 * np.pi * TIMES) * burst(2, 3) + np.interp(TIMES, [4, 4.4], [0, 30])
    pitch, roll = -8 * np.sin(2 * np.pi * TIMES) ** 2 * burst(0.5, 1.5), 15 * burst(3, 4)
    description = made_up(angles=np.column_stack([yaw, pitch, roll]))
    found = dict(tiers(description, description.rows))
    for tier, span, label in (("nod", (0.5, 1.5), "nod ×2"), ("shake", (2, 3), "shake"), ("tilt", (3, 4), "left")):
        (interval,) = found[f"head {tier}"]
        assert interval.label == label and interval[:2] == pytest.approx(span, abs=0.15)


def test_a_toss_is_a_rise_from_the_usual_pitch():
    nods, toss = -12 * np.sin(2 * np.pi * TIMES) ** 2 * (TIMES < 1), np.interp(TIMES, [2.5, 3.2, 4.1], [0, 23, 0])
    description = made_up(angles=np.column_stack([0 * TIMES, nods + toss, 0 * TIMES]))
    (interval,) = dict(tiers(description, description.rows))["head toss"]
    assert interval.label == "toss ×1" and interval[:2] == pytest.approx((2.5, 4.1), abs=0.15)


def test_a_long_closure_is_au43_and_a_short_one_au45():
    curve = np.zeros(150)
    curve[10:25], curve[60:76] = 1, 1
    description = made_up(curve, name="eyeBlinkLeft")
    assert [one.label for one in dict(tiers(description, description.rows))["eyeBlinkLeft"]] == [
        "AU45 1.00",
        "AU43 1.00",
    ]
    description.write_csv(Path("table.csv"))
    np.testing.assert_array_equal(column("table.csv", "AU45"), curve * (TIMES < 1))
    np.testing.assert_array_equal(column("table.csv", "AU43"), curve * (TIMES > 1))


@pytest.mark.real_data
def test_tightly_shut_eyes_are_closed_and_have_no_gaze(reconstructor, real_data):
    description = Describer(reconstructor).describe(real_data / "video" / "WolfgangLanger_Pexels.mp4", 1.2, 1.6)
    looks = [name.startswith("eyeLook") for name in description.names]
    assert description.rows["intensities"][:, looks].max() < 0.1 and np.isnan(description.rows["gaze"]).all()
    assert description.rows["intensities"][:, description.names.index("eyeBlinkLeft")].min() > 0.8


@pytest.mark.real_data
def test_a_signers_backward_toss_is_annotated(reconstructor, real_data):
    description = Describer(reconstructor).describe(real_data / "video" / "asl" / "no.mkv")
    (toss,) = dict(tiers(description, description.rows))["head toss"]
    assert toss.start < 1 and toss.end > 1.4


def test_a_file_that_was_corrected_is_not_written_over():
    for _ in range(2):
        DescriptionFiles(Path("out")).write(made_up(TIMES >= 4))
    path = Path("out/expressions.eaf")
    path.write_text(path.read_text().replace('"4000"', '"3900"'))
    with pytest.raises(InputError, match="has been edited"):
        DescriptionFiles(Path("out"))


def test_the_copys_links_to_other_media_still_lead_there():
    DescriptionFiles(Path("a")).write(made_up())
    DescriptionFiles(Path("b/c"), Path("a/expressions.eaf")).write(replace(made_up(), video=Path("side.mp4")))
    links = [link.get("RELATIVE_MEDIA_URL") for link in parse("b/c/expressions.eaf").iter("MEDIA_DESCRIPTOR")]
    assert links == ["../../clips/a b%25.mp4", "../../side.mp4"]


def test_tiers_are_added_to_a_copy_at_its_own_offset():
    description = made_up(TIMES >= 4)
    DescriptionFiles(Path("first")).write(description)
    own = Path("first/expressions.eaf")
    own.write_text(before := own.read_text().replace("MIME_TYPE", 'TIME_ORIGIN="1000" MIME_TYPE'))
    DescriptionFiles(Path("second"), own).write(description)
    found = annotations("second/expressions.eaf")
    assert found["jawOpen@signer0"] == [(4000, 5000, "AU26 1.00")] and own.read_text() == before
    assert found["jawOpen@signer0-2"] == [(3000, 4000, "AU26 1.00")]
    with pytest.raises(InputError, match="would replace it"):
        DescriptionFiles(Path("first"), own)
    with pytest.raises(InputError, match="can't be read as an ELAN file"):
        DescriptionFiles(Path("third"), Path("first/expressions.csv"))


@pytest.mark.real_data
@pytest.mark.parametrize("existing", [None, "example.eaf"])
def test_the_file_is_valid_by_elans_schema(real_data, existing):
    formats = real_data / "formats"
    DescriptionFiles(Path("out"), existing and formats / existing).write(made_up(TIMES > 2, name="a\x01<&"))
    etree.XMLSchema(file=formats / "EAFv3.0.xsd").assertValid(etree.parse("out/expressions.eaf"))
    assert not existing or annotations(formats / existing).items() <= annotations("out/expressions.eaf").items()


def test_time_slots_are_sorted_and_unaligned_ones_keep_their_places():
    slots = '<TIME_SLOT TIME_SLOT_ID="a" TIME_VALUE="3000"/><TIME_SLOT TIME_SLOT_ID="b"/><TIME_SLOT TIME_SLOT_ID="c"/>'
    slots += '<TIME_SLOT TIME_SLOT_ID="d" TIME_VALUE="4500"/>'
    Path("own.eaf").write_text(f"<ANNOTATION_DOCUMENT><HEADER/><TIME_ORDER>{slots}</TIME_ORDER></ANNOTATION_DOCUMENT>")
    DescriptionFiles(Path("out"), Path("own.eaf")).write(made_up((TIMES >= 1) & (TIMES < 4)))
    order = [
        slot.get("TIME_VALUE") or slot.get("TIME_SLOT_ID") for slot in parse("out/expressions.eaf").iter("TIME_SLOT")
    ]
    assert order == ["1000", "3000", "b", "c", "4000", "4500"]


def test_a_video_on_another_drive_is_linked_by_its_whole_path(monkeypatch):
    monkeypatch.setattr("os.path.relpath", lambda *_: ntpath.relpath("D:/a.mp4", "C:/out"))
    DescriptionFiles(Path("out")).write(made_up())
    assert set(parse("out/expressions.eaf").find("HEADER/MEDIA_DESCRIPTOR").attrib) == {"MEDIA_URL", "MIME_TYPE"}


def test_saved_tracks_give_what_a_direct_run_does_behind_a_hand(cli, clip, film, reconstructor):
    images = [frame.image.copy() for frame in Video(clip)]
    for image in images[16:22]:
        image[115:160, 70:130] = np.random.default_rng(0).integers(60, 200, (45, 1, 1)) * np.array([1, 0.6, 0.5])
    film(Path("hand.mp4"), images)
    assert cli("track", "hand.mp4", "-o", "tracks", "--no-overlay")[0] == 0
    direct, saved = (
        Describer(reconstructor).describe("hand.mp4", tracks=table) for table in (None, "tracks/landmarks.csv")
    )
    jaw, brow = (saved.rows["intensities"][17:21, saved.names.index(name)] for name in ("jawOpen", "browInnerUp"))
    assert np.isnan(jaw).all() and np.isfinite(brow).all()
    np.testing.assert_allclose(saved.rows["intensities"], direct.rows["intensities"], atol=0.01)


@pytest.mark.parametrize(
    ("worn", "hidden", "seen"), [("mask", "jawOpen", "eyeBlinkLeft"), ("glasses", "eyeBlinkLeft", "jawOpen")]
)
def test_what_is_worn_all_clip_long_gets_no_values(reconstructor, portrait, film, worn, hidden, seen):
    points = reconstructor(portrait)[0].landmarks[:, :2]
    image = with_mask(portrait, points, (215, 165, 140)) if worn == "mask" else with_dark_glasses(portrait, points)
    found = Describer(reconstructor).describe(film(Path("in.mp4"), [np.roll(image, shift, 1) for shift in range(10)]))
    hidden, seen = (found.rows["intensities"][:, found.names.index(name)] for name in (hidden, seen))
    assert np.isnan(hidden).all() and np.isfinite(seen).all()


@pytest.mark.real_data
def test_a_masked_mouth_gets_no_values(cli, real_data):
    assert cli("describe", real_data / "cases" / "masked.mp4", "-o", "out", "--end", 1)[0] == 0
    assert np.isnan(column("out/expressions.csv", "mouthSmileLeft")).all()
    assert np.isfinite(column("out/expressions.csv", "browInnerUp")).mean() > 0.9
