from fractions import Fraction

import av
import numpy as np
import pytest

from facegan.errors import InputError
from facegan.io.video import Video, write_video

BEEPS = (0.3, 1.1, 1.7)
TAGS = {"title": "Café à midi", "com.apple.quicktime.location.ISO6709": "+48.8577+002.2950/"}


def rewritten(video, path, **more):
    with write_video(path, video.rate, **more) as add:
        for frame in video:
            add(frame.image, frame.time)
    return path


def heard(path):
    """When each beep begins, in seconds from the first frame, and when the sound ends."""
    with av.open(path) as container:
        first = next(container.decode(video=0)).time
    with av.open(path) as container:
        frames = [frame for frame in container.decode(audio=0) if frame.pts is not None]
    times = np.concatenate([frame.time + np.arange(frame.samples) / frame.sample_rate for frame in frames]) - first
    level = np.abs(np.concatenate([frame.to_ndarray()[0] for frame in frames]).astype(float))
    loud = times[level > level.max() / 2]
    return loud[np.diff(loud, prepend=-1) > 0.1], times[-1]


def sound_packets(path):
    with av.open(path) as container:
        return [bytes(packet) for packet in container.demux(audio=0) if packet.size]


@pytest.mark.parametrize("rate", [Fraction(25), Fraction(30000, 1001)])
@pytest.mark.parametrize("steps", [[], [1] * 11, [1, 1, 5, 1, 2, 1, 1, 9, 1, 1, 3]], ids=["one", "even", "uneven"])
@pytest.mark.parametrize("first", [0, 61.5])
def test_frames_keep_their_times_and_the_last_its_length(tmp_path, pictures, rate, steps, first):
    times = np.cumsum([0, *steps]) / float(rate)
    with write_video(tmp_path / "a.mp4", rate) as add:
        for image, time in zip(pictures(len(times)), times, strict=True):
            add(image, first + time)
    with av.open(tmp_path / "a.mp4") as container:
        assert container.duration / 1e6 == pytest.approx(times[-1] + 1 / rate, abs=1e-3)
        assert [frame.time for frame in container.decode(video=0)] == pytest.approx(times, abs=2e-5)


@pytest.mark.parametrize("size", [(63, 79), (720, 1280)])
def test_colours_come_back_and_an_odd_size_gains_an_edge(tmp_path, size):
    with write_video(tmp_path / "a.mp4", Fraction(25)) as add:
        add(np.full((*size, 6), [220, 0, 40, 0, 60, 0], np.uint8)[..., ::2], 0)
    [frame] = Video(tmp_path / "a.mp4")
    assert frame.image.shape[:2] == (size[0] + size[0] % 2, size[1] + size[1] % 2)
    assert np.abs(frame.image - np.array([220, 40, 60])).max() <= 3


@pytest.mark.parametrize(
    ("name", "picture", "sound", "rate", "written"),
    [
        ("a.mp4", "libx264", "aac", 44_100, "aac"),
        ("a.mkv", "libx264", "aac", 48_000, "aac"),
        ("a.mts", "libx264", "aac", 48_000, "aac"),
        ("b.mts", "libx264", "ac3", 48_000, "ac3"),
        ("a.webm", "libvpx", "libopus", 48_000, "opus"),
        ("a.avi", "mjpeg", "libmp3lame", 44_100, "mp3"),
        ("b.mkv", "libx264", "flac", 48_000, "flac"),
        ("c.mkv", "libx264", "libmp3lame", 11_025, "aac"),
        ("a.mov", "libx264", "pcm_s16le", 48_000, "aac"),
        ("b.avi", "mjpeg", "pcm_s16le", 8000, "aac"),
        ("a.mpg", "mpeg2video", "mp2", 44_100, "aac"),
        ("a.wmv", "wmv2", "wmav2", 44_100, "aac"),
    ],
)
def test_sound_stays_in_step(tmp_path, record, pictures, name, picture, sound, rate, written):
    pix_fmt = "yuvj420p" if picture == "mjpeg" else "yuv420p"
    source = record(name, pictures(50), picture, pix_fmt=pix_fmt, sound=sound, sound_rate=rate, beeps=BEEPS)
    beeps, length = heard(source)
    whole, span = Video(source), Video(source, 0.99, 1.5)  # the span's first frame is at 1 s
    assert len(beeps) == 3

    again, end = heard(rewritten(whole, tmp_path / "whole.mp4", sound_of=whole))
    assert again == pytest.approx(beeps, abs=0.003)
    assert end == pytest.approx(length, abs=0.03)

    again, end = heard(rewritten(span, tmp_path / "span.mp4", sound_of=span))
    assert again == pytest.approx([beeps[1] - 1], abs=0.003)
    assert 0.49 < end < 0.6
    with av.open(tmp_path / "span.mp4") as container:
        assert container.streams.audio[0].codec_context.codec.canonical_name == written


def test_sound_that_mp4_takes_is_copied_bit_for_bit(tmp_path, record, pictures):
    video = Video(record("a.mov", pictures(25), sound="aac", beeps=[0.3]))
    assert sound_packets(rewritten(video, tmp_path / "b.mp4", sound_of=video)) == sound_packets(video.path)


@pytest.mark.parametrize("sound", ["aac", "pcm_s16le"])
def test_a_picture_that_begins_after_its_sound_stays_in_step(tmp_path, record, pictures, sound):
    video = Video(record("a.mkv", pictures(25), times=0.5 + np.arange(25) / 25, sound=sound, beeps=[0.1, 1.1]))
    assert heard(rewritten(video, tmp_path / "b.mp4", sound_of=video))[0] == pytest.approx([0.6], abs=0.003)


@pytest.mark.parametrize("codec", ["aac", "pcm_s16le"])
def test_a_span_after_the_sound_has_ended_is_written(tmp_path, record, pictures, codec):
    def add_brief_sound(container, _):
        stream, frame = container.add_stream(codec, 8000), av.AudioFrame.from_ndarray(np.zeros((1, 1600), np.int16))
        frame.sample_rate, frame.pts = 8000, 0
        container.mux([*stream.encode(frame), *stream.encode()])

    video = Video(record("a.mkv", pictures(30), prepare=add_brief_sound), start=1)
    assert len(list(Video(rewritten(video, tmp_path / "b.mp4", sound_of=video)))) == 5


def test_a_silent_video_gives_a_silent_one(tmp_path, record, pictures):
    video = Video(record("a.mp4", pictures(3)))
    with av.open(rewritten(video, tmp_path / "b.mp4", sound_of=video)) as container:
        assert [stream.type for stream in container.streams] == ["video"]


def test_sound_and_metadata_are_carried_only_when_asked_for(tmp_path, record, pictures):
    def tag(container, stream):
        container.metadata.update(TAGS)
        stream.metadata["handler_name"] = "Café camera"

    video = Video(record("a.mov", pictures(5), sound="aac", prepare=tag, muxing={"movflags": "+use_metadata_tags"}))
    for asked in ({}, {"sound_of": video}, {"metadata_of": video}):
        path = rewritten(video, tmp_path / "b.mp4", **asked)
        with av.open(path) as container:
            assert len(container.streams.audio) == ("sound_of" in asked)
            assert (TAGS.items() <= container.metadata.items()) == ("metadata_of" in asked)
            assert container.metadata["major_brand"] == "isom"
        assert (b"Caf" in path.read_bytes() or b"48.8577" in path.read_bytes()) == ("metadata_of" in asked)


def test_a_failure_or_no_frame_leaves_the_old_video(tmp_path, pictures):
    path = tmp_path / "a.mp4"
    path.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), write_video(path, Fraction(25)) as add:
        add(pictures(1)[0], 0)
        raise KeyboardInterrupt
    with pytest.raises(InputError, match="no frame to write"), write_video(path, Fraction(25)):
        pass
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


@pytest.mark.real_data
@pytest.mark.parametrize("name", ["face_noface.mov", "no_face.mp4"])
def test_a_real_recording_keeps_its_times_and_sound(tmp_path, real_data, name):
    video = Video(real_data / "video" / name, 2.5, 3)
    path = rewritten(video, tmp_path / "a.mp4", preset="ultrafast", sound_of=video)
    times = np.array([frame.time for frame in video])
    assert [frame.time for frame in Video(path)] == pytest.approx(times - times[0], abs=2e-5)
    assert set() < set(sound_packets(path)) < set(sound_packets(video.path))
